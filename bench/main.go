// Command bench measures the fwdsupervisor binary from outside and prints medians.
// To add a comparison, add a file that calls register from its init function.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// A figure is one line of results.
type figure struct {
	what    string
	samples []float64
	unit    string
	target  string // empty if there is none
}

type benchmark struct {
	name    string
	measure func(context.Context, *rig) ([]figure, error)
}

var benchmarks []benchmark

func register(name string, measure func(context.Context, *rig) ([]figure, error)) {
	benchmarks = append(benchmarks, benchmark{name, measure})
}

func main() {
	log.SetFlags(0)
	binary := flag.String("binary", "../bin/fwdsupervisor", "the binary to measure")
	pattern := flag.String("run", "", "run only the benchmarks that match this regular expression")
	app := flag.String("app", "", "be the supervised app, on this address")
	flag.Parse()
	if *app != "" {
		serveApp(*app)
		return
	}
	chosen, err := regexp.Compile(*pattern)
	if err != nil {
		log.Fatal(err)
	}
	benchmarks = slices.DeleteFunc(benchmarks, func(b benchmark) bool { return !chosen.MatchString(b.name) })
	if len(benchmarks) == 0 {
		log.Fatalf("no benchmark matches %q", *pattern)
	}
	for _, b := range benchmarks {
		if err := b.run(*binary); err != nil {
			log.Fatalf("%s: %v", b.name, err)
		}
	}
}

func (b benchmark) run(binary string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	load, err := os.ReadFile("/proc/loadavg")
	if err != nil {
		return err
	}
	fmt.Printf("%s (%d cores, load average %s)\n", b.name, runtime.NumCPU(), strings.Fields(string(load))[0])
	figures, err := b.measure(ctx, &rig{binary: binary, dir: dir})
	for _, f := range figures {
		slices.Sort(f.samples)
		n := len(f.samples)
		fmt.Printf("  %-40s %8.2f %-5s target: %-6s (%.2f to %.2f in %d samples)\n",
			f.what, f.samples[n/2], f.unit, cmp.Or(f.target, "none"), f.samples[0], f.samples[n-1], n)
	}
	return err
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
