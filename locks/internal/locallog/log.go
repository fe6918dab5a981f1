// Package locallog is the log of a single server. It keeps no commands. It
// applies each at once, unless the command changes durable state: then that
// change is first written to the data folder, along with those of the commands
// that wait behind it.
package locallog

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

const (
	// tokenBlock is how many tokens one write reserves.
	tokenBlock = 1 << 26
	// A batch ends at this many commands, or bytes of values.
	batchLength = 4096
	batchSize   = 2 << 20
)

// Log implements store.Log.
type Log struct {
	folder  *folder
	logger  *slog.Logger
	replica store.Replica
	unread  error // set by Start
	// Only this log changes the machine, so it reads it without the store's lock.
	machine *machine.Machine

	// These belong to the writer while there is one, and else to Append.
	issued   uint64 // no token is higher: each acquire gives at most one
	reserved uint64 // tokens up to here need no write

	mu      sync.Mutex
	queue   []*machine.Command
	writing bool
	writer  sync.WaitGroup
}

// New returns a log that keeps its data in dir. If optional, dir being in use
// by another supervisor fails only what needs it.
func New(dir string, optional bool, logger *slog.Logger) *Log {
	return &Log{folder: &folder{path: dir, optional: optional, logger: logger, flush: flushData}, logger: logger}
}

// Used tells whether a single server has kept its state in dir.
func Used(dir string) bool {
	_, err := os.Stat((&folder{path: dir}).file())
	return err == nil
}

// Start loads what an earlier run has left.
func (l *Log) Start(replica store.Replica) error {
	l.replica = replica
	stored, err := l.folder.load()
	if err != nil {
		err = fmt.Errorf("cannot use --data-dir %s: %w", l.folder.path, err)
		if !l.folder.mayStartDespite(err) {
			return errors.Join(err, l.folder.close())
		}
		l.unread = err
		l.logger.Warn("maps and prepared transactions are unavailable", "error", err)
	}
	// The clock makes tokens rise even where nothing can be stored.
	stored.Token = max(stored.Token, uint64(max(0, time.Now().UnixMicro())))
	m, err := machine.Recover(stored)
	if err != nil {
		return errors.Join(fmt.Errorf("cannot use --data-dir %s: %w", l.folder.path, corrupt(l.folder.file(), err)), l.folder.close())
	}
	if l.folder.data != nil {
		// Converting an old file takes a while, and should not hold up the first write.
		if err := l.folder.establish(); err != nil {
			l.logger.Warn("cannot write to --data-dir", "path", l.folder.path, "error", err)
		}
	}
	l.machine, l.issued = m, m.LastToken()
	replica.Restore(m)
	return nil
}

// Unread implements store.Log.
func (l *Log) Unread() error { return l.unread }

// Append applies c now if it can. What needs the disk, and all that follows it
// until that is done, goes to a goroutine.
func (l *Log) Append(c *machine.Command) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.writing && !l.needsTokens(c) && !l.machine.MayStore(c) {
		l.apply(c)
		return
	}
	l.queue = append(l.queue, c)
	if !l.writing {
		l.writing = true
		l.writer.Go(l.write)
	}
}

func (l *Log) needsTokens(c *machine.Command) bool {
	return c.Op == machine.OpAcquire && l.issued+batchLength >= l.reserved && l.unread == nil
}

func (l *Log) apply(c *machine.Command) {
	if c.Op == machine.OpAcquire {
		l.issued++
	}
	if l.replica.Apply(c); c.Op == machine.OpRestore {
		l.issued = max(l.issued, l.machine.LastToken())
	}
}

func (l *Log) write() {
	for waiting := l.take(); len(waiting) > 0; waiting = l.take() {
		for len(waiting) > 0 {
			n := l.commit(waiting)
			clear(waiting[:n])
			waiting = waiting[n:]
		}
	}
}

// take empties the queue. If it is empty, the writer is done.
func (l *Log) take() (waiting []*machine.Command) {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting, l.queue = l.queue, nil
	l.writing = len(waiting) > 0
	return waiting
}

// commit stores and applies a batch of the first commands, and returns their number.
func (l *Log) commit(waiting []*machine.Command) int {
	batch, changes := l.plan(waiting)
	if err := l.store(changes); err != nil && len(batch) > 1 {
		// The plans counted on each other. And some may fit where all do not.
		for i := range batch {
			l.commit(waiting[i : i+1])
		}
		return len(batch)
	} else if err != nil {
		batch[0] = batch[0].Void(err)
	}
	for _, c := range batch {
		l.apply(c)
	}
	l.replica.Deliver()
	return len(batch)
}

func (l *Log) plan(waiting []*machine.Command) (batch []*machine.Command, changes update) {
	planner, size := l.machine.NewPlanner(), 0
	for _, c := range waiting {
		// No command waits for a flush unless one before it needs that.
		if len(batch) > 0 && len(changes.records) == 0 && l.machine.MayStore(c) {
			break
		}
		if len(batch) == batchLength || size >= batchSize || !planner.CanPlan(c) {
			break
		}
		if l.needsTokens(c) {
			l.reserveTokens()
		}
		planned, change := planner.Plan(c)
		batch, size = append(batch, planned), size+len(planned.Value)
		if change != nil {
			changes.add(change)
		}
		if c.Op == machine.OpRestore {
			break // what follows needs tokens above the backup's
		}
	}
	return batch, changes
}

// reserveTokens may fail: locks must work without a folder, on the clock alone.
func (l *Log) reserveTokens() {
	l.reserved = l.issued + tokenBlock
	if err := l.folder.store(update{counters: counters{Token: l.reserved}}); err != nil {
		l.logger.Info("tokens rise across restarts only as long as the clock does: cannot write to --data-dir",
			"path", l.folder.path, "error", err)
	}
}

func (l *Log) store(changes update) error {
	if len(changes.records) == 0 && changes.counters == (counters{}) {
		return nil
	}
	if l.unread != nil {
		return l.unread
	}
	if err := l.folder.store(changes); err != nil {
		return fmt.Errorf("cannot write to --data-dir %s: %w", l.folder.path, err)
	}
	return nil
}

// Close finishes the commands that were appended, and frees the folder.
func (l *Log) Close() error {
	l.writer.Wait()
	return l.folder.close()
}
