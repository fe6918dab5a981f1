package raftlog

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// Raft's keys in its stable store.
const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	voteKey     = "LastVoteCand"
)

// stores are all the ways to a member's disk.
type stores struct {
	logs      raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	trial     func() error
}

// A retryingStore is raft's log and stable store. It waits for a disk that fails,
// since raft copes with a call that takes long, but not with an error. It panics
// if it cannot save its term or read an entry; it goes on believing in a
// configuration that it could not store, and in entries that it deleted and could
// not replace; and a leader that could not store stands again at once.
type retryingStore struct {
	raft.LogStore
	raft.StableStore
	health *health
	ctx    context.Context // ends the waiting
	// unreadable hears of an entry that has stayed so for readTimeout.
	unreadable  func(index uint64, err error)
	readTimeout time.Duration

	saving   sync.Mutex
	voteTerm uint64 // waits for its candidate
}

// retry fails only when the log closes.
func (s *retryingStore) retry(bytes int, try func() error) error {
	call := s.health.begin(bytes)
	defer s.health.end(call)
	for {
		err := try()
		if err == nil {
			return nil
		}
		s.health.fail(call, err)
		if !wait.Sleep(s.ctx, redialPause) {
			return err
		}
	}
}

func (s *retryingStore) write(bytes int, try func() error) error {
	return s.retry(bytes, func() error { return s.health.timed(bytes, try) })
}

// exitOn ends raft's goroutine where it would panic at the error, and must not
// go on as if there were none. Its deferred replies are all refusals.
func exitOn(err error) {
	if err != nil {
		runtime.Goexit()
	}
}

func (s *retryingStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *retryingStore) StoreLogs(entries []*raft.Log) error {
	bytes := 0
	for _, e := range entries {
		bytes += len(e.Data)
	}
	err := s.write(bytes, func() error { return s.LogStore.StoreLogs(entries) })
	if pause := s.health.blockedFor(); pause > 0 {
		wait.Sleep(s.ctx, pause)
	}
	return err
}

func (s *retryingStore) DeleteRange(from, to uint64) error {
	return s.retry(snapshotBytes, func() error { return s.LogStore.DeleteRange(from, to) })
}

func (s *retryingStore) GetLog(index uint64, into *raft.Log) (err error) {
	began := time.Now()
	exitOn(s.retry(0, func() error {
		if err = s.LogStore.GetLog(index, into); err == nil || errors.Is(err, raft.ErrLogNotFound) {
			return nil
		}
		if time.Since(began) > s.readTimeout {
			s.unreadable(index, err)
		}
		return err
	}))
	return err
}

func (s *retryingStore) SetUint64(key []byte, value uint64) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	switch string(key) {
	case voteTermKey:
		s.voteTerm = value
		return nil
	case termKey:
		// Raft saves the term that it has at each start, which a full disk must not stop.
		if saved, err := s.GetUint64(key); value == 0 || err == nil && saved >= value {
			return nil
		}
	}
	exitOn(s.write(0, func() error { return s.StableStore.SetUint64(key, value) }))
	return nil
}

// Set saves a vote's candidate before its term. Cut short in raft's order, the
// two would read as a vote in the new term for the candidate of an old one. In
// this order they concern a term that is over.
func (s *retryingStore) Set(key, value []byte) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	err := s.write(0, func() error { return s.StableStore.Set(key, value) })
	if err != nil || string(key) != voteKey {
		return err
	}
	return s.write(0, func() error { return s.StableStore.SetUint64([]byte(voteTermKey), s.voteTerm) })
}

// watchedSnapshots tell of their stalls and failures. Raft itself tries again.
type watchedSnapshots struct {
	raft.SnapshotStore
	health *health
}

func (s watchedSnapshots) write(bytes int, call func() error) error {
	err := s.health.watch(bytes, call)
	if err != nil {
		s.health.warn(err)
	}
	return err
}

func (s watchedSnapshots) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	sink := &watchedSink{store: s}
	err := s.write(0, func() (err error) {
		sink.SnapshotSink, err = s.SnapshotStore.Create(version, index, term, servers, serversIndex, t)
		return err
	})
	if err != nil {
		return nil, err
	}
	return sink, nil
}

type watchedSink struct {
	raft.SnapshotSink
	store   watchedSnapshots
	written int
}

func (s *watchedSink) Write(data []byte) (n int, err error) {
	s.written += len(data)
	err = s.store.write(len(data), func() error {
		n, err = s.SnapshotSink.Write(data)
		return err
	})
	return n, err
}

func (s *watchedSink) Close() error { return s.store.write(s.written, s.SnapshotSink.Close) }

func (s *watchedSink) Cancel() error { return s.store.health.watch(s.written, s.SnapshotSink.Cancel) }
