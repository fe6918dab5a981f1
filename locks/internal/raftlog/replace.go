package raftlog

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// A replacingStore sees the replacement of the log's end through. A follower
// deletes entries that conflict with its leader's, and then stores those. If only
// the second step fails, as on a full disk, raft goes on believing in the deleted
// ones: it refuses all that follow, and in the end panics.
type replacingStore struct {
	raft.LogStore
	ctx       context.Context
	replacing atomic.Bool
}

func (s *replacingStore) DeleteRange(from, to uint64) error {
	last, err := s.LastIndex()
	if err == nil {
		err = s.LogStore.DeleteRange(from, to)
	}
	if err == nil && to >= last {
		s.replacing.Store(true)
	}
	return err
}

func (s *replacingStore) StoreLogs(entries []*raft.Log) error {
	for replacing := s.replacing.Swap(false); ; {
		err := s.LogStore.StoreLogs(entries)
		if err == nil || !replacing {
			return err
		}
		select {
		case <-time.After(redialPause):
		case <-s.ctx.Done():
			return err
		}
	}
}
