package raftlog

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

// A shelf is a disk, and the entries that it has promised to keep.
type shelf struct {
	*disk
	t    testing.TB
	dir  string
	want map[uint64]*raft.Log
	term uint64
}

func newShelf(t testing.TB, dir string) *shelf {
	s := &shelf{t: t, dir: dir, want: map[uint64]*raft.Log{}}
	s.reopen()
	return s
}

func (s *shelf) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// reopen is as good as a crash, since closing changes nothing.
func (s *shelf) reopen() {
	var err error
	if s.disk != nil {
		s.check(s.Close())
	}
	s.disk, err = openDisk(s.dir, quiet)
	s.check(err)
}

func (s *shelf) journalPath() string { return filepath.Join(s.dir, folderName, journalName) }

func (s *shelf) readJournal() []byte {
	content, err := os.ReadFile(s.journalPath())
	s.check(err)
	return content
}

func (s *shelf) bounds() (first, last uint64) {
	if indexes := slices.Sorted(maps.Keys(s.want)); len(indexes) > 0 {
		return indexes[0], indexes[len(indexes)-1]
	}
	return 0, 0
}

func (s *shelf) next(gap uint64, sizes ...int) (entries []*raft.Log) {
	_, last := s.bounds()
	s.term++
	for i, size := range sizes {
		entries = append(entries, &raft.Log{Index: last + gap + 1 + uint64(i), Term: s.term, Data: bytes.Repeat([]byte{byte(s.term)}, size)})
	}
	return entries
}

func (s *shelf) expect(entries []*raft.Log) {
	for _, e := range entries {
		s.want[e.Index] = e
	}
}

func (s *shelf) store(entries []*raft.Log) {
	s.check(s.StoreLogs(entries))
	s.expect(entries)
}

func (s *shelf) remove(from, to uint64) {
	s.check(s.DeleteRange(from, to))
	maps.DeleteFunc(s.want, func(index uint64, _ *raft.Log) bool { return from <= index && index <= to })
}

func (s *shelf) verify() {
	s.t.Helper()
	first, err1 := s.FirstIndex()
	last, err2 := s.LastIndex()
	s.check(errors.Join(err1, err2))
	if wantFirst, wantLast := s.bounds(); first != wantFirst || last != wantLast {
		s.t.Fatalf("has %d to %d, want %d to %d", first, last, wantFirst, wantLast)
	}
	for index := range last + 2 {
		var got raft.Log
		err := s.GetLog(index, &got)
		if want := s.want[index]; want == nil && !errors.Is(err, raft.ErrLogNotFound) ||
			want != nil && (err != nil || got.Index != index || got.Term != want.Term || !bytes.Equal(got.Data, want.Data)) {
			s.t.Fatalf("entry %d has term %d and %d bytes: %v", index, got.Term, len(got.Data), err)
		}
	}
}

// cutPower stores entries, but lets only some sectors of their record reach the disk.
func (s *shelf) cutPower(random *rand.Rand, entries []*raft.Log) {
	const sector = 512
	before := s.readJournal()
	s.check(s.StoreLogs(entries))
	s.stable.witnessRecords(s.journal.records - 1) // it is written after the flush
	after := s.readJournal()
	for at := 0; at < journalSize; at += sector {
		if old := before[at:][:sector]; !bytes.Equal(old, after[at:][:sector]) && random.IntN(3) == 0 {
			copy(after[at:], old)
		}
	}
	s.check(os.WriteFile(s.journalPath(), after, 0o600))
	s.reopen()
	if s.GetLog(entries[0].Index, new(raft.Log)) == nil {
		s.expect(entries) // all of them or none
	}
}

func TestStoredEntriesSurviveCrashesAndDeletedOnesStayGone(t *testing.T) {
	t.Parallel()
	random, s := rand.New(rand.NewPCG(1, 1)), newShelf(t, t.TempDir())
	size := func() int { return []int{1, 100, blockSize - 100, blockSize, 1, 100, 400 << 10}[random.IntN(7)] }
	for range 300 {
		first, last := s.bounds()
		within := first + random.Uint64N(last-first+1)
		switch random.IntN(12) {
		default:
			s.store(s.next(0, size(), size()))
		case 0:
			s.store(s.next(2, 1)) // as after a snapshot
		case 1:
			s.remove(within, last)
		case 2:
			s.remove(first, within)
		case 5:
			again := s.next(0, size()) // in place of the end
			again[0].Index = max(within, 1)
			maps.DeleteFunc(s.want, func(index uint64, _ *raft.Log) bool { return index >= within })
			s.store(again)
		case 3:
			s.reopen()
		case 4:
			s.cutPower(random, s.next(0, 100, random.IntN(2)*blockSize))
		}
		s.verify()
	}
	s.store(s.next(0, journalSize))
	s.reopen()
	s.verify()
	s.check(s.Close())
}

func TestNothingFollowsARecordThatFailed(t *testing.T) {
	t.Parallel()
	s := newShelf(t, t.TempDir())
	s.store(s.next(0, 1))
	working := s.journal.file
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	s.check(err)
	s.journal.file = full
	wantError(t, s.StoreLogs(s.next(0, 1)), "no space")
	s.verify()

	s.check(full.Close())
	s.journal.file = working
	s.store(s.next(0, 2))
	s.reopen()
	s.verify()
	s.check(s.Close())
}

// FuzzJournal damages a journal, which may then lose its last records but never show others.
func FuzzJournal(f *testing.F) {
	s := newShelf(f, f.TempDir())
	for _, size := range []int{1, 2 * blockSize, 1} {
		s.store(s.next(0, size))
	}
	round, whole := s.journal.round, s.readJournal()
	s.check(s.Close())
	want, err := readRound(whole, round)
	s.check(err)
	f.Add(uint16(lengthAt), []byte{255, 255, 255, 255})
	f.Add(uint16(4*blockSize+bodyAt), []byte("torn"))
	f.Fuzz(func(t *testing.T, at uint16, damage []byte) {
		content := bytes.Clone(whole)
		copy(content[at:], damage)
		got, _ := readRound(content, round)
		if len(got) > len(want) || !slices.EqualFunc(got, want[:len(got)], bytes.Equal) {
			t.Fatalf("read %d records that were not written", len(got))
		}
	})
}
