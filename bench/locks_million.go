package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	fwd "github.com/fwdsupervisor/fwdsupervisor/client"
)

func init() { register("locks-million", measureMillion) }

var peakKiB = regexp.MustCompile(`VmHWM:\s+(\d+)`)

// measureMillion has two supervisors take turns, so that both see the same load.
func measureMillion(ctx context.Context, r *rig) (figures []figure, err error) {
	var probes [2]pair
	var status string // of the larger
	// The probe's own lock is the last one.
	for i, held := range []int{100_000 - 1, 1_000_000 - 1} {
		own := &rig{binary: r.binary}
		if own.dir, err = os.MkdirTemp(r.dir, ""); err != nil {
			return nil, err
		}
		app, startErr := own.startGated(ctx)
		if startErr != nil {
			return nil, startErr
		}
		defer func() { err = errors.Join(err, app.stop()) }()
		if probes[i], err = holdLocks(ctx, own, held); err != nil {
			return nil, err
		}
		status = fmt.Sprintf("/proc/%d/status", app.cmd.Process.Pid)
	}
	var costs [2][]float64
	for range 2 * lockTurns {
		for i, probe := range probes {
			rate, err := pairRate([]pair{probe})
			if err != nil {
				return nil, err
			}
			costs[i] = append(costs[i], 1000/rate)
		}
	}
	peak, err := sum(status, peakKiB)
	if err != nil {
		return nil, err
	}
	return []figure{
		{"peak resident memory at 1,000,000", []float64{peak / 1024}, "MiB", "400"},
		{"acquire and release at 100,000", costs[0], "us", ""},
		{"acquire and release at 1,000,000", costs[1], "us", ""},
		{"  against 100,000", ratios(costs[1], costs[0]), "x", "~1"},
	}, nil
}

// holdLocks takes n locks one by one, in 100 sessions that last until the supervisor stops.
func holdLocks(ctx context.Context, r *rig, n int) (probe pair, err error) {
	const sessions = 100
	c, err := r.dial(ctx)
	if err != nil {
		return nil, err
	}
	outcomes := make(chan error, sessions)
	for first := range sessions {
		go func() {
			session, err := c.OpenSession(ctx, fwd.SessionOptions{})
			for i := first; i < n && err == nil; i += sessions {
				_, err = session.Acquire(ctx, fmt.Sprintf("customer/%015d", i), fwd.LockOptions{Table: "customer"})
			}
			outcomes <- err
		}()
	}
	for range sessions {
		if err := <-outcomes; err != nil {
			return nil, err
		}
	}
	return streamPair(ctx, c, "probe")
}
