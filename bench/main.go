//go:build linux

// Command bench is `make bench`. It measures bin/rdmarec beside its baselines,
// as medians of interleaved runs, and prints a Markdown table.
//
// Arguments name the parts to run. Without any it runs all but the soak.
package main

import (
	"embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed baseline/*.c
var sources embed.FS

var (
	runs    = flag.Int("runs", 5, "runs of each contender")
	rdmarec = flag.String("rdmarec", "bin/rdmarec", "the binary to measure")
	tools   = flag.String("tools", "", "a folder with the compiled baselines, as passed into the guest")
	// scratch is on the disk that holds the project, and is deleted afterwards.
	scratch string
)

type part struct {
	name      string
	run       func()
	onRequest bool
}

var parts = []part{
	{name: "pacing", run: pacing},
	{name: "spin", run: spinning},
	{name: "guest", run: guest},
	{name: "job", run: slowdown},
	{name: "quota", run: underQuota},
	{name: "watch", run: watching},
	{name: "host", run: gpuHost},
	{name: "disk", run: disk},
	{name: "mpi", run: besideMPI},
	{name: "signals", run: signalCost},
	{name: "firmware", run: firmware},
	{name: "capacity", run: capacity},
	{name: "writing", run: writing},
	{name: "size", run: size},
	{name: "query", run: querying},
	{name: "scale", run: scaling},
	{name: "bucket", run: fromBucket},
	{name: "lab", run: labScore},
	{name: "model", run: modelScore},
	{name: "diagnose", run: diagnosing},
	{name: "jobs", run: listingJobs},
	{name: "export", run: exporting},
	{name: "start", run: starting},
	{name: "screen", run: sampleToScreen},
	{name: "follow", run: followFleet},
	{name: "soak", run: soak, onRequest: true},
	{name: inGuestPart, run: inGuest, onRequest: true},
	{name: firmwareInGuestPart, run: firmwareInGuest, onRequest: true},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(parts, func(p part) bool { return p.name == name }) {
			log.Fatalf("bench: no part is named %q: see docs/performance.md", name)
		}
	}
	*rdmarec = must(filepath.Abs(*rdmarec))
	if *tools == "" {
		scratch = must(os.MkdirTemp(filepath.Dir(*rdmarec), "bench-"))
		compileBaselines()
		fmt.Println("| What | rdmarec | Baseline | Result | Target | Verdict |\n|---|---|---|---|---|---|")
	} else {
		scratch = must(os.MkdirTemp("/dev/shm", "bench-"))
	}
	defer os.RemoveAll(scratch)
	for _, p := range parts {
		if slices.Contains(flag.Args(), p.name) || flag.NArg() == 0 && !p.onRequest {
			p.run()
		}
	}
}

func compileBaselines() {
	*tools = scratch
	for _, entry := range must(sources.ReadDir("baseline")) {
		cc := exec.Command("cc", "-O2", "-Wall", "-pthread", "-x", "c", "-", "-o", tool(strings.TrimSuffix(entry.Name(), ".c")))
		cc.Stdin, cc.Stderr = must(sources.Open("baseline/"+entry.Name())), os.Stderr
		check(cc.Run())
	}
}

func tool(name string) string { return filepath.Join(*tools, name) }

func row(what, ours, baseline, result, target string, met bool) {
	verdict := "**missed**"
	if met {
		verdict = "met"
	}
	fmt.Printf("| %s |\n", strings.Join([]string{what, ours, baseline, result, target, verdict}, " | "))
}

func skip(what, why string) { fmt.Printf("| %s | | | | | not run: %s |\n", what, why) }

func check(err error) {
	if err != nil {
		os.RemoveAll(scratch)
		log.Fatal("bench: ", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
