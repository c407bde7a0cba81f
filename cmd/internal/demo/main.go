// Command demo is `make demo`. It records the simulated NIC and this machine's
// real counters with the given rdmarec, and prints what they did.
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
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: demo RDMAREC FOLDER")
	}
	rdmarec, dir := os.Args[1], os.Args[2]
	simulated, actual := filepath.Join(dir, "simulated"), filepath.Join(dir, "real")
	check(errors.Join(os.RemoveAll(simulated), os.RemoveAll(actual)))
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
	run("report", simulated, "-o", filepath.Join(dir, "report.html"))

	if hasRDMACounters(rdmarec) {
		fmt.Println("\n# This machine's RDMA ports")
		run("record", "--duration", "3s", "-o", actual)
	} else {
		fmt.Println("\n# This machine has no RDMA counters, so: its loopback interface, with bursts of traffic")
		check(startLoopbackBursts())
		run("record", "--source", "netdev", "--device", "lo", "--duration", "3s", "-o", actual)
	}
	run("query", actual, "--top", "8")
	fmt.Printf("\nOpen %s in a browser to see the simulated run.\n", filepath.Join(dir, "report.html"))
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
