package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	// mostPerCluster bounds the histories to check, and the time until they are checked.
	mostPerCluster = 250
	progressEvery  = 30 * time.Second
)

// A campaign shares the faults of one log among new clusters, with a seed each.
type campaign struct {
	setup
	faultKinds     []faultKind
	seed           uint64
	faults, atOnce int
}

// run calls fail at the first problem, which must end ctx.
func (c campaign) run(ctx context.Context, fail func(error)) {
	turns := (c.faults + mostPerCluster*c.atOnce - 1) / (mostPerCluster * c.atOnce)
	clusters := turns * c.atOnce
	each := (c.faults + clusters - 1) / clusters
	progress, stop := context.WithCancel(ctx)
	defer stop()
	go c.showProgress(progress)
	var begun atomic.Uint64
	_ = atOnce(c.atOnce, func(int) error {
		for turn := 0; turn < turns && ctx.Err() == nil; turn++ {
			seed := c.seed + begun.Add(1) - 1
			if err := c.setup.run(ctx, func(cluster *cluster) error { return cluster.runFaults(ctx, seed, each, c.faultKinds) }); err != nil {
				fail(fmt.Errorf("%s, -seed %d -faults %d -clusters 1: %w", c.log, seed, each, err))
			}
		}
		return nil
	})
}

func (c campaign) showProgress(ctx context.Context) {
	began := time.Now()
	for wait.Sleep(ctx, progressEvery); ctx.Err() == nil; wait.Sleep(ctx, progressEvery) {
		c.say("%d of %d faults in %s; %d leases lost; the machine has stalled for %s", c.score.of(faultsSuffered).total(), c.faults,
			time.Since(began).Round(time.Second), c.score.of(lostLeases).total(), c.stallWatcher.stalled(span{began, time.Now()}).Round(time.Millisecond))
	}
}
