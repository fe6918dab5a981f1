package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// A tally counts by name.
type tally map[string]int

func (t tally) total() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprintf("%s ×%d", name, t[name]))
	}
	return strings.Join(parts, ", ")
}

// A topic names one of a score's tallies.
type topic string

const (
	faultsSuffered topic = "faults"
	workDone       topic = "work"
	exits          topic = "supervisors' exits"
	lostLeases     topic = "lost leases"
	checks         topic = "checks"

	comparisons = "comparisons of the copies" // among the checks
)

// A score sums up all clusters on one log.
type score struct {
	mu             sync.Mutex
	tallies        map[topic]tally
	slowestHealing time.Duration
}

func newScore() *score {
	return &score{tallies: map[topic]tally{faultsSuffered: {}, workDone: {}, exits: {}, lostLeases: {}, checks: {}}}
}

func (s *score) add(t topic, name string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tallies[t][name] += n
}

func (s *score) of(t topic) tally {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.tallies[t])
}

func (s *score) healed(after time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slowestHealing = max(s.slowestHealing, after)
}

func (s *score) report(say func(string, ...any)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range []topic{faultsSuffered, workDone, exits, lostLeases} {
		say("%s, %d in all: %s", t, s.tallies[t].total(), s.tallies[t])
	}
	say("%s; the slowest healing took %s", s.tallies[checks], s.slowestHealing.Round(time.Millisecond))
}
