package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	fwd "github.com/fwdsupervisor/fwdsupervisor/client"
)

func init() { registerOnEachLog("patches", measurePatches) }

const (
	patchBurst = 200
	// patchClients share a member's burst. A stream that falls 64 MiB behind is closed.
	patchClients = 20
)

// measurePatches sends every member a burst of patches of one large value.
func measurePatches(ctx context.Context, c cluster) ([]figure, error) {
	apps := c.appPIDs(ctx)
	var heavy []*fwd.Map
	for _, m := range c {
		for range patchClients {
			own, err := m.dial(ctx)
			if err != nil {
				return nil, err
			}
			defer own.Close()
			heavy = append(heavy, own.Map("heavy"))
		}
	}
	if _, err := heavy[0].Put(ctx, "value", manyFields(900_000)); err != nil {
		return nil, err
	}
	failures := make([]error, len(c)*patchBurst)
	figures, err := c.pauseFigures(ctx, fmt.Sprint(len(failures), " patches"), "1000", func() error {
		var burst sync.WaitGroup
		for i := range failures {
			burst.Go(func() { _, failures[i] = heavy[i%len(heavy)].Patch(ctx, "value", map[string]int{"count": i}) })
		}
		burst.Wait()
		return cmp.Or(failures...)
	})
	fenced := 0.0
	for i, pid := range c.appPIDs(ctx) {
		if pid == 0 || pid != apps[i] {
			fenced++
		}
	}
	return append(figures, figure{"members fenced", []float64{fenced}, "", "0"}), err
}

// manyFields is an object of about size bytes, in the shape that is slowest to patch.
func manyFields(size int) json.RawMessage {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, `"field%d":%d,`, i, i)
	}
	return json.RawMessage("{" + text.String() + `"count":0}`)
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
