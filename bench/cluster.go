package main

import (
	"context"
	"errors"
	"syscall"
	"time"

	fwd "github.com/fwdsupervisor/fwdsupervisor/client"
)

func init() {
	register("cluster-idle", withCluster(measureClusterIdle))
	register("cluster-app-killed", withCluster(measureAppKilled))
	register("cluster-leave", withCluster(measureLeave))
	register("cluster-host-lost", withCluster(measureHostLost))
}

// roles name the first members of a whole cluster. The last one watches.
var roles = []string{"leader", "follower"}

func measureClusterIdle(ctx context.Context, c cluster) (figures []figure, err error) {
	if c, err = c.whole(ctx); err != nil {
		return nil, err
	}
	time.Sleep(idleWindow) // Founding is not idleness.
	for i, role := range roles {
		processes := withGuard(c[i].cmd.Process.Pid)
		var memory, cpu []float64
		for range 3 {
			before, err1 := usageOf(processes)
			time.Sleep(idleWindow)
			after, err2 := usageOf(processes)
			if err := errors.Join(err1, err2); err != nil {
				return nil, err
			}
			memory = append(memory, after.anonymousKiB/1024)
			cpu = append(cpu, 100*(after.cpuNanoseconds-before.cpuNanoseconds)/float64(idleWindow))
		}
		figures = append(figures, figure{role + ": anonymous memory", memory, "MiB", "32"}, figure{role + ": share of a core", cpu, "%", "2"})
	}
	return figures, nil
}

func measureAppKilled(ctx context.Context, c cluster) ([]figure, error) {
	return measureTakeovers(ctx, c, 11, "100", func(_ *member, app int) error { return syscall.Kill(app, syscall.SIGKILL) })
}

// measureHostLost freezes the supervisor: like a lost host, it closes no connection.
func measureHostLost(ctx context.Context, c cluster) ([]figure, error) {
	return measureTakeovers(ctx, c, 3, "12000", func(holder *member, _ int) error { return holder.cmd.Process.Signal(syscall.SIGSTOP) })
}

type failure func(holder *member, app int) error

func measureTakeovers(ctx context.Context, c cluster, rounds int, target string, strike failure) (figures []figure, err error) {
	for i, role := range roles {
		var delays []float64
		for range rounds {
			if c, err = c.whole(ctx); err != nil {
				return figures, err
			}
			delay, err := takeover(ctx, c[i], c[clusterSize-1], strike)
			if err != nil {
				return figures, err
			}
			delays = append(delays, milliseconds(delay))
		}
		figures = append(figures, figure{"to the waiter's grant, holder on " + role, delays, "ms", target})
	}
	return figures, nil
}

// takeover times the way of a lock from a holder that is struck to a waiter.
func takeover(ctx context.Context, holder, waiter *member, strike failure) (time.Duration, error) {
	var status struct {
		App int `json:"app_pid"`
	}
	if err := holder.ask(ctx, "status", &status); err != nil || status.App <= 0 {
		return 0, errors.Join(errors.New("cannot find the holder's app"), err)
	}
	holding, holderClient, err := holder.session(ctx, fwd.SessionOptions{PID: status.App})
	if err != nil {
		return 0, err
	}
	defer holderClient.Close()
	waiting, waiterClient, err := waiter.session(ctx, fwd.SessionOptions{})
	if err != nil {
		return 0, err
	}
	defer waiterClient.Close()
	if _, err := holding.Acquire(ctx, "key", fwd.LockOptions{}); err != nil {
		return 0, err
	}
	granted := make(chan error, 1)
	go func() {
		_, err := waiting.Acquire(ctx, "key", fwd.LockOptions{})
		granted <- err
	}()
	for waiters := []fwd.Party(nil); len(waiters) == 0 && len(granted) == 0; time.Sleep(time.Millisecond) {
		if _, waiters, err = waiterClient.LockStatus(ctx, "key"); err != nil {
			return 0, err
		}
	}
	if len(granted) > 0 {
		return 0, errors.Join(errors.New("the waiter did not wait"), <-granted)
	}
	began := time.Now()
	if err := strike(holder, status.App); err != nil {
		return 0, err
	}
	err = <-granted
	delay := time.Since(began)
	// With its app gone, and thawed if it was frozen, the supervisor exits in error.
	_ = holder.cmd.Process.Signal(syscall.SIGCONT)
	_ = holder.wait()
	return delay, err
}

func measureLeave(ctx context.Context, c cluster) (_ []figure, err error) {
	var pauses []float64
	for range 11 {
		if c, err = c.whole(ctx); err != nil {
			return nil, err
		}
		pause, err := longestPause(ctx, c[0], c[clusterSize-1])
		if err != nil {
			return nil, err
		}
		pauses = append(pauses, milliseconds(pause))
	}
	return []figure{{"slowest acquire and release", pauses, "ms", "100"}}, nil
}

// longestPause locks without a break on user, from the leader's SIGTERM to a little after its exit.
func longestPause(ctx context.Context, leader, user *member) (longest time.Duration, err error) {
	c, err := user.dial(ctx)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	do, err := streamPair(ctx, c, "key")
	if err := errors.Join(err, leader.cmd.Process.Signal(syscall.SIGTERM)); err != nil {
		return 0, err
	}
	exited := make(chan error, 1)
	go func() {
		err := leader.wait()
		time.Sleep(200 * time.Millisecond)
		exited <- err
	}()
	for len(exited) == 0 && err == nil {
		began := time.Now()
		err = do()
		longest = max(longest, time.Since(began))
	}
	return longest, errors.Join(err, <-exited)
}
