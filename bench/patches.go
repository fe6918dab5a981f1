package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	fwd "github.com/fwdsupervisor/fwdsupervisor/client"
)

func init() {
	register("patches-single", func(ctx context.Context, r *rig) ([]figure, error) {
		m := &member{rig: rig{r.binary, filepath.Join(r.dir, "server")}, name: "server", flags: []string{"--", "sleep", "infinity"}}
		defer m.kill()
		return measurePatches(ctx, cluster{m})
	})
	register("patches-raft", withCluster(func(ctx context.Context, c cluster) ([]figure, error) {
		if _, err := c.whole(ctx); err != nil {
			return nil, err
		}
		return measurePatches(ctx, c)
	}))
	register("patches-database", withDatabase(func(ctx context.Context, _ *rig, c cluster) ([]figure, error) {
		return measurePatches(ctx, c)
	}))
}

const (
	patchBurst = 200
	// patchClients share a member's burst. A stream that falls 64 MiB behind is closed.
	patchClients = 20
)

// measurePatches sends every member a burst of patches of one large value, while
// a light client on each takes and frees a lock.
func measurePatches(ctx context.Context, c cluster) ([]figure, error) {
	if err := c.runApps(ctx); err != nil {
		return nil, err
	}
	apps := c.appPIDs(ctx)
	var probes []pair
	var heavy []*fwd.Map
	for _, m := range c {
		for i := range patchClients + 1 {
			own, err := m.dial(ctx)
			if err != nil {
				return nil, err
			}
			defer own.Close()
			if i > 0 {
				heavy = append(heavy, own.Map("heavy"))
				continue
			}
			probe, err := streamPair(ctx, own, m.name)
			if err != nil {
				return nil, err
			}
			probes = append(probes, probe)
		}
	}
	if _, err := heavy[0].Put(ctx, "value", manyFields(900_000)); err != nil {
		return nil, err
	}

	began := time.Now()
	var bursts, lights sync.WaitGroup
	failures := make([]error, len(c)*patchBurst+len(probes))
	for i := range len(c) * patchBurst {
		bursts.Go(func() { _, failures[i] = heavy[i%len(heavy)].Patch(ctx, "value", map[string]int{"count": i}) })
	}
	running, stop := context.WithCancel(ctx)
	longest := make([]time.Duration, len(probes))
	for i, probe := range probes {
		lights.Go(func() { longest[i], failures[len(failures)-1-i] = slowestPair(running, probe) })
	}
	bursts.Wait()
	took := time.Since(began)
	stop()
	lights.Wait()

	fenced := 0.0
	for i, pid := range c.appPIDs(ctx) {
		if pid == 0 || pid != apps[i] {
			fenced++
		}
	}
	return []figure{
		{"longest acquire and release of another", []float64{milliseconds(slices.Max(longest))}, "ms", "1000"},
		{"members fenced", []float64{fenced}, "", "0"},
		{"all " + strconv.Itoa(len(c)*patchBurst) + " patches", []float64{took.Seconds()}, "s", ""},
	}, cmp.Or(failures...)
}

// manyFields is an object of about size bytes, in the shape that is slowest to patch.
func manyFields(size int) json.RawMessage {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, `"field%d":%d,`, i, i)
	}
	return json.RawMessage("{" + text.String() + `"count":0}`)
}

func slowestPair(ctx context.Context, probe pair) (longest time.Duration, err error) {
	for ctx.Err() == nil && err == nil {
		began := time.Now()
		err = probe()
		longest = max(longest, time.Since(began))
		time.Sleep(5 * time.Millisecond)
	}
	return longest, err
}

// appPIDs has a zero for a member that does not answer, or has no app.
func (c cluster) appPIDs(ctx context.Context) []int {
	pids := make([]int, len(c))
	for i, m := range c {
		var status struct {
			AppPID int `json:"app_pid"`
		}
		if m.ask(ctx, "status", &status) == nil {
			pids[i] = status.AppPID
		}
	}
	return pids
}
