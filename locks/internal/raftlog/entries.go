package raftlog

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

// entryStore is raft's log. New entries go to the journal, which flushes once,
// and move to a segment when that is full. The manifest holds the journal's
// round, so one save both adds them to the segment and empties the journal.
type entryStore struct {
	folder   string // of the segments
	manifest *manifestStore

	writing sync.Mutex
	journal *journal

	mu       sync.RWMutex // changing these takes both locks
	segments segments
	recent   []*raft.Log // those in the journal, with no gap
}

// newRound is never that of a blank block.
func newRound() uint64 { return rand.Uint64() | 1 }

func (s *entryStore) close() error {
	err := s.segments.close()
	if s.journal != nil {
		err = errors.Join(err, s.journal.file.Close())
	}
	return err
}

// rearrange keeps only the entries from first to last, in one save. It empties
// the journal if that loses entries or if move is set. It returns the segments
// that are left over.
func (s *entryStore) rearrange(first, last uint64, move bool) (unused segments, err error) {
	recent := slices.DeleteFunc(slices.Clone(s.recent), func(e *raft.Log) bool { return e.Index < first || e.Index > last })
	if move || len(recent) < len(s.recent) {
		return s.commit(s.segments.within(first, last), recent, true)
	}
	return s.commit(s.segments.within(first, last), nil, false)
}

// commit makes kept and added the log's segments.
func (s *entryStore) commit(kept segments, added []*raft.Log, emptyJournal bool) (unused segments, err error) {
	if err := s.manifest.settle(); err != nil {
		return nil, err
	}
	next, err := kept.extend(s.folder, added)
	if err != nil {
		return nil, err
	}
	round := s.manifest.current.Load().Round
	if emptyJournal {
		round = newRound()
		s.journal.seal() // After a failure, the disk may hold either round.
	}
	if err := s.manifest.save(func(m *manifest) { m.Round, m.Segments = round, next.infos() }); err != nil {
		return nil, errors.Join(err, next.without(kept).close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	unused, s.segments = s.segments.without(next), next
	if emptyJournal {
		s.recent = nil
		s.journal.begin(round)
	}
	return unused, nil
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
	_, last := s.bounds()
	first := entries[0].Index
	if first <= last || len(s.recent) > 0 && first != last+1 || !s.journal.fits(body) && len(s.recent) > 0 {
		unused, err := s.rearrange(0, first-1, true)
		if unused.remove(); err != nil {
			return err
		}
	}
	if !s.journal.fits(body) { // It is empty, but sealed or too small.
		if recordSize(body) > journalSize {
			_, err := s.commit(s.segments, entries, true)
			return err
		}
		if _, err := s.commit(s.segments, nil, true); err != nil {
			return err
		}
	}
	if err := s.journal.append(body); err != nil {
		return err
	}
	s.manifest.witnessRecords(s.journal.records)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		s.recent = append(s.recent, new(*e))
	}
	return nil
}

// StoreLog implements raft.LogStore.
func (s *entryStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// DeleteRange implements raft.LogStore. Raft deletes only from either end.
func (s *entryStore) DeleteRange(from, to uint64) (err error) {
	var unused segments
	s.writing.Lock()
	switch first, last := s.bounds(); {
	case to < first || from > last:
	case from <= first:
		unused, err = s.rearrange(min(to, last)+1, math.MaxUint64, false)
	case to >= last:
		// A record whose write failed must not come back after the gap.
		unused, err = s.rearrange(0, from-1, true)
	default:
		err = fmt.Errorf("cannot delete entries %d to %d from the middle of the log", from, to)
	}
	s.writing.Unlock()
	unused.remove() // Appends need not wait for this.
	return err
}

// trim bounds the bytes that are kept of the entries before index, where raft
// bounds only their number.
func (s *entryStore) trim(index uint64, keep int64) error {
	var upTo uint64
	s.mu.RLock()
	for _, segment := range slices.Backward(s.segments) {
		if keep <= 0 {
			upTo = segment.Last
			break
		}
		if segment.Last < index {
			keep -= segment.Size
		}
	}
	s.mu.RUnlock()
	return s.DeleteRange(0, upTo)
}

// GetLog implements raft.LogStore.
func (s *entryStore) GetLog(index uint64, into *raft.Log) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.recent) > 0 && index >= s.recent[0].Index && index <= s.recent[len(s.recent)-1].Index {
		*into = *s.recent[index-s.recent[0].Index]
		return nil
	}
	i := sort.Search(len(s.segments), func(i int) bool { return s.segments[i].Last >= index })
	if i == len(s.segments) || index < s.segments[i].First {
		return raft.ErrLogNotFound
	}
	return s.segments[i].read(index, into)
}

func (s *entryStore) bounds() (first, last uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if n := len(s.segments); n > 0 {
		first, last = s.segments[0].First, s.segments[n-1].Last
	}
	if n := len(s.recent); n > 0 {
		first, last = cmp.Or(first, s.recent[0].Index), s.recent[n-1].Index
	}
	return first, last
}

// FirstIndex implements raft.LogStore.
func (s *entryStore) FirstIndex() (uint64, error) {
	first, _ := s.bounds()
	return first, nil
}

// LastIndex implements raft.LogStore.
func (s *entryStore) LastIndex() (uint64, error) {
	_, last := s.bounds()
	return last, nil
}
