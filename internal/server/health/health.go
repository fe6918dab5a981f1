// Package health decides when an app that has been ready is unhealthy.
package health

import (
	"context"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// leastTimeout keeps a short interval from failing a check that is merely slow.
const leastTimeout = time.Second

// A Monitor follows one run of an app.
type Monitor struct {
	Interval time.Duration
	// Failures in a row make the app unhealthy. A check that hangs fails once for each Interval.
	Failures int
	// GiveUpAfter, if positive, is how long the app may stay unhealthy.
	GiveUpAfter time.Duration
	// Periodic checks an app that has given no cause.
	Periodic bool
	// Unanswered is woken by a request that the app has not answered.
	Unanswered <-chan struct{}
	// Check is told whether there has been such a request since it last passed.
	Check func(ctx context.Context, unanswered bool) error
	// Serving is false in a drain, which may well fail the checks.
	Serving func() bool
	// Changed hears why the app is unhealthy, or nil when it no longer is.
	Changed func(why error)

	failed    int
	suspected bool
	giveUpAt  time.Time // zero unless a clock is running
}

// Succeed has m go on from the verdict of a Monitor that had other settings.
func (m *Monitor) Succeed(old *Monitor) {
	if m.suspected = old.suspected; old.failed > 0 && old.failed >= old.Failures {
		m.failed = m.Failures
	}
}

// Run returns when ctx ends, or true when the app has been unhealthy for GiveUpAfter.
// If it is run again, the app gets that long again.
func (m *Monitor) Run(ctx context.Context) (gaveUp bool) {
	for last := time.Now(); m.awaitTurn(ctx, last); {
		if !m.Serving() {
			m.pause()
		} else if !m.giveUpAt.IsZero() && !time.Now().Before(m.giveUpAt) {
			m.giveUpAt = time.Time{}
			return true
		}
		if last = time.Now(); m.Serving() {
			m.check(ctx)
		}
	}
	return false
}

func (m *Monitor) awaitTurn(ctx context.Context, last time.Time) bool {
	if !m.Periodic && !m.suspected && m.failed == 0 {
		m.suspected = wait.For(ctx, m.Unanswered)
	}
	wait.Sleep(ctx, m.within(time.Until(last.Add(m.Interval))))
	select {
	case <-m.Unanswered:
		m.suspected = true
	default:
	}
	return ctx.Err() == nil
}

func (m *Monitor) within(d time.Duration) time.Duration {
	if m.giveUpAt.IsZero() {
		return d
	}
	return min(d, time.Until(m.giveUpAt))
}

// pause forgets all but a verdict.
func (m *Monitor) pause() {
	if m.giveUpAt = (time.Time{}); m.failed < m.Failures {
		m.failed, m.suspected = 0, false
	}
}

func (m *Monitor) check(ctx context.Context) {
	wasUnhealthy, tries := m.failed >= m.Failures, m.Failures-m.failed
	if wasUnhealthy {
		tries = m.Failures
	}
	timeout := time.Duration(tries) * max(m.Interval, leastTimeout)
	checking, cancel := context.WithTimeout(ctx, m.within(timeout))
	defer cancel()
	switch err := m.Check(checking, m.suspected); {
	case ctx.Err() != nil:
	case !m.Serving():
		m.pause()
	case err == nil:
		if m.failed, m.suspected, m.giveUpAt = 0, false, (time.Time{}); wasUnhealthy {
			m.Changed(nil)
		}
	default:
		if m.failed = min(m.failed+1, m.Failures); checking.Err() != nil {
			m.failed, err = m.Failures, fmt.Errorf("no answer within %s: %w", timeout, err)
		}
		if m.failed == m.Failures && m.GiveUpAfter > 0 && m.giveUpAt.IsZero() {
			m.giveUpAt = time.Now().Add(m.GiveUpAfter)
		}
		if m.failed == m.Failures && !wasUnhealthy {
			m.Changed(err)
		}
	}
}
