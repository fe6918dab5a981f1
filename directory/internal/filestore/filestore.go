// Package filestore keeps the directory in directory.xml alone.
package filestore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/disk"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Options describe the file.
type Options struct {
	File, Member string
	ReadOnly     bool
	Publish      func(store.Change)
}

// A Store looks at its file before each operation, and takes in what others
// have done to it.
type Store struct {
	Options
	mu     sync.Mutex
	file   disk.File
	sum    [sha256.Size]byte // of the bytes that tree came from
	tree   *tree.Tree
	broken bool
	locks  map[string]store.Lock
	freed  wait.Signal
}

// Open reads the file, which must exist.
func Open(o Options) (*Store, error) {
	s := &Store{Options: o, file: disk.File{Path: o.File}, locks: map[string]store.Lock{}}
	return s, s.reload()
}

// reload compares content, since two edits can leave the same size and time.
func (s *Store) reload() error {
	data, err := s.file.Read()
	if err == nil && sha256.Sum256(data) != s.sum {
		err = s.adopt(data)
	}
	if s.broken = err != nil; s.broken {
		return wire.Errorf(wire.Unavailable, "cannot read the directory %s: %v", s.File, err)
	}
	return nil
}

func (s *Store) adopt(data []byte) error {
	t, _, err := disk.Parse(data)
	if err != nil {
		return err
	}
	if old := s.tree; old != nil && (t.Version > old.Version || !t.Equal(old)) {
		// People edit without raising the version, and an expected version must notice.
		t.Version = max(t.Version, old.Version+1)
		s.Publish(store.Everything(t.Version, ""))
	} else if old != nil {
		t.Version = old.Version
	}
	s.tree, s.sum = t, sha256.Sum256(data)
	return nil
}

// Refresh implements store.Store.
func (s *Store) Refresh(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken || s.file.Edited() {
		return s.reload()
	}
	return nil
}

// View implements store.Store.
func (s *Store) View(read func(*tree.Tree)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	read(s.tree)
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, b store.Batch) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.prepare(ctx); err != nil {
		return 0, err
	}
	steps, err := b.Plan(s.tree)
	if err != nil {
		return 0, err
	} else if err := s.checkLocks(b); err != nil {
		return 0, err
	}
	undo, err := s.tree.Apply(steps)
	if err != nil {
		return 0, err
	}
	s.tree.Version++
	if err := s.save(s.tree); err != nil {
		s.tree.Version--
		undo()
		return 0, err
	}
	s.Publish(store.Change{Version: s.tree.Version, Paths: b.Paths(), Member: s.Member})
	return s.tree.Version, nil
}

func (s *Store) prepare(ctx context.Context) error {
	if s.ReadOnly {
		return wire.Errorf(wire.Invalid, "the directory is read-only: --mirror=false leaves %s to the app, and there is no Redis", s.File)
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.reload()
}

func (s *Store) save(t *tree.Tree) error {
	data := t.XML()
	if err := s.file.Write(data); errors.Is(err, disk.ErrEdited) {
		return wire.Errorf(wire.Conflict, "%v; try again", err)
	} else if err != nil {
		return err
	}
	s.tree, s.sum, s.broken = t, sha256.Sum256(data), false
	return nil
}

// Import implements store.Store. With force it also replaces a broken file.
func (s *Store) Import(ctx context.Context, t *tree.Tree, force bool) (result wire.Imported, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.prepare(ctx); err != nil && (!force || !s.broken || s.ReadOnly) {
		return result, err
	} else if !s.broken && t.Version <= s.tree.Version && t.Equal(s.tree) {
		return wire.Imported{Version: s.tree.Version}, nil
	} else if err := store.CheckImport(t.Version, s.tree.Version, force); err != nil {
		return result, err
	} else if err := s.checkLocks(store.Batch{Edits: []tree.Edit{{Path: "/", Delete: true}}}); err != nil {
		return result, err
	}
	old, err := s.file.Read()
	if err != nil {
		return result, fmt.Errorf("cannot save the version to be replaced: %w", err)
	}
	if result.Saved, err = disk.Keep(s.File, s.tree.Version, old); err != nil {
		return result, err
	}
	t.Version = max(t.Version, s.tree.Version+1)
	if err := s.save(t); err != nil {
		return result, err
	}
	s.Publish(store.Everything(t.Version, s.Member))
	result.Version, result.Changed = t.Version, true
	return result, nil
}

// Close has nothing to flush, as every write is on disk before it returns.
func (s *Store) Close(context.Context) error { return nil }
