package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// registerOnEachLog gives measure members that run. On raft the first is the leader.
func registerOnEachLog(name string, measure func(context.Context, cluster) ([]figure, error)) {
	running := func(ctx context.Context, _ *rig, c cluster) ([]figure, error) {
		if err := c.runApps(ctx); err != nil {
			return nil, err
		}
		return measure(ctx, c)
	}
	register(name+"-single", func(ctx context.Context, r *rig) ([]figure, error) {
		m := &member{rig: rig{r.binary, filepath.Join(r.dir, "single")}, name: "single", flags: []string{"--", "sleep", "infinity"}}
		defer m.kill()
		return running(ctx, r, cluster{m})
	})
	register(name+"-raft", withCluster(func(ctx context.Context, c cluster) ([]figure, error) {
		c, err := c.whole(ctx)
		if err != nil {
			return nil, err
		}
		return measure(ctx, c)
	}))
	register(name+"-database", withDatabase(running))
}

// longestPause gives the slowest acquire and release of a client on each member, while work runs.
func (c cluster) longestPause(ctx context.Context, work func() error) (time.Duration, error) {
	var probes []pair
	for _, m := range c {
		own, err := m.dial(ctx)
		if err != nil {
			return 0, err
		}
		defer own.Close()
		probe, err := streamPair(ctx, own, "probe/"+m.name)
		if err != nil {
			return 0, err
		}
		probes = append(probes, probe)
	}
	return longestWhile(work, probes...)
}

// pauseFigures gives the time of work, and the longest pause meanwhile.
func (c cluster) pauseFigures(ctx context.Context, what, target string, work func() error) ([]figure, error) {
	began := time.Now()
	longest, err := c.longestPause(ctx, work)
	return []figure{
		{what, []float64{time.Since(began).Seconds()}, "s", ""},
		{"  longest pause of others", []float64{milliseconds(longest)}, "ms", target},
	}, err
}

// longestWhile repeats each probe for as long as work runs.
func longestWhile(work func() error, probes ...pair) (time.Duration, error) {
	working, done := context.WithCancel(context.Background())
	longest, failures := make([]time.Duration, len(probes)), make([]error, len(probes))
	var probing sync.WaitGroup
	for i, probe := range probes {
		probing.Go(func() {
			for ; working.Err() == nil && failures[i] == nil; time.Sleep(5 * time.Millisecond) {
				began := time.Now()
				failures[i] = probe()
				longest[i] = max(longest[i], time.Since(began))
			}
		})
	}
	err := work()
	done()
	probing.Wait()
	return slices.Max(longest), errors.Join(append(failures, err)...)
}
