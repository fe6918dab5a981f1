package raftlog

import (
	"context"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

type fullStore struct {
	raft.LogStore
	failures int
}

func (s *fullStore) StoreLogs(entries []*raft.Log) error {
	if s.failures--; s.failures >= 0 {
		return syscall.ENOSPC
	}
	return s.LogStore.StoreLogs(entries)
}

func TestOnlyTheReplacementOfDeletedEntriesWaitsForSpace(t *testing.T) {
	ctx, closeLog := context.WithCancel(t.Context())
	defer closeLog()
	disk := &fullStore{LogStore: raft.NewInmemStore()}
	s := &replacingStore{LogStore: disk, ctx: ctx}
	store := func(what string, failures int, index uint64, want bool) {
		t.Helper()
		disk.failures = failures
		if err := s.StoreLogs([]*raft.Log{{Index: index}}); (err == nil) != want {
			t.Fatalf("%s: %v", what, err)
		}
	}
	remove := func(index uint64) {
		if err := s.DeleteRange(index, index); err != nil {
			t.Fatal(err)
		}
	}
	for index := range uint64(3) {
		store("with space", 0, index+1, true)
	}
	remove(1)
	store("after a compaction", 1, 4, false)
	remove(3)
	store("after a conflict", 2, 3, true)
	store("after the replacement", 1, 4, false)
	remove(3)
	closeLog()
	store("while closing", 1000, 3, false)
}
