package logtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// Terms are those of a server whose lease outlasts any stall of a busy machine.
func Terms(name string) roster.Terms {
	return roster.Terms{Profile: roster.Profile{Name: name, Weight: 10}, Lease: time.Minute}
}

// Knock starts a member that asks to join. In place of the functions of terms,
// it says "lease renewed", "lease lapsed, rejoining: true" or "lease refused".
func Knock(t testing.TB, log store.Log, terms roster.Terms) *Member {
	t.Helper()
	m := &Member{t: t, record: new(record)}
	terms.Renewed = func(time.Time) { fmt.Fprintln(m.record, "lease renewed") }
	terms.Lapsed = func(rejoining bool) { fmt.Fprintln(m.record, "lease lapsed, rejoining:", rejoining) }
	terms.Refused = func(err error) { fmt.Fprintln(m.record, "lease", err) }
	if err := m.open(terms.Profile.Name, log, &terms, nil); err != nil {
		t.Fatal(err)
	}
	return m
}

// Join is Knock, and returns once the member has joined.
func Join(t testing.TB, log store.Log, terms roster.Terms) *Member {
	t.Helper()
	m := Knock(t, log, terms)
	m.Says("lease renewed")
	return m
}

// StateOf is the state of another member as this one sees it, or empty.
func (m *Member) StateOf(name string) roster.State {
	members, _ := m.Members()
	for _, member := range members {
		if member.Name == name {
			return member.State
		}
	}
	return ""
}
