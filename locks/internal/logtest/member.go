// Package logtest is the conformance suite that every log must pass, and the
// means to drive a store from a test.
package logtest

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// waitLimit bounds every wait. Only a failing test uses it up.
const waitLimit = 20 * time.Second

// Member is a store with a record of all that it has said.
type Member struct {
	store.Scoped
	// From is the stream that requests come from; nil is plain HTTP.
	From *store.Stream
	// Apart has requests go through Serve instead of Do.
	Apart bool
	t     testing.TB
	*record
}

type record struct {
	mu       sync.Mutex
	lines    []string
	draining bool
}

// Start opens a member on log, and closes it at the end of the test.
func Start(t testing.TB, name string, log store.Log, tablesOff ...string) *Member {
	t.Helper()
	m, err := Open(t, name, log, tablesOff...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// Open is Start for a log that may refuse to start. Pool "quick" has a short
// timeout and pool "endless" none.
func Open(t testing.TB, name string, log store.Log, tablesOff ...string) (*Member, error) {
	m := &Member{t: t, record: new(record)}
	return m, m.open(name, log, nil, tablesOff)
}

func (m *Member) open(name string, log store.Log, terms *roster.Terms, tablesOff []string) (err error) {
	m.Store, err = store.Open(store.Config{
		Member: name, Terms: terms, TablesOff: tablesOff, Admit: m.admit, Broadcast: m.listener("broadcast"),
		Pools: map[string]time.Duration{"quick": 20 * time.Millisecond, "endless": -1},
		Log:   slog.New(slog.NewTextHandler(m.record, nil)),
	}, log)
	if err == nil {
		m.t.Cleanup(func() { _ = m.Close() })
	}
	return err
}

func (r *record) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, string(line))
	return len(line), nil
}

func (r *record) listener(name string) func(string, any) {
	return func(event string, data any) { fmt.Fprintln(r, name, event, toJSON(data)) }
}

func (r *record) admit(kind, id string) (func(machine.Outcome), bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return func(outcome machine.Outcome) {
		fmt.Fprintln(r, kind, id, [...]string{"finished", "lost", "parked"}[outcome])
	}, !r.draining
}

// Drain makes Admit refuse.
func (r *record) Drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draining = true
}

// Said returns the events, log lines and outcomes so far that contain all parts.
func (r *record) Said(parts ...string) (lines []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.lines {
		if containsAll(line, parts) {
			lines = append(lines, line)
		}
	}
	return lines
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// Says waits for Said to have something.
func (m *Member) Says(parts ...string) {
	m.t.Helper()
	m.Until(fmt.Sprint(parts), func() bool { return len(m.Said(parts...)) > 0 })
}

// Until waits for a condition.
func (m *Member) Until(what string, holds func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("waited in vain for %s; the member said:\n%s", what, strings.Join(m.Said(), ""))
		}
	}
}

// Connect returns the same member as seen through a new stream, whose events start with name.
func (m *Member) Connect(name string) *Member {
	return &Member{m.Scoped, m.NewStream(m.listener(name)), m.Apart, m.t, m.record}
}

// Upgraded raises the cluster to the latest version.
func (m *Member) Upgraded() *Member {
	m.t.Helper()
	if err := m.RaiseVersion(m.t.Context(), roster.LatestVersion); err != nil {
		m.t.Fatal(err)
	}
	return m
}

// Served returns the same member as the API's server uses it.
func (m *Member) Served() *Member { return &Member{m.Scoped, m.From, true, m.t, m.record} }

// In returns the member as one of its apps sees it.
func (m *Member) In(scope *store.Scope) *Member {
	return &Member{store.Scoped{Store: m.Store, Scope: scope}, m.From, true, m.t, m.record}
}

func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Call is an operation that was sent.
type Call struct {
	Cancel  func()
	t       testing.TB
	request string
	done    chan struct{}
	result  any
	err     error
}

// Send starts an operation whose request has the given fields, as a format.
func (m *Member) Send(op, fields string, args ...any) *Call {
	params := "{" + fmt.Sprintf(fields, args...) + "}"
	c := &Call{t: m.t, request: fmt.Sprintf("%s %.200s", op, params), done: make(chan struct{})}
	do := m.Do
	if m.Apart {
		do = m.Serve
	}
	c.Cancel = do(m.From, op, []byte(params), func(result any, err error) {
		c.result, c.err = result, err
		close(c.done) // panics at a second reply
	})
	return c
}

// Err waits for the reply.
func (c *Call) Err() error {
	c.t.Helper()
	select {
	case <-c.done:
	case <-time.After(waitLimit):
		c.t.Fatalf("%s: no reply", c.request)
	}
	return c.err
}

// Reply has the fields of all replies.
type Reply struct {
	Session, Tx      string
	Token, Version   uint64
	Value            json.RawMessage
	Holders, Waiters []wire.Party
	Sessions         []machine.AdoptedSession
	Entries          []struct{ Key string }
	Next             string
	Size             int
	TTL              *float64
	Claimed          bool
	Locks            []machine.Subject
	JSON             string `json:"-"`
}

// OK waits for success.
func (c *Call) OK() Reply {
	c.t.Helper()
	if err := c.Err(); err != nil {
		c.t.Fatalf("%s: %v", c.request, err)
	}
	reply := Reply{JSON: toJSON(c.result)}
	if err := json.Unmarshal([]byte(reply.JSON), &reply); err != nil {
		c.t.Fatalf("%s: %v", c.request, err)
	}
	return reply
}

// Fails waits for an error with the code, whose message contains all parts.
func (c *Call) Fails(code wire.Code, parts ...string) {
	c.t.Helper()
	err, _ := c.Err().(*wire.Error) //nolint:errorlint // the contract is the type itself
	if err == nil || err.Code != code || !containsAll(err.Message, parts) {
		c.t.Fatalf("%s: got %#v, want %s %q", c.request, c.err, code, parts)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
