package work

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// An app's work fails before we learn that the app has exited, and so before any
// drain records it. These say how much earlier.
const (
	// dyingTime covers shutdown code that cuts requests and then goes on, as a JVM's does.
	dyingTime = 10 * time.Second
	// exitLag covers an app that dies at once. A stop waits this long after a loss to
	// see whether it does, as when every process was sent SIGTERM together.
	exitLag = time.Second
	// closeLag is the same for a connection, whose ordinary end looks like its loss.
	// It also covers a signal that reaches the app before us.
	closeLag = 250 * time.Millisecond

	maxSuspects = 10_000
)

// Casualties remembers the work that has lately ended in a way that may turn out
// to be the app's death.
type Casualties struct {
	hasLosses atomic.Bool // spares each request the lock

	mu     sync.Mutex
	lost   suspects
	closed suspects
	// exitedAt is zero unless the app has exited before we asked it to.
	exitedAt time.Time
	asked    bool
	// signalledAt is when we got a stop signal, which the app may have got too.
	signalledAt time.Time
}

// suspects are oldest first.
type suspects []suspect

type suspect struct {
	drain.Ending
	at time.Time
}

// after returns those that ended later than t.
func (s suspects) after(t time.Time) suspects {
	i, _ := slices.BinarySearchFunc(s, t, func(e suspect, t time.Time) int {
		if e.at.After(t) {
			return 1
		}
		return -1
	})
	return s[i:]
}

// note hears of work that has ended.
func (c *Casualties) note(e drain.Ending) {
	isConnection := e.Kind == "TCP connection" || e.Kind == "WebSocket"
	if matters := isConnection || c.hasLosses.Load(); e.Lost && e.Recorded || !e.Lost && !matters {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	switch {
	case e.Lost:
		c.lost = c.add(c.lost, suspect{e, now}, dyingTime)
	case isConnection:
		c.closed = c.add(c.closed, suspect{e, now}, closeLag)
	default: // the app has taken on work since those, and done it
		c.lost = c.lost.after(e.Admitted)
	}
	c.hasLosses.Store(len(c.lost) > 0)
}

func (c *Casualties) add(list suspects, newest suspect, keep time.Duration) suspects {
	if c.exitedAt.IsZero() {
		list = list.after(newest.at.Add(-keep))
	}
	if len(list) >= maxSuspects {
		last := &list[len(list)-1]
		last.ID, last.Count, last.at = "and more", max(last.Count, 1)+1, newest.at
		return list
	}
	return append(list, newest)
}

// Reset is for a new app.
func (c *Casualties) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost, c.closed, c.exitedAt, c.asked = nil, nil, time.Time{}, false
}

// AppExited notes the time.
func (c *Casualties) AppExited() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.asked && c.exitedAt.IsZero() {
		c.exitedAt = time.Now()
	}
}

// Signalled notes that we have got a stop signal.
func (c *Casualties) Signalled() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.signalledAt.IsZero() {
		c.signalledAt = time.Now()
	}
}

// WasSignalled tells whether Signalled has been called.
func (c *Casualties) WasSignalled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.signalledAt.IsZero()
}

// clearedAt is when the app will have outlived every suspect.
func (c *Casualties) clearedAt() (at time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.lost); n > 0 {
		at = c.lost[n-1].at.Add(exitLag)
	}
	if n := len(c.closed); n > 0 && c.closed[n-1].at.Add(closeLag).After(at) {
		at = c.closed[n-1].at.Add(closeLag)
	}
	return at
}

// take returns what has died with the app.
func (c *Casualties) take(exitCode int) (died suspects) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.lost {
		if c.diedWithApp(e, exitCode) {
			died = append(died, e)
		}
	}
	// An app that exits 0 is taken to have ended its connections in order.
	if !c.exitedAt.IsZero() && exitCode != 0 {
		died = append(died, c.closed.after(c.exitedAt.Add(-closeLag))...)
	}
	c.lost, c.closed, c.asked = nil, nil, true
	return died
}

func (c *Casualties) diedWithApp(e suspect, exitCode int) bool {
	switch isRequest := e.Kind == "request"; {
	case c.exitedAt.IsZero(): // it may be slow to die of the signal that we got
		return isRequest && !c.signalledAt.IsZero() && e.at.After(c.signalledAt.Add(-closeLag))
	case exitCode == 0 && !isRequest: // it may well have cancelled that itself
		return e.at.After(c.exitedAt.Add(-exitLag))
	default:
		return e.at.After(c.exitedAt.Add(-dyingTime))
	}
}

// An App is a process that may exit.
type App interface {
	Exited() <-chan struct{}
	ExitCode() int
}

// Report waits to see whether app outlives what has lately been lost, and has
// step abandon what died with it. An exit after this is one that we asked for.
func (c *Casualties) Report(ctx context.Context, step *drain.Step, app App) {
	suspecting, cancel := context.WithDeadline(ctx, c.clearedAt())
	defer cancel()
	if wait.For(suspecting, app.Exited()) {
		c.AppExited()
	}
	for _, e := range c.take(app.ExitCode()) {
		step.Abandon(e.Work)
		if e.Recorded {
			step.Finished(-max(e.Count, 1))
		}
	}
}
