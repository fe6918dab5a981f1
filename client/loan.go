package client

import (
	"errors"
	"os"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// A caller who makes one call after another reads its own replies, because a
// hand-over from the reading goroutine wakes a thread each time. That goroutine
// lends the stream out, and takes it back at the first pause or second caller.
const (
	// backToBack is how closely replies must follow each other for a loan to pay.
	backToBack = 250 * time.Microsecond
	// loanCheck is how often a loan is checked for use. An event, or the end of a
	// borrower's context, is noticed up to two of these late.
	loanCheck = time.Millisecond
)

// worthLending tells whether all is answered, as it was a moment ago.
func (l *link) worthLending() bool {
	// Whoever sends after the look at pending recalls after this.
	select {
	case <-l.recall:
	default:
	}
	l.mu.Lock()
	idle := len(l.pending) == 0
	l.mu.Unlock()
	if !idle || l.lines.Buffered() > 0 {
		l.streak = 0
		return false
	}
	now := time.Now()
	if l.streak++; now.Sub(l.lastIdle) > backToBack {
		l.streak = 0
	}
	l.lastIdle = now
	return l.streak >= 2
}

// lend returns when the reading goroutine has the stream again.
func (l *link) lend() error {
	l.loan <- struct{}{}
	check := time.NewTicker(loanCheck)
	defer check.Stop()
	for used := true; used; {
		select {
		case <-check.C:
			used = l.loanUsed.Swap(false)
		case <-l.recall:
			used = false
		}
	}
	// These fail only on a closed connection, which ends a read just as well.
	_ = l.conn.SetReadDeadline(time.Unix(1, 0))
	<-l.loan
	_ = l.conn.SetReadDeadline(time.Time{})
	l.streak = 0
	return l.failure()
}

// borrow reads up to the reply to r, if the stream is on loan and for as long as
// it is. Otherwise it sees to it that the reading goroutine does.
func (l *link) borrow(r *request) {
	select {
	case <-l.loan:
	default:
		wait.Wake(l.recall)
		return
	}
	defer func() { l.loan <- struct{}{} }()
	if len(r.outcome) > 0 {
		return
	}
	err := l.failure()
	for err == nil && len(r.outcome) == 0 {
		err = l.readMessage()
	}
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		l.fail(lostConnection(err))
	}
	if err != nil || l.lines.Buffered() > 0 {
		wait.Wake(l.recall)
	}
	l.loanUsed.Store(true)
}
