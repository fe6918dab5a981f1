package pglog

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	hashSize  = 16
	pollEvery = 500 * time.Millisecond
)

// A position is an entry of the log, and by its hash all that came before.
type position struct {
	index uint64
	hash  []byte
}

func (p position) after(batch []byte) position {
	sum := sha256.New()
	sum.Write(p.hash)
	sum.Write(batch)
	return position{p.index + 1, sum.Sum(nil)[:hashSize]}
}

// follow sends and applies on one connection, and returns why that has ended.
func (l *Log) follow(ctx context.Context) error {
	c, err := connect(ctx, l.server, l.bound)
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.checkFormat(ctx); err != nil {
		return err
	}
	if err := c.run(ctx, "LISTEN "+l.channel); err != nil {
		return err
	}
	l.outbox.Rewind()
	for data := []byte(nil); ; data = l.await(ctx, c) {
		if err := l.exchange(ctx, c, data); err != nil {
			return err
		}
		// Reading alone may work while every append fails.
		if l.lost && data != nil {
			l.lost = false
			l.config.Log.Info("the database is back")
		}
	}
}

// await returns a batch to append, or nil when it is time to read.
func (l *Log) await(ctx context.Context, c *conn) []byte {
	ctx, cancel := context.WithTimeout(ctx, pollEvery)
	listened := make(chan struct{})
	go func() {
		defer close(listened)
		defer cancel()
		// If the connection has failed, the next statement says so.
		for c.heard <= l.seen.index {
			if c.pg.WaitForNotification(ctx) != nil {
				return
			}
		}
	}()
	data := l.outbox.Next(ctx)
	cancel()
	<-listened
	return data
}

// exchange appends data unless it is nil, and applies the next part of the log.
func (l *Log) exchange(ctx context.Context, c *conn, data []byte) error {
	c.heard = 0
	reply, err := c.row(ctx, 0, "CALL fwdsupervisor.exchange($1, $2, $3, $4, $5, $6)",
		l.config.Cluster, l.seen.index, l.seen.hash, data, l.channel, l.config.snapshotAfter)
	if err != nil {
		return err
	}
	head, snapshotDue, batches, hash := binary.BigEndian.Uint64(reply[0]), reply[1][0] != 0, reply[2], reply[3]
	c.heard = max(c.heard, head)
	switch {
	case len(batches) > 0:
		err = l.apply(batches, hash)
	case head > l.seen.index:
		err = l.restore(ctx, c)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	l.outbox.Settle(l.replica.Applied())
	l.replica.Deliver()
	if l.snapshotOwed = l.snapshotOwed || snapshotDue; l.snapshotOwed && l.seen.index >= head {
		l.snapshotOwed = false
		l.compact(ctx)
	}
	return nil
}

// apply runs all of the batches, or none unless they lead to hash.
func (l *Log) apply(batches, hash []byte) error {
	var commands []*machine.Command
	reached := l.seen
	for len(batches) > 0 {
		end := 4 + int(binary.BigEndian.Uint32(batches))
		data := batches[4:end]
		decoded, err := batch.Decode(data)
		if err != nil {
			return unusableError{fmt.Errorf("entry %d is damaged, or another member is newer: %w", reached.index+1, err)}
		}
		commands, reached, batches = append(commands, decoded...), reached.after(data), batches[end:]
	}
	if !bytes.Equal(reached.hash, hash) {
		return unusableError{fmt.Errorf("the log was replaced or damaged: entries %d to %d do not match their hash", l.seen.index+1, reached.index)}
	}
	for _, c := range commands {
		l.replica.Apply(c)
	}
	l.seen = reached
	return nil
}
