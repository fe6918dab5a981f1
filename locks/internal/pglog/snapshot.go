package pglog

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	// snapshotAfter is in bytes of log. An entry counts 2 KiB more than its batch.
	snapshotAfter = 16 << 20
	// trailLength is how many trimmed entries leave their hashes behind.
	trailLength = 1 << 18
	// trimAllowance is the time for trimming, as the bytes that could be sent in it.
	trimAllowance = 30 * slowestLink
)

// compact stores a snapshot through a connection of its own, so that renewals
// do not wait for it. If that fails, the next one is due in its turn.
func (l *Log) compact(ctx context.Context) {
	if !l.saving.CompareAndSwap(false, true) {
		return
	}
	at, state := l.seen, l.replica.Snapshot()
	l.running.Go(func() {
		defer l.saving.Store(false)
		c, err := connect(ctx, l.server, longestBound)
		if err == nil {
			defer c.close()
			_, err = c.row(ctx, trimAllowance, "CALL fwdsupervisor.compact($1, $2, $3, $4, $5)",
				l.config.Cluster, at.index, at.hash, state, l.config.trailLength)
		}
		if err != nil && ctx.Err() == nil {
			l.config.Log.Warn("cannot store a snapshot in the database, so its log grows", "error", err)
		}
	})
}

// restore replaces the state of a member whose next entry has been trimmed.
func (l *Log) restore(ctx context.Context, c *conn) error {
	const ahead = " FROM fwdsupervisor.snapshots WHERE cluster = $1 AND index > $2"
	row, err := c.row(ctx, 0, "SELECT length(state)"+ahead, l.config.Cluster, l.seen.index)
	if row != nil {
		row, err = c.row(ctx, int(binary.BigEndian.Uint32(row[0])),
			"SELECT index, hash, state, fwdsupervisor.verify($1, $2, $3)"+ahead, l.config.Cluster, l.seen.index, l.seen.hash)
	}
	if err != nil {
		return err
	} else if row == nil {
		return unusableError{fmt.Errorf("the log is damaged: entry %d is missing, and no snapshot covers it", l.seen.index+1)}
	}
	restored, err := machine.Restore(row[2])
	if err != nil {
		return unusableError{fmt.Errorf("the snapshot is damaged, or another member is newer: %w", err)}
	}
	l.replica.Restore(restored)
	l.seen = position{binary.BigEndian.Uint64(row[0]), row[1]}
	return nil
}
