package raftlog

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

var (
	roundKey = []byte("fwdsupervisor.journal-round")
	msgpack  codec.MsgpackHandle
)

// entryStore is raft's log. bbolt flushes twice for each write, so new entries
// go to a journal, which flushes once, and move to bbolt when that is full.
// bbolt holds the journal's round, and a new round empties the journal.
type entryStore struct {
	bolt *raftboltdb.BoltStore

	writing sync.Mutex
	journal *journal

	mu     sync.RWMutex // changing recent takes both locks
	recent []*raft.Log  // those in the journal, with no gap
}

// openEntries moves nothing, so that a member starts even on a full disk.
func openEntries(bolt *raftboltdb.BoltStore, path string) (*entryStore, error) {
	round, err := bolt.GetUint64(roundKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		round, err = newRound(), createJournal(path)
	}
	if err != nil {
		return nil, err
	}
	journal, bodies, err := openJournal(path, round)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s, the end of the log, is lost: put it back, or see \"A member does not start\" in the runbook", path)
	}
	if err != nil {
		return nil, err
	}
	s := &entryStore{bolt: bolt, journal: journal}
	for _, body := range bodies {
		var entries []*raft.Log
		if err := codec.NewDecoderBytes(body, &msgpack).Decode(&entries); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot read %s: %w", path, err), s.close())
		}
		s.recent = append(s.recent, entries...)
	}
	return s, nil
}

// newRound is never that of a blank block.
func newRound() uint64 { return rand.Uint64() | 1 }

func (s *entryStore) close() error { return s.journal.file.Close() }

// emptyJournal can be cut short anywhere: its entries are then moved again.
func (s *entryStore) emptyJournal() error {
	s.journal.seal() // After a failure, bbolt may hold either round.
	if len(s.recent) > 0 {
		if err := s.bolt.StoreLogs(s.recent); err != nil {
			return err
		}
		s.mu.Lock()
		s.recent = nil
		s.mu.Unlock()
	}
	round := newRound()
	err := s.bolt.SetUint64(roundKey, round)
	if err == nil {
		s.journal.begin(round)
	}
	return err
}

// StoreLogs implements raft.LogStore. Raft's entries come in order, but after a
// snapshot they need not follow those before.
func (s *entryStore) StoreLogs(entries []*raft.Log) error {
	var body []byte
	if err := codec.NewEncoderBytes(&body, &msgpack).Encode(entries); err != nil || len(entries) == 0 {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	follows := len(s.recent) == 0 || entries[0].Index == s.recent[len(s.recent)-1].Index+1
	if !follows || !s.journal.fits(body) {
		if err := s.emptyJournal(); err != nil {
			return err
		}
		if !s.journal.fits(body) {
			return s.bolt.StoreLogs(entries)
		}
	}
	if err := s.journal.append(body); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		s.recent = append(s.recent, new(*e))
	}
	return nil
}

// StoreLog implements raft.LogStore.
func (s *entryStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// DeleteRange implements raft.LogStore.
func (s *entryStore) DeleteRange(from, to uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.emptyJournal(); err != nil {
		return err
	}
	return s.bolt.DeleteRange(from, to)
}

// GetLog implements raft.LogStore.
func (s *entryStore) GetLog(index uint64, into *raft.Log) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.recent) > 0 && index >= s.recent[0].Index && index <= s.recent[len(s.recent)-1].Index {
		*into = *s.recent[index-s.recent[0].Index]
		return nil
	}
	return s.bolt.GetLog(index, into)
}

// FirstIndex implements raft.LogStore.
func (s *entryStore) FirstIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	first, err := s.bolt.FirstIndex()
	if len(s.recent) > 0 && (first == 0 || s.recent[0].Index < first) {
		first = s.recent[0].Index
	}
	return first, err
}

// LastIndex implements raft.LogStore.
func (s *entryStore) LastIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	last, err := s.bolt.LastIndex()
	if len(s.recent) > 0 {
		last = max(last, s.recent[len(s.recent)-1].Index)
	}
	return last, err
}
