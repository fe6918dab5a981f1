package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	longestTTL = 100 * 365 * 24 * time.Hour
	// clockSkew is how far a member's wall clock may be ahead of another's.
	clockSkew = 10 * time.Second
	// expiryRetry is the pause after the log has refused an expiry.
	expiryRetry = time.Second
)

// epoch makes a number of the monotonic clock.
var epoch = time.Now()

func wholeMilliseconds(d time.Duration) uint64 {
	return uint64((d + time.Millisecond - 1).Milliseconds())
}

// A deadline is when this member takes an entry's time to live to be over.
type deadline struct {
	entryRef
	since uint64        // as in machine.Expiry
	at    time.Duration // since epoch
}

type deadlines struct {
	byEntry map[entryRef]*deadline
	inOrder *btree.BTreeG[*deadline]
}

func newDeadlines() deadlines {
	const degree = 16
	return deadlines{map[entryRef]*deadline{}, btree.NewG(degree, func(a, b *deadline) bool {
		if a.at != b.at {
			return a.at < b.at
		}
		return cmp.Or(cmp.Compare(a.Map, b.Map), cmp.Compare(a.Key, b.Key)) < 0
	})}
}

func (ds deadlines) add(d *deadline) {
	ds.byEntry[d.entryRef] = d
	ds.inOrder.ReplaceOrInsert(d)
}

// entryTimers expire the entries of maps. Every member keeps the deadlines, and the
// one that the machine names acts on them.
type entryTimers struct {
	*proposer
	deadlines
	timer *time.Timer // runs only while this member has something to expire
	busy  bool        // expiries are on their way, and the last of them calls review
}

// deadlineFor counts from now if the write was witnessed, so that no clocks are
// compared. For one from before this member's time there is only the wall clock.
func (t *entryTimers) deadlineFor(ref entryRef, e *machine.Expiry, witnessed bool) *deadline {
	left := time.Duration(e.TTL) * time.Millisecond
	if !witnessed {
		began := time.UnixMilli(e.Began + 1) // it was rounded down
		if t.config.Terms != nil {
			began = began.Add(clockSkew)
		}
		left -= min(max(time.Since(began), 0), left)
	}
	return &deadline{ref, e.Since, time.Since(epoch) + left}
}

func (t *entryTimers) change(ref entryRef, e *machine.Expiry, witnessed bool) {
	before, _ := t.inOrder.Min()
	if old := t.byEntry[ref]; old != nil {
		delete(t.byEntry, ref)
		t.inOrder.Delete(old)
	}
	if e != nil {
		t.add(t.deadlineFor(ref, e, witnessed))
	}
	if first, _ := t.inOrder.Min(); first != before {
		t.review()
	}
}

// deadlinesOf is for a machine that is about to replace the present one. It keeps
// the deadlines that still apply, and takes mu for a few at a time.
func (t *entryTimers) deadlinesOf(m *machine.Machine) deadlines {
	found := newDeadlines()
	for entries := range slices.Chunk(slices.Collect(m.Expiring()), expiriesAtOnce) {
		t.mu.Lock()
		for _, e := range entries {
			ref := entryRef{e.Map, e.Key}
			d := t.byEntry[ref]
			if d == nil || d.since != e.Expiry.Since {
				d = t.deadlineFor(ref, e.Expiry, false)
			}
			found.add(d)
		}
		t.mu.Unlock()
	}
	return found
}

// timeRestored times the entries of a backup, a few at a time, unless they have been written since.
func (t *entryTimers) timeRestored() {
	expiring := t.machine.Expiring()
	t.goroutines.Go(func() {
		for entries := range slices.Chunk(slices.Collect(expiring), expiriesAtOnce) {
			t.update(func() {
				for _, e := range entries {
					if now, _ := t.machine.Get(e.Map, e.Key); now.Expiry == e.Expiry {
						t.change(entryRef{e.Map, e.Key}, e.Expiry, false)
					}
				}
			})
		}
	})
}

// left is nil for an entry that has no time to live.
func (t *entryTimers) left(ref entryRef) *wire.Duration {
	d := t.byEntry[ref]
	if d == nil {
		return nil
	}
	return new(wire.Duration(max(d.at-time.Since(epoch), 0).Round(time.Millisecond)))
}

// review expires what is due, or sets the timer for it.
func (t *entryTimers) review() {
	if t.busy {
		return
	}
	stop(t.timer)
	first, found := t.inOrder.Min()
	if !found || t.refusal != nil || !t.machine.TimesEntries(t.run) {
		return
	}
	if left := first.at - time.Since(epoch); left > 0 {
		t.reviewAfter(left)
	} else {
		t.expireDue()
	}
}

func (t *entryTimers) reviewAfter(pause time.Duration) {
	if t.timer == nil {
		t.timer = time.AfterFunc(pause, func() { t.update(t.review) })
	} else {
		t.timer.Reset(pause)
	}
}

// expireDue leaves each deadline in place until the machine says that it is gone.
func (t *entryTimers) expireDue() {
	var last *call
	n, now := 0, time.Since(epoch)
	t.inOrder.Ascend(func(d *deadline) bool {
		if d.at > now || n == expiriesAtOnce {
			return false
		}
		c := &call{Command: machine.Command{Op: machine.OpExpireEntry, Name: d.Map, Key: d.Key, Version: d.since}}
		t.later(func() { t.propose(c) })
		last, n = c, n+1
		return true
	})
	t.busy = true
	last.done = func(result machine.Result) {
		if t.busy = false; result.Err == nil || wire.AsError(result.Err).Code == wire.NotFound {
			t.review()
		} else if !t.closed {
			t.reviewAfter(expiryRetry)
		}
	}
}
