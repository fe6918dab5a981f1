package logtest

import (
	"fmt"
	"strings"
)

// Options of Session.Lock and Session.Unlock.
const (
	Share     = `,"mode":"share"`
	NoWait    = `,"wait":0`
	KeepShare = `,"keep":"share"`
)

// Session is an open session.
type Session struct {
	*Member
	ID string
}

// Session opens one. Each option is a comma and a field.
func (m *Member) Session(name string, options ...string) Session {
	m.t.Helper()
	return Session{m, m.Send("session/open", `"name":%q%s`, name, strings.Join(options, "")).OK().Session}
}

// Op sends an operation of the session.
func (s Session) Op(op string, options ...string) *Call {
	return s.Send(op, `"session":%q%s`, s.ID, strings.Join(options, ""))
}

// keyField names one key, several that spaces part, or a prefix as in "t/*".
func keyField(keys string) string {
	if prefix, ok := strings.CutSuffix(keys, "*"); ok {
		return `,"prefix":` + toJSON(prefix)
	}
	if strings.Contains(keys, " ") {
		return `,"keys":` + toJSON(strings.Fields(keys))
	}
	return `,"key":` + toJSON(keys)
}

// Lock acquires keys, which spaces part.
func (s Session) Lock(keys string, options ...string) *Call {
	return s.Op("lock/acquire", append(options, keyField(keys))...)
}

// Queue is Lock, and returns once the session waits.
func (s Session) Queue(keys string, options ...string) *Call {
	s.t.Helper()
	call := s.Lock(keys, options...)
	s.Send("lock/list", "").OK() // is answered after the acquire is applied
	select {
	case <-call.done:
		s.t.Fatalf("%s did not wait: %v", call.request, call.err)
	default:
	}
	return call
}

// Unlock releases keys.
func (s Session) Unlock(keys string, options ...string) *Call {
	return s.Op("lock/release", append(options, keyField(keys))...)
}

// Begin begins a transaction.
func (s Session) Begin(id string, options ...string) {
	s.t.Helper()
	Equal(s.t, s.Op("tx/begin", append(options, fmt.Sprintf(`,"id":%q`, id))...).OK().Tx, id)
}

// Tx sends an operation such as "commit".
func (m *Member) Tx(verb, id string) *Call { return m.Send("tx/"+verb, `"tx":%q`, id) }

// Claim claims a key of one index.
func (m *Member) Claim(tx, key string, record int) *Call {
	return m.Send("index/claim", `"tx":%q,"index":"i","key":%q,"record":%d`, tx, key, record)
}

// Map sends an operation such as "put" for key "k" of one map.
func (m *Member) Map(verb string, options ...string) *Call {
	return m.Send("map/"+verb, `"map":"m","key":"k"%s`, strings.Join(options, ""))
}

// Shows waits until key is as in "ann:share bob:share < cat:exclusive", with the waiters after "<".
func (m *Member) Shows(key, want string) {
	m.t.Helper()
	var last string
	defer func() {
		if last != want {
			m.t.Logf("%s is %q", key, last)
		}
	}()
	m.Until(fmt.Sprintf("%s to be %q", key, want), func() bool {
		status := m.Send("lock/status", "%s", keyField(key)[1:]).OK()
		var words []string
		for i, p := range append(status.Holders, status.Waiters...) {
			if i == len(status.Holders) {
				words = append(words, "<")
			}
			words = append(words, p.Name+":"+p.Mode)
		}
		last = strings.Join(words, " ")
		return last == want
	})
}

// Lists waits until the unsettled transactions are as in "t1:in-doubt t2:expired".
func (m *Member) Lists(want ...string) {
	m.t.Helper()
	m.Until(fmt.Sprint("unsettled ", want), func() bool {
		txs, _ := m.Unsettled()
		var got string
		for _, t := range txs {
			got += t.ID + ":" + t.State + " "
		}
		return len(txs) == len(want) && containsAll(got, want)
	})
}

// Table returns a meta table as JSON.
func (m *Member) Table(name string) string {
	m.t.Helper()
	rows, err := m.Meta(name, true)
	if err != nil {
		m.t.Fatal(err)
	}
	return toJSON(rows)
}
