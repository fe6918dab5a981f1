package store_test

import (
	"bytes"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// A memory is a replicated log at its most awkward: asynchronous, encoded, and
// with every command sent again after the next.
type memory struct {
	mu      sync.Mutex
	changed sync.Cond
	entries [][]byte
}

func newMemory() *memory {
	m := new(memory)
	m.changed.L = &m.mu
	return m
}

func (m *memory) change(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
	m.changed.Broadcast()
}

type memoryLog struct {
	*memory
	replica        store.Replica
	previous       []byte
	next           int
	paused, closed bool
	muted          bool
	held           [][]byte // appended while muted
	follower       sync.WaitGroup
}

func (m *memory) log() *memoryLog { return &memoryLog{memory: m} }

func (l *memoryLog) Start(replica store.Replica) error {
	l.replica = replica
	l.follower.Go(func() {
		for entry := l.await(); entry != nil; entry = l.await() {
			replica.Apply(must(machine.DecodeCommand(entry)))
			replica.Deliver()
		}
	})
	return nil
}

func (l *memoryLog) await() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	for !l.closed && (l.paused || l.next == len(l.entries)) {
		l.changed.Wait()
	}
	if l.closed {
		return nil
	}
	l.next++
	return l.entries[l.next-1]
}

func (l *memoryLog) Append(c *machine.Command) {
	l.change(func() {
		entry := c.Encode()
		if l.muted {
			l.held = append(l.held, entry)
			return
		}
		if l.entries = append(l.entries, entry); l.previous != nil {
			l.entries = append(l.entries, l.previous)
		}
		l.previous = entry
	})
}

func (l *memoryLog) pause() { l.change(func() { l.paused = true }) }

// mute holds back what the member appends.
func (l *memoryLog) mute() { l.change(func() { l.muted = true }) }

func (l *memoryLog) cut() { l.change(func() { l.paused, l.muted = true, true }) }

// heal lets through all that was held back, however stale.
func (l *memoryLog) heal() {
	l.change(func() {
		l.entries = append(l.entries, l.held...)
		l.paused, l.muted, l.held = false, false, nil
	})
}

// resumeFrom catches up by a snapshot of other, and ignores the entries that it covers.
func (l *memoryLog) resumeFrom(other *memoryLog) {
	var snapshot bytes.Buffer
	view := other.replica.View()
	defer view.Close()
	must(view.WriteTo(&snapshot))
	l.replica.Restore(must(machine.Read(&snapshot)))
	l.replica.Deliver()
	l.change(func() { l.paused = false })
}

func (l *memoryLog) Unread() error { return nil }

func (l *memoryLog) Close() error {
	l.change(func() { l.closed = true })
	l.follower.Wait()
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
