package pglog

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	// snapshotAfter is in bytes of log. An entry counts 2 KiB more than its batch.
	snapshotAfter = 16 << 20
	// trailLength is how many trimmed entries leave their hashes behind.
	trailLength = 1 << 18
	// trimAllowance is the time for trimming, as the bytes that could be sent in it.
	trimAllowance = 30 * slowestLink
	// maxSnapshot leaves room for the rest of a row within PostgreSQL's 1 GiB.
	maxSnapshot = 1023 << 20
)

// selectSnapshot gives the state in parts of 1 MiB. The subquery unpacks it once,
// where each substring of the stored value would start from the beginning.
const selectSnapshot = `
SELECT substring(state FROM start FOR 1048576)
FROM (SELECT state || ''::bytea AS state FROM fwdsupervisor.snapshots WHERE cluster = $1 AND index = $2 OFFSET 0) unpacked,
	generate_series(1, length(state), 1048576) start`

// compact stores a snapshot through a connection of its own, so that renewals
// do not wait for it. If that fails, the next one is due in its turn.
func (l *Log) compact(ctx context.Context) {
	if !l.saving.CompareAndSwap(false, true) {
		return
	}
	at, view := l.seen, l.replica.View()
	l.running.Go(func() {
		defer l.saving.Store(false)
		defer view.Close()
		if err := l.storeSnapshot(ctx, at, view); err != nil && ctx.Err() == nil {
			l.config.Log.Warn("cannot store a snapshot in the database, so its log grows", "error", err)
		}
	})
}

func (l *Log) storeSnapshot(ctx context.Context, at position, view *machine.View) error {
	size, _ := view.WriteTo(io.Discard) // which never fails
	if size > maxSnapshot {
		return fmt.Errorf("the state has %d bytes, and PostgreSQL stores at most %d", size, maxSnapshot)
	}
	c, err := connect(ctx, l.server, longestBound)
	if err != nil {
		return err
	}
	defer c.close()
	return c.upload(ctx, trimAllowance, view, int(size), "CALL fwdsupervisor.compact($1, $2, $3, $5, $4)",
		l.config.Cluster, at.index, at.hash, l.config.trailLength)
}

// restore replaces the state of a member whose next entry has been trimmed.
func (l *Log) restore(ctx context.Context, c *conn) error {
	row, err := c.row(ctx, 0, `SELECT index, hash, length(state), fwdsupervisor.verify($1, $2, $3)
		FROM fwdsupervisor.snapshots WHERE cluster = $1 AND index > $2`, l.config.Cluster, l.seen.index, l.seen.hash)
	if err != nil {
		return err
	} else if row == nil {
		return unusableError{fmt.Errorf("the log is damaged: entry %d is missing, and no snapshot covers it", l.seen.index+1)}
	}
	at, size := position{binary.BigEndian.Uint64(row[0]), row[1]}, int(binary.BigEndian.Uint32(row[2]))
	state := c.download(ctx, size, selectSnapshot, l.config.Cluster, at.index)
	restored, damage := machine.Read(state)
	if err := state.Close(); err != nil {
		return err
	} else if state.rows == 0 && size > 0 {
		return nil // a newer one has replaced it, which the next exchange finds
	} else if damage != nil {
		return unusableError{fmt.Errorf("the snapshot is damaged, or another member is newer: %w", damage)}
	}
	l.replica.Restore(restored)
	l.seen = at
	return nil
}
