// Command demo is `make demo`. It records the simulated NIC and this machine's
// real counters with the given rdmarec, and then finds the late host of a simulated job.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: demo RDMAREC FOLDER")
	}
	rdmarec, dir := os.Args[1], os.Args[2]
	simulated, actual, job := filepath.Join(dir, "simulated"), filepath.Join(dir, "real"), filepath.Join(dir, "job")
	check(errors.Join(os.RemoveAll(simulated), os.RemoveAll(actual), os.RemoveAll(job)))
	run := func(args ...string) {
		fmt.Printf("\n$ %s %s\n", rdmarec, strings.Join(args, " "))
		cmd := exec.Command(rdmarec, args...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		check(cmd.Run())
	}

	fmt.Println("# A simulated NIC, which bursts for 8 ms in every 100")
	run("record", "--source", "sim", "--duration", "3s", "-o", simulated)
	run("query", simulated, "--top", "8")
	run("bursts", simulated, "--top", "3")

	if hasRDMACounters(rdmarec) {
		fmt.Println("\n# This machine's RDMA ports")
		run("record", "--duration", "3s", "-o", actual)
	} else {
		fmt.Println("\n# This machine has no RDMA counters, so: its loopback interface, with bursts of traffic")
		check(startLoopbackBursts())
		run("record", "--source", "netdev", "--device", "lo", "--duration", "3s", "-o", actual)
	}
	run("query", actual, "--top", "8")

	fmt.Println("\n# A simulated job on four hosts, of which one is late")
	check(recordJob(rdmarec, job))
	run("report", job, "-o", filepath.Join(dir, "report.html"))
	run("steps", job)
	run("diagnose", job)
}

// recordJob runs a recorder for each host of a simulated ring, all at once.
func recordJob(rdmarec, folder string) error {
	var recorders errgroup.Group
	for rank := range 4 {
		cmd := exec.Command(rdmarec, "record", "--source", "sim", "--sim-job", fmt.Sprintf("hosts=4,rank=%d,late=2", rank),
			"--host", fmt.Sprint("node", rank), "--duration", "5s", "-o", folder)
		fmt.Printf("$ %s &\n", strings.Join(cmd.Args, " "))
		recorders.Go(func() error {
			if output, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		})
	}
	return recorders.Wait()
}

func hasRDMACounters(rdmarec string) bool {
	listing, err := exec.Command(rdmarec, "list", "--counters", "--format", "csv").Output()
	return err == nil && strings.Count(string(listing), "\n") > 1
}

// startLoopbackBursts sends 4 MiB to itself every 50 ms, until the program ends.
func startLoopbackBursts() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	sender, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	receiver, err := listener.Accept()
	if err != nil {
		return err
	}
	go func() {
		_, err := io.Copy(io.Discard, receiver)
		check(err)
	}()
	go func() {
		burst := make([]byte, 4<<20)
		for range time.Tick(50 * time.Millisecond) {
			_, err := sender.Write(burst)
			check(err)
		}
	}()
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal("demo: ", err)
	}
}
