package raftlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
)

const (
	feedBacklog = 256
	// recentEntries are sent to a follower as it connects, since raft may not
	// yet have told it that they are committed.
	recentEntries = 16
)

// An entry is a committed batch, and the index of the batch before it.
type entry struct {
	prev, index uint64
	data        []byte
}

// A feed sends entries to the followers the moment that they are committed.
// Raft tells a follower of a commit only with its next message, which on a
// quiet cluster would hold each reply and grant back by tens of milliseconds.
// The feed may drop anything, since raft brings it all the same.
type feed struct {
	mu        sync.Mutex
	recent    []entry
	followers map[chan entry]struct{}
	none      chan struct{} // closed when the last follower goes
}

func (f *feed) publish(e entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.recent) == recentEntries {
		f.recent = slices.Delete(f.recent, 0, 1)
	}
	f.recent = append(f.recent, e)
	for follower := range f.followers {
		select {
		case follower <- e:
		default:
		}
	}
}

// send writes entries to w until it fails or done is closed.
func (f *feed) send(w io.Writer, done <-chan struct{}) {
	entries := f.subscribe()
	defer f.unsubscribe(entries)
	buffered := bufio.NewWriter(w)
	for {
		select {
		case e := <-entries:
			position := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, e.prev), e.index)
			if peer.WriteFrame(buffered, position, e.data) != nil || len(entries) == 0 && buffered.Flush() != nil {
				return
			}
		case <-done:
			return
		}
	}
}

func readEntry(r io.Reader) (entry, error) {
	frame, err := peer.ReadFrame(r, batch.MaxSize+16)
	if err != nil {
		return entry{}, err
	}
	if len(frame) < 16 {
		return entry{}, errors.New("an entry is cut short")
	}
	return entry{prev: binary.BigEndian.Uint64(frame), index: binary.BigEndian.Uint64(frame[8:]), data: frame[16:]}, nil
}

func (f *feed) subscribe() chan entry {
	f.mu.Lock()
	defer f.mu.Unlock()
	entries := make(chan entry, feedBacklog)
	for _, e := range f.recent {
		entries <- e
	}
	if len(f.followers) == 0 {
		f.followers, f.none = map[chan entry]struct{}{}, make(chan struct{})
	}
	f.followers[entries] = struct{}{}
	return entries
}

func (f *feed) unsubscribe(entries chan entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if delete(f.followers, entries); len(f.followers) == 0 {
		close(f.none)
	}
}

func (f *feed) awaitNone(limit time.Duration) {
	f.mu.Lock()
	none := f.none
	f.mu.Unlock()
	if none != nil {
		select {
		case <-none:
		case <-time.After(limit):
		}
	}
}
