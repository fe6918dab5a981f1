// Package pglog is the log of a cluster, in a PostgreSQL database. Each member
// has one connection, on which one statement appends its batch and brings back
// all that it has not applied. A chain of hashes proves to both sides that the
// log still continues what the member has seen.
package pglog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

const (
	firstRetry    = 5 * time.Millisecond
	longestRetry  = 100 * time.Millisecond
	shortestBound = time.Second
	longestBound  = 5 * time.Second
)

// Config says how to open a Log.
type Config struct {
	URL, Cluster string
	// Lease sizes the bound of a statement, so that a second try fits inside it.
	Lease time.Duration
	// Broken is called at most once, when the log has stopped for good.
	Broken func(error)
	Log    *slog.Logger

	// Tests make these small.
	snapshotAfter, trailLength int
}

// Log implements store.Log.
type Log struct {
	config  Config
	server  *pgconn.Config
	bound   time.Duration
	channel string
	outbox  *batch.Outbox
	replica store.Replica

	// These belong to the goroutine that follows the log.
	seen         position
	snapshotOwed bool
	lost         bool // the connection, and that was logged

	saving  atomic.Bool
	stop    context.CancelFunc
	running sync.WaitGroup
}

// An unusableError says why trying again is pointless, or unsafe.
type unusableError struct{ error }

// New returns the log of a cluster for which Prepare has succeeded.
func New(config Config) *Log {
	config.snapshotAfter = cmp.Or(config.snapshotAfter, snapshotAfter)
	config.trailLength = cmp.Or(config.trailLength, trailLength)
	name := sha256.Sum256([]byte(config.Cluster))
	return &Log{
		config:  config,
		bound:   min(max(config.Lease/4, shortestBound), longestBound),
		channel: fmt.Sprintf("fwdsupervisor_%x", name[:8]),
		outbox:  batch.NewOutbox(),
		seen:    position{hash: []byte{}},
		stop:    func() {},
	}
}

// Start implements store.Log. It connects in the background.
func (l *Log) Start(replica store.Replica) (err error) {
	if l.server, err = pgurl.Parse(l.config.URL); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.replica, l.stop = replica, cancel
	l.running.Go(func() {
		defer cancel()
		if err := l.stayConnected(ctx); err != nil {
			l.config.Broken(fmt.Errorf("cannot follow the log in the database: %w", err))
		}
	})
	return nil
}

// stayConnected returns nil when ctx ends. Whatever else goes wrong with a sound
// log, the cure is the same: a new connection, and all that is unapplied again.
func (l *Log) stayConnected(ctx context.Context) error {
	for pauses := wait.Backoff(firstRetry, min(longestRetry, max(l.config.Lease/20, firstRetry))); ; {
		err := l.follow(ctx)
		if ctx.Err() != nil {
			return nil
		} else if broken := brokenBy(err); broken != nil {
			return broken
		}
		if !l.lost {
			l.config.Log.Warn("lost the database, trying again", "error", err)
			l.lost = true
			pauses.Reset()
		}
		wait.Sleep(ctx, pauses.NextBackOff())
	}
}

// brokenBy is nil unless err shows that the log is not the one that was followed.
func brokenBy(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch refusal.Code {
		case "FW001":
			return errors.New(refusal.Message)
		case "3D000", "3F000", "42P01", "42883": // no such database, schema, table or procedure
			return fmt.Errorf("the log was removed or replaced: %s", refusal.Message)
		}
	}
	if errors.As(err, new(unusableError)) {
		return err
	}
	return nil
}

// Append implements store.Log.
func (l *Log) Append(c *machine.Command) { l.outbox.Add(c) }

// Unread implements store.Log.
func (l *Log) Unread() error { return nil }

// Close implements store.Log.
func (l *Log) Close() error {
	l.stop()
	l.running.Wait()
	return nil
}
