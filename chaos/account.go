package main

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// databaseName stands for the database in an account, where it is the one voter.
const databaseName = "database"

// A reason says why a member may have lost its lease.
type reason string

const (
	needless       reason = "needless"
	wasFaulted     reason = "it was faulted"
	noMajority     reason = "no healthy majority"
	ranRelease     reason = "it or its leader ran the release"
	machineStalled reason = "the machine stalled"
)

// A span with a zero end still lasts.
type span struct{ from, to time.Time }

// overlap is for a window that has ended.
func (s span) overlap(window span) time.Duration {
	if s.from.After(window.from) {
		window.from = s.from
	}
	if !s.to.IsZero() && s.to.Before(window.to) {
		window.to = s.to
	}
	return max(window.to.Sub(window.from), 0)
}

// A voteView is the votes in one member's view.
type voteView struct {
	at     time.Time
	voters []string
	leader string
}

// An account knows who was healthy when. A member is faulted from the start of a
// fault until the whole cluster is seen to be well, so no recovery time is guessed.
type account struct {
	lease time.Duration

	mu        sync.Mutex
	faulted   map[string][]span
	onRelease map[string]span
	voteViews map[string][]voteView // by who saw them; changes only
}

func newAccount(lease time.Duration) *account {
	return &account{lease: lease, faulted: map[string][]span{}, onRelease: map[string]span{}, voteViews: map[string][]voteView{}}
}

func (a *account) noteFault(at time.Time, names ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, name := range names {
		if spans := a.faulted[name]; len(spans) == 0 || !spans[len(spans)-1].to.IsZero() {
			a.faulted[name] = append(spans, span{from: at})
		}
	}
}

// lapsed is told afterwards, of the time from the loss of a lease until all were well.
func (a *account) lapsed(name string, away span) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faulted[name] = slices.Insert(a.faulted[name], 0, away) // one that still lasts stays last
}

func (a *account) allWell(at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, spans := range a.faulted {
		if last := &spans[len(spans)-1]; last.to.IsZero() {
			last.to = at
		}
	}
}

// faultedFor is zero for a member that is healthy.
func (a *account) faultedFor(name string, at time.Time) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if spans := a.faulted[name]; len(spans) > 0 && spans[len(spans)-1].to.IsZero() {
		return at.Sub(spans[len(spans)-1].from)
	}
	return 0
}

// runsRelease takes a zero time until the member is upgraded.
func (a *account) runsRelease(name string, until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.onRelease[name] = span{to: until}
}

// saw tells whether the member's view has changed.
func (a *account) saw(name string, s voteView) (changed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	seen := a.voteViews[name]
	if n := len(seen); n > 0 && seen[n-1].leader == s.leader && slices.Equal(seen[n-1].voters, s.voters) {
		return false
	}
	a.voteViews[name] = append(seen, s)
	return true
}

// window is the time in which a lease that was lost at a moment went unrenewed.
func (a *account) window(at time.Time) span { return span{at.Add(-a.lease), at} }

// A situation is what held in a window.
type situation struct {
	faulted, onRelease []string
	votes              []voteView // of the healthy, since the others' may be stale
	stalled            time.Duration
}

func (a *account) during(window span, stalled time.Duration) situation {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := situation{stalled: stalled}
	inWindow := func(s span) bool { return s.overlap(window) > 0 }
	for _, name := range slices.Sorted(maps.Keys(a.faulted)) {
		if slices.ContainsFunc(a.faulted[name], inWindow) {
			s.faulted = append(s.faulted, name)
		}
	}
	for name, old := range a.onRelease {
		if inWindow(old) {
			s.onRelease = append(s.onRelease, name)
		}
	}
	for name, seen := range a.voteViews {
		for i, votes := range seen {
			held := span{from: votes.at}
			if i+1 < len(seen) {
				held.to = seen[i+1].at
			}
			if inWindow(held) && !slices.Contains(s.faulted, name) {
				s.votes = append(s.votes, votes)
			}
		}
	}
	return s
}

// hasMajority tells whether each set of voters that there was had a healthy majority.
func (s situation) hasMajority() bool {
	return len(s.votes) > 0 && !slices.ContainsFunc(s.votes, func(v voteView) bool {
		healthy := slices.DeleteFunc(slices.Clone(v.voters), func(name string) bool { return slices.Contains(s.faulted, name) })
		return len(healthy) <= len(v.voters)/2
	})
}

func (s situation) ledByOneOf(names []string) bool {
	return slices.ContainsFunc(s.votes, func(v voteView) bool { return slices.Contains(names, v.leader) })
}

// reason judges a member's loss of its lease. Renewals may pause for 65% of a
// lease. An election alone is no reason, but it uses up most of that.
func (s situation) reason(name string, lease time.Duration) reason {
	bearable := lease / 4
	if s.ledByOneOf(s.faulted) {
		bearable = lease / 10
	}
	switch {
	case slices.Contains(s.faulted, name):
		return wasFaulted
	case !s.hasMajority():
		return noMajority
	case slices.Contains(s.onRelease, name) || s.ledByOneOf(s.onRelease):
		return ranRelease
	case s.stalled > bearable:
		return machineStalled
	}
	return needless
}
