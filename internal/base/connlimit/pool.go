// Package connlimit keeps a process's connections below its limit on file
// descriptors, so that clients cannot take those that its own work needs.
package connlimit

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// A Kind is a use of descriptors. Each has a share that no other can take.
type Kind int

const (
	Client   Kind = iota // a connection to a gate
	Outbound             // a gate's connection to the app or to a peer
	Pipes                // the two ends of a pipe for splice(2)
	Command              // a connection to the API
	Lasting              // one that stays: a stream, a listener, a wait for a lock
	Probe                // a connection to the health port or the status page
	Peer                 // a connection to the peer port
	kinds
)

// minIdle gives a client the time to say what it wants. Those of a gate or the
// peer port may be far away, and have a handshake to make.
func (k Kind) minIdle() time.Duration {
	if k == Client || k == Peer {
		return time.Second
	}
	return 250 * time.Millisecond
}

const warnInterval = time.Minute

// ErrFull means that every descriptor that could be had is in use.
var ErrFull = errors.New("not enough file descriptors; raise the limit on open files")

// A Pool hands out descriptors, and closes idle connections to find more.
type Pool struct {
	limit, capacity, share int
	waiting                [kinds]atomic.Int32

	mu      sync.Mutex
	used    [kinds]int
	idle    [kinds]list.List // of *Slot, idlest first
	changed wait.Signal      // a slot is released or idle
	log     *slog.Logger
	warned  time.Time
}

// Process returns the pool of this process. Go has already raised the soft
// limit to the hard one.
var Process = sync.OnceValue(func() *Pool {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // fails only for a bad argument
	return New(int(min(limit.Cur, 1<<30)))
})

// New returns a pool that leaves part of limit to files, child processes and
// the connections that the process makes for itself.
func New(limit int) *Pool {
	capacity := limit - min(limit/2, 64+limit/32)
	share := max(capacity/24, 2)
	return &Pool{limit: limit, capacity: max(capacity, share*int(kinds)), share: share, log: slog.New(slog.DiscardHandler)}
}

// SetLog says where to warn of a shortage.
func (p *Pool) SetLog(log *slog.Logger) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = log
}

// Take returns a busy slot, and waits for one until ctx ends.
func (p *Pool) Take(ctx context.Context, kind Kind) (*Slot, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.makeRoom(ctx, kind, true); err != nil {
		return nil, err
	}
	return p.enter(kind), nil
}

// TryTake is for what its caller can do without. It returns nil in place of
// waiting or closing anything.
func (p *Pool) TryTake(kind Kind) *Slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.fits(kind) {
		return nil
	}
	return p.enter(kind)
}

// Crowded tells whether someone is waiting for a slot of this kind.
func (p *Pool) Crowded(kind Kind) bool { return p.waiting[kind].Load() > 0 }

func (p *Pool) enter(kind Kind) *Slot {
	p.used[kind] += kind.size()
	return &Slot{pool: p, kind: kind, busy: 1}
}

func (k Kind) size() int {
	if k == Pipes {
		return 2
	}
	return 1
}

// atCeiling tells whether a kind has all that it may have, whatever else is free.
func (p *Pool) atCeiling(kind Kind) bool {
	ceiling := p.capacity
	switch kind {
	case Pipes:
		ceiling = p.share // Go keeps pipes open after their use, so they cannot be lent
	case Client, Lasting:
		ceiling = p.share + (p.capacity-p.share*int(kinds))/2 // a client needs an outbound connection too
	default:
	}
	return p.used[kind]+kind.size() > ceiling
}

func (p *Pool) fits(kind Kind) bool {
	after, total := p.used, 0
	after[kind] += kind.size()
	for _, used := range after {
		total += max(used, p.share)
	}
	return total <= p.capacity && !p.atCeiling(kind)
}

// idlest returns the slot to close for one of this kind, or nil. A lasting
// connection may be the app's own, so no stranger on a port can displace it.
func (p *Pool) idlest(kind Kind) (idlest *Slot) {
	for other := range kinds {
		helps := other == kind || other != Lasting && p.used[other] > p.share && !p.atCeiling(kind)
		if first := p.idle[other].Front(); helps && first != nil {
			if s := first.Value.(*Slot); idlest == nil || s.shedAfter.Before(idlest.shedAfter) {
				idlest = s
			}
		}
	}
	return idlest
}

// makeRoom lets go of mu while it closes or waits. Unless patient, it does not
// wait for connections that are busy.
func (p *Pool) makeRoom(ctx context.Context, kind Kind, patient bool) error {
	if p.fits(kind) {
		return nil
	}
	p.waiting[kind].Add(1)
	defer p.waiting[kind].Add(-1)
	if time.Since(p.warned) >= warnInterval {
		p.warned = time.Now()
		p.log.Warn("not enough file descriptors for all clients: idle connections are closed, and new ones wait", "limit", p.limit)
	}
	for !p.fits(kind) {
		var oldEnough <-chan time.Time
		switch s := p.idlest(kind); {
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", ErrFull, context.Cause(ctx))
		case s == nil && !patient:
			return ErrFull
		case s == nil:
		case time.Now().Before(s.shedAfter):
			oldEnough = time.After(time.Until(s.shedAfter))
		default:
			s.release()
			p.mu.Unlock()
			s.shed()
			p.mu.Lock()
			continue
		}
		changed := p.changed.Next()
		p.mu.Unlock()
		select {
		case <-changed:
		case <-oldEnough:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	return nil
}
