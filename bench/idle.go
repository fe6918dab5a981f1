package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

func init() { register("idle", measureIdle) }

const idleWindow = 3 * time.Second

var (
	anonymousKiB    = regexp.MustCompile(`RssAnon:\s+(\d+)`)
	contextSwitches = regexp.MustCompile(`ctxt_switches:\s+(\d+)`)
	cpuNanoseconds  = regexp.MustCompile(`^(\d+)`)
	parentPID       = regexp.MustCompile(`PPid:\s+(\d+)`)
)

func measureIdle(ctx context.Context, r *rig) (figures []figure, err error) {
	app, err := r.startGated(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, app.stop()) }()
	processes := withGuard(app.cmd.Process.Pid)
	time.Sleep(time.Second) // Start-up's last work is not idleness.

	var memory, wakeUps, cpu []float64
	before, err := usageOf(processes)
	if err != nil {
		return nil, err
	}
	for range 5 {
		time.Sleep(idleWindow)
		after, err := usageOf(processes)
		if err != nil {
			return nil, err
		}
		memory = append(memory, after.anonymousKiB/1024)
		wakeUps = append(wakeUps, (after.switches-before.switches)/idleWindow.Seconds())
		cpu = append(cpu, (after.cpuNanoseconds-before.cpuNanoseconds)/1e6/idleWindow.Seconds())
		before = after
	}
	return []figure{
		{fmt.Sprintf("anonymous memory of %d processes", len(processes)), memory, "MiB", "10"},
		{"wake-ups", wakeUps, "/s", "0"},
		{"CPU time", cpu, "ms/s", ""},
	}, nil
}

// withGuard returns the /proc folders of a process and of its children that run the same program.
func withGuard(pid int) []string {
	supervisor := "/proc/" + strconv.Itoa(pid)
	program, _ := os.Readlink(supervisor + "/exe")
	processes := []string{supervisor}
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		// Errors mean that some other process has ended or is not ours to see.
		parent, _ := sum(process+"/status", parentPID)
		if exe, _ := os.Readlink(process + "/exe"); int(parent) == pid && exe == program {
			processes = append(processes, process)
		}
	}
	return processes
}

type usage struct{ anonymousKiB, switches, cpuNanoseconds float64 }

func usageOf(processes []string) (total usage, err error) {
	add := func(to *float64, glob string, number *regexp.Regexp) {
		n, sumErr := sum(glob, number)
		*to, err = *to+n, errors.Join(err, sumErr)
	}
	for _, process := range processes {
		add(&total.anonymousKiB, process+"/status", anonymousKiB)
		add(&total.switches, process+"/task/*/status", contextSwitches)
		add(&total.cpuNanoseconds, process+"/task/*/schedstat", cpuNanoseconds)
	}
	return total, err
}

// sum adds up the numbers in the files that match glob. Finding none is an error, not zero.
func sum(glob string, number *regexp.Regexp) (total float64, err error) {
	paths, _ := filepath.Glob(glob)
	missing := fmt.Errorf("cannot find %s in %s", number, glob)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		for _, match := range number.FindAllSubmatch(text, -1) {
			n, _ := strconv.ParseFloat(string(match[1]), 64) // Only digits match.
			total, missing = total+n, nil
		}
	}
	return total, missing
}
