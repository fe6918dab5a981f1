package gate

import (
	"slices"
	"sync"
	"time"
)

// A pool keeps idle links. With no maxAge they stay until descriptors are short.
type pool struct {
	size   int
	maxAge time.Duration

	mu     sync.Mutex
	idle   []*link // oldest first
	reaper *time.Timer
	closed bool
}

// take returns a link that seems sound, or nil.
func (p *pool) take() *link {
	for {
		l := p.pop()
		if l == nil {
			return nil
		}
		if p.maxAge == 0 && l.slot.Begin() || p.maxAge > 0 && time.Since(l.idleSince) < p.maxAge {
			if l.reused = true; !l.stale() {
				return l
			}
		}
		_ = l.Close()
	}
}

func (p *pool) pop() (l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		l, p.idle[last] = p.idle[last], nil
		p.idle = p.idle[:last]
	}
	return l
}

func (p *pool) put(l *link) {
	l.onSlow = nil
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) >= p.size || l.limited.Load() {
		_ = l.Close()
		return
	}
	if p.idle = append(p.idle, l); p.maxAge == 0 {
		l.slot.Idle(l.cut)
	} else if l.idleSince = time.Now(); p.reaper == nil {
		p.reaper = time.AfterFunc(p.maxAge, p.reap)
	}
}

func (p *pool) reap() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.discard(func(l *link) bool { return time.Since(l.idleSince) >= p.maxAge })
	if p.reaper = nil; len(p.idle) > 0 {
		p.reaper = time.AfterFunc(max(p.maxAge-time.Since(p.idle[0].idleSince), p.maxAge/10), p.reap)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.discard(func(*link) bool { return true })
}

func (p *pool) discard(unwanted func(*link) bool) {
	p.idle = slices.DeleteFunc(p.idle, func(l *link) bool { return unwanted(l) && l.Close() == nil })
}
