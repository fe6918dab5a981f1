package main

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"time"
)

// upgrade is dealt once to each member of a cluster that begins on the release.
var upgrade = faultKind{name: "upgrade", hurts: victim, inflict: func(_ context.Context, f fault) error {
	f.victim.upgrade()
	return nil
}}

func (m *member) upgrade() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.old.Swap(false) {
		m.cluster.account.runsRelease(m.name, time.Now())
		m.cluster.score.add(checks, "upgrades", 1)
		_ = m.process.Signal(syscall.SIGTERM) // fails only if it has exited
	}
}

func (c *cluster) oldMembers() []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !m.old.Load() })
}

// leftBehind tells whether an old member was refused, after it had been away
// for as long as the others must wait for it.
func (m *member) leftBehind(log string) bool {
	const leasesAfterLeave = 3
	refused := strings.Contains(log, "speaks peer protocol") || strings.Contains(log, "another member is newer")
	return refused && m.old.Load() && m.cluster.account.faultedFor(m.name, time.Now()) > leasesAfterLeave*m.cluster.lease
}
