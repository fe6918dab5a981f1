package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"
)

const (
	failoverLease = 2 * time.Second
	steadyWindow  = 20 * time.Second
)

func init() {
	for _, mode := range []failoverMode{byFile, onRaft, onDatabase} {
		register("failover-"+string(mode), mode.measureTakeOvers)
		register("failover-lease-"+string(mode), mode.measureSmallestLease)
	}
}

func (mode failoverMode) measureTakeOvers(ctx context.Context, r *rig) (figures []figure, err error) {
	g, err := mode.newGroup(r, failoverLease)
	if err != nil {
		return nil, err
	}
	defer g.close()
	// Like a lost host, a frozen supervisor closes no connection. It would keep a file's lock, though.
	lost, lostSignal, lostTarget := "host lost", syscall.SIGSTOP, fmt.Sprint((failoverLease + time.Second).Milliseconds())
	if mode == byFile {
		lost, lostSignal, lostTarget = "supervisor killed", syscall.SIGKILL, ""
	}
	for _, event := range []struct {
		name, target string
		rounds       int
		strike       failure
	}{
		{"stop", "250", 11, func(live *member, _ int) error { return live.cmd.Process.Signal(syscall.SIGTERM) }},
		{"app crash", "250", 11, func(_ *member, app int) error { return syscall.Kill(app, syscall.SIGKILL) }},
		{lost, lostTarget, 5, func(live *member, _ int) error { return live.cmd.Process.Signal(lostSignal) }},
	} {
		var delays []float64
		for range event.rounds {
			delay, err := g.takeOver(ctx, event.strike)
			if err != nil {
				return figures, fmt.Errorf("%s: %w", event.name, err)
			}
			delays = append(delays, milliseconds(delay))
		}
		figures = append(figures, figure{event.name + ", to the next app's start", delays, "ms", event.target})
	}
	return figures, nil
}

func (g *group) takeOver(ctx context.Context, strike failure) (time.Duration, error) {
	if err := g.settle(ctx); err != nil {
		return 0, err
	}
	old, began := g.live, time.Now()
	if err := strike(old, g.app); err != nil {
		return 0, err
	}
	err := g.awaitApp(time.Minute)
	delay := time.Since(began)
	if err != nil {
		return 0, err
	}
	_ = old.cmd.Process.Signal(syscall.SIGCONT)
	_ = old.wait() // in error, unless it was stopped
	return delay, nil
}

func (mode failoverMode) measureSmallestLease(ctx context.Context, r *rig) ([]figure, error) {
	for _, ms := range []int{200, 300, 500, 750, 1000, 1500, 2000} {
		lease := time.Duration(ms) * time.Millisecond
		g, err := mode.newGroup(r, lease)
		if err != nil {
			return nil, err
		}
		steady := g.settle(ctx) == nil && g.holdsSteady(ctx)
		if g.close(); steady {
			return []figure{{"smallest lease that held for " + steadyWindow.String(), []float64{milliseconds(lease)}, "ms", "1000"}}, nil
		}
	}
	return nil, errors.New("no lease held steady")
}

// holdsSteady reports whether the live server stays so, while it writes to a map without a break.
func (g *group) holdsSteady(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, steadyWindow+10*time.Second)
	defer cancel()
	c, err := g.live.dial(ctx)
	if err != nil {
		return false
	}
	defer c.Close()
	for began := time.Now(); err == nil && time.Since(began) < steadyWindow; {
		_, err = c.Map("bench").Put(ctx, "key", 1)
	}
	return err == nil
}
