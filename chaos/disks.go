package main

import (
	"context"
	"errors"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// onDisk lets one fault at a time at a member's disk.
func onDisk(inflict injection) injection {
	return func(ctx context.Context, f fault) error {
		if !f.victim.diskFault.TryLock() {
			return errNoTarget
		}
		defer f.victim.diskFault.Unlock()
		return inflict(ctx, f)
	}
}

func stallDisk(ctx context.Context, f fault) error {
	if err := f.victim.disk.Freeze(); err != nil {
		return err
	}
	f.last(ctx)
	return f.victim.disk.Thaw()
}

// slowDisk is stalls in a row, all of a twentieth to a third of a lease.
func slowDisk(ctx context.Context, f fault) (err error) {
	end, stall := time.Now().Add(f.length), f
	stall.length = f.victim.cluster.lease / time.Duration(3+f.length.Milliseconds()%18)
	for ; err == nil && ctx.Err() == nil && time.Now().Before(end); wait.Sleep(ctx, moment) {
		err = stallDisk(ctx, stall)
	}
	return err
}

func fillDisk(ctx context.Context, f fault) error {
	return f.victim.withFullDisk(func() error { f.last(ctx); return nil })
}

// withFullDisk takes a snapshot first. Without one, the log could go on for long
// in the room that its files have to spare.
func (m *member) withFullDisk(meanwhile func() error) error {
	drop, err := m.disk.Snapshot()
	if err != nil {
		return err
	}
	if err = m.disk.Fill(); err == nil {
		err = meanwhile()
	}
	return errors.Join(err, m.disk.Free(), drop())
}
