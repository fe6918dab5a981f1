package redisstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/disk"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const mirrorRetry = time.Second

// A mirror writes the copy to the node's file, skipping versions when changes
// come faster than the disk takes them.
type mirror struct {
	store *Store
	file  disk.File
	// foreign is set while the file holds something that Redis does not.
	foreign       atomic.Bool
	keepFirst     bool
	dirty         chan struct{}
	closing, done chan struct{}
	err           error // of the last flush
}

func newMirror(s *Store) *mirror {
	return &mirror{store: s, file: disk.File{Path: s.File}, dirty: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{})}
}

// start writes the file before it returns, since the app reads it as it starts.
func (m *mirror) start() {
	if !m.store.Mirror || m.file.Path == "" {
		close(m.done)
		return
	}
	m.flushIfDue()
	go m.run()
}

func (m *mirror) run() {
	defer close(m.done)
	for {
		var retry <-chan time.Time
		if m.err != nil {
			retry = time.After(mirrorRetry)
		}
		select {
		case <-m.dirty:
		case <-retry:
		case <-m.closing:
			m.flushIfDue()
			return
		}
		m.flush()
	}
}

func (m *mirror) flushIfDue() {
	select {
	case <-m.dirty:
	default:
		if m.err == nil {
			return
		}
	}
	m.flush()
}

func (m *mirror) flush() {
	err := m.write()
	if err != nil && m.err == nil {
		m.store.Log.Error("the directory's copy on disk is out of date", "error", err)
	} else if err == nil && m.err != nil {
		m.store.Log.Info("the directory's copy on disk is up to date again")
	}
	m.err = err
}

func (m *mirror) write() error {
	s := m.store
	s.mu.RLock()
	xml, write := s.tree.XML(), s.at.write
	m.keepFirst = m.foreign.Swap(false) || m.keepFirst || m.file.Edited()
	s.mu.RUnlock()
	if m.keepFirst {
		if err := m.keep(); err != nil {
			return err
		}
		m.keepFirst = false
	}
	return m.file.Write(disk.Stamp(xml, write))
}

func (m *mirror) keep() error {
	data, err := m.file.Read()
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot save %s before replacing it: %w", m.file.Path, err)
	}
	var version uint64
	if t, _, err := disk.Parse(data); err == nil {
		version = t.Version
	}
	name, err := disk.Keep(m.file.Path, version, data)
	if err == nil {
		m.store.Log.Warn("the directory's file held something that Redis does not, and was saved before being replaced", "saved", name)
	}
	return err
}

func (m *mirror) close(ctx context.Context) error {
	close(m.closing)
	if !wait.For(ctx, m.done) {
		return fmt.Errorf("cannot finish writing %s: %w", m.file.Path, context.Cause(ctx))
	}
	return m.err
}
