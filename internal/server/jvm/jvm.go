// Package jvm is the supervisor's side of the Java agent: it gives each JVM of the
// app its orders, and reads what work they have.
package jvm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const (
	// watchInterval is how soon the log tells of a transaction in doubt.
	watchInterval = 5 * time.Second
	// answerTime is what a JVM gets to answer where nobody may wait for it.
	answerTime  = 250 * time.Millisecond
	acceptPause = 100 * time.Millisecond
)

// A Mode is how far a drain has come. Each holds back all that the one before does.
type Mode int

// The modes.
const (
	Running  Mode = iota
	Refusing      // requests are turned away, and schedulers and consumers paused
	Draining      // any other thread that would begin work waits
	Stopping      // the stop signal is next
)

func (m Mode) String() string { return [...]string{"running", "refusing", "draining", "stopping"}[m] }

// Config connects a Set to its server.
type Config struct {
	// Processes lists the app's. It is empty if there is no app.
	Processes func() []supervise.Process
	State     func() drain.State
	// HookRuns tells whether a hook, probe or stop command is running.
	HookRuns func() bool
	// Gated says that a gate counts the requests too.
	Gated bool
	// ClientKey is what the gates sign a client's address with.
	ClientKey []byte
	Log       *slog.Logger
}

// A Set is the JVMs of one server's app. A nil Set has none, and can only be read.
type Set struct {
	config   Config
	answered wait.Signal
	listings atomic.Int32 // while above 0, the JVMs name all their work

	mu    sync.Mutex
	order order
	jvms  map[int]*jvm // by pid
	// unlinked has the time since which each JVM has been without a connection.
	unlinked map[int]time.Time
	// quietSince is when the app was started, or a JVM last ended.
	quietSince time.Time
	departed
	logged map[string]bool // doubts that the log has told of
}

// departed is what JVMs that have ended leave behind, and what a drain has reported.
type departed struct {
	lost      []drain.Work
	cancelled map[[2]uint64]drain.Work // seen in this drain, by pid and number
	lastWords []drain.Work             // of the latest to end outside a drain
	doubts    []Doubt
	unmatched map[string]bool // named methods that no JVM has had; nil until one has answered
	refused   []string
	finished  int
	abandoned map[drain.Work]bool
	unsure    bool // a hook has failed since work was unknown
}

// New returns a Set with no JVM.
func New(c Config) *Set {
	return &Set{config: c, order: order{id: 1}, jvms: map[int]*jvm{}, unlinked: map[int]time.Time{}}
}

// Serve takes the agents' connections until the listener is closed.
func (s *Set) Serve(ctx context.Context, listener *net.UnixListener) {
	go func() {
		for wait.Sleep(ctx, watchInterval) {
			s.ask(ctx, watchInterval)
			s.logDoubts()
		}
	}()
	for ctx.Err() == nil {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			break
		} else if err != nil { // such as a lack of descriptors
			wait.Sleep(ctx, acceptPause)
			continue
		}
		go func() {
			if err := s.serveLink(ctx, conn); err != nil {
				s.config.Log.Warn("dropped the connection of a Java agent", "error", err)
			}
		}()
	}
}

// SetMode does not wait for the JVMs to obey.
func (s *Set) SetMode(mode Mode) {
	s.give(func(o *order) {
		if o.mode == Running && mode != Running {
			s.finished, s.lost, s.cancelled, s.refused, s.abandoned, s.unsure = 0, nil, nil, nil, nil, false
		}
		*o = order{id: o.id, mode: mode}
	})
}

// ResumeThreads is the first half of a resume. A new app is resumed at once, since
// it may need its schedulers to become ready.
func (s *Set) ResumeThreads() {
	if s.config.State() == drain.Starting {
		s.SetMode(Running)
	} else {
		s.SetMode(Refusing)
	}
}

// Refresh is for when the server's state has changed.
func (s *Set) Refresh() {
	if s != nil {
		s.give(func(*order) {})
	}
}

// Reset is for a new app.
func (s *Set) Reset() {
	if s == nil {
		return
	}
	s.give(func(o *order) {
		s.departed, s.quietSince = departed{}, time.Now()
		*o = order{id: o.id, mode: min(o.mode, Draining)}
	})
}

// give changes the standing order, under mu, and has it sent to all. It returns its id.
func (s *Set) give(change func(*order)) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.order)
	s.order.id++
	for _, j := range s.jvms {
		wait.Wake(j.wake)
	}
	return s.order.id
}

// ask waits, at most for limit, until each connected JVM has answered a new order.
func (s *Set) ask(ctx context.Context, limit time.Duration) reading {
	// A JVM that starts after this list was made connects before it does any work, or is in the next.
	processes := s.config.Processes()
	return s.read(s.awaitAnswers(ctx, limit), processes)
}

// awaitAnswers returns the order's id.
func (s *Set) awaitAnswers(ctx context.Context, limit time.Duration) uint64 {
	id := s.give(func(*order) {})
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		if next := s.answered.Next(); s.allAnswered(id, limit) || !wait.For(ctx, next) {
			return id
		}
	}
}

// allAnswered leaves out a JVM that has already been silent for longer than limit.
func (s *Set) allAnswered(id uint64, limit time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jvms {
		if silent := j.sent > j.last.id && time.Since(j.sentAt) > limit; j.linked && j.last.id < id && !silent {
			return false
		}
	}
	return true
}

func (s *Set) logDoubts() {
	inDoubt, heuristic := s.Doubts()
	seen := map[string]bool{}
	for state, doubts := range map[string][]Doubt{"in-doubt": inDoubt, "heuristic": heuristic} {
		for _, d := range doubts {
			if seen[state+d.ID] = true; !s.logged[state+d.ID] {
				s.config.Log.Warn("transaction is "+state, "id", d.ID, "age", time.Duration(d.Age), "owner", d.Owner)
			}
		}
	}
	s.logged = seen
}

func nameJVM(pid int) string { return fmt.Sprintf("java (pid %d)", pid) }
