// Package locallog is the log of a single server. It keeps no commands. It
// applies each at once, unless the command changes durable state: then that
// change is first written to the data folder.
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

// tokenBlock is how many tokens one write reserves.
const tokenBlock = 1 << 26

// Log implements store.Log.
type Log struct {
	folder  *folder
	logger  *slog.Logger
	replica store.Replica
	unread  error // set by Start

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
	return &Log{folder: &folder{path: dir, optional: optional}, logger: logger}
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
		if !l.folder.dispensable(err) {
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
	l.issued = m.LastToken()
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
	if !l.writing && !l.needsTokens(c) && l.plan(c) == nil {
		l.apply(c)
		return
	}
	l.queue = append(l.queue, c)
	if !l.writing {
		l.writing = true
		l.writer.Go(l.write)
	}
}

func (l *Log) plan(c *machine.Command) *machine.Change {
	if c.Op == machine.OpAcquire || c.Op == machine.OpRelease {
		return nil // spares the busiest commands a lock
	}
	return l.replica.Plan(c)
}

func (l *Log) needsTokens(c *machine.Command) bool {
	return c.Op == machine.OpAcquire && l.issued >= l.reserved && l.unread == nil
}

func (l *Log) apply(c *machine.Command) {
	if c.Op == machine.OpAcquire {
		l.issued++
	}
	l.replica.Apply(c)
}

func (l *Log) write() {
	for c := l.next(); c != nil; c = l.next() {
		if l.needsTokens(c) {
			l.reserveTokens()
		}
		if change := l.plan(c); change != nil {
			if err := l.store(change); err != nil {
				c = c.Void(err)
			}
		}
		l.apply(c)
		l.replica.Deliver()
	}
}

func (l *Log) next() *machine.Command {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 {
		l.queue, l.writing = nil, false
		return nil
	}
	c := l.queue[0]
	l.queue[0], l.queue = nil, l.queue[1:]
	return c
}

// reserveTokens may fail: locks must work without a folder, on the clock alone.
func (l *Log) reserveTokens() {
	l.reserved = l.issued + tokenBlock
	if err := l.folder.update(reserve(l.reserved)); err != nil {
		l.logger.Info("tokens rise across restarts only as long as the clock does: cannot write to --data-dir",
			"path", l.folder.path, "error", err)
	}
}

func (l *Log) store(change *machine.Change) error {
	if l.unread != nil {
		return l.unread
	}
	if err := l.folder.update(record(change)); err != nil {
		return fmt.Errorf("cannot write to --data-dir %s: %w", l.folder.path, err)
	}
	return nil
}

// Close finishes the commands that were appended, and frees the folder.
func (l *Log) Close() error {
	l.writer.Wait()
	return l.folder.close()
}
