package machine

import (
	"cmp"
	"fmt"
	"math"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A request is what an OpAcquire asks for.
type request struct {
	number uint64
	keys   []string
	mode   Mode
	label  label
}

func (m *Machine) acquire(s *session, c *Command) Result {
	if err := s.mayAcquire(); err != nil {
		return Result{Err: err}
	}
	return m.submit(s, request{c.Number, c.Keys, c.Mode, label{c.Pool, c.Table}}, c.Flags.Has(Wait))
}

func (s *session) mayAcquire() error {
	switch {
	case s.wait != nil:
		return stillWaiting(s).Err
	case s.tx != nil && s.tx.doomed != "":
		return s.tx.lockLost()
	case s.expiredTx != "":
		return wire.Errorf(wire.LockLost, "transaction %q has expired: roll it back before %s acquires again", s.expiredTx, s)
	}
	return nil
}

func stillWaiting(s *session) Result {
	return failure(wire.Conflict, "%s is waiting for lock %s, and a session does one thing at a time", s, Quote(s.wait.keys[0]))
}

// submit grants, refuses or queues a request.
func (m *Machine) submit(s *session, r request, wait bool) Result {
	blocked, needed, held := -1, 0, false
	for i, key := range r.keys {
		h := m.holds.find(key, s)
		if h != nil && h.mode >= r.mode {
			continue
		}
		if h == nil {
			needed++
		}
		held = held || m.holds.excludes(key, s, r.mode) || m.heldInTheWay(key, s, r.mode, "") != ""
		// An upgrade does not line up behind those who wait for its share.
		if blocked < 0 && (held || h == nil && m.queues[key] != nil || m.waitingInTheWay(key, r.mode, math.MaxUint64, "") != nil) {
			blocked = i
		}
	}
	switch {
	case needed > 0 && m.holds.len+m.awaited+needed > MaxLocks:
		return failure(wire.TooLarge, "cannot lock %s: the limit of %d locks is reached", Quote(r.keys[0]), MaxLocks)
	case blocked < 0:
		return m.grant(s, r)
	case wait:
		return m.await(s, r)
	case !held && m.entangled(r.keys[blocked]) && m.wouldPass(s, r):
		return m.grant(s, r)
	}
	return failure(wire.Locked, "%s", m.obstacle(r.keys[blocked], s, r.mode))
}

// obstacle says why s cannot have key now.
func (m *Machine) obstacle(key string, s *session, mode Mode) string {
	if m.holds.excludes(key, s, mode) {
		return fmt.Sprintf("lock %s is %s", Quote(key), m.holders(key))
	}
	if other := m.heldInTheWay(key, s, mode, ""); other != "" {
		return fmt.Sprintf("lock %s overlaps %s, which is %s", Quote(key), Quote(other), m.holders(other))
	}
	if q := m.queues[key]; q != nil && q.first().session != s {
		return fmt.Sprintf("lock %s goes first to %s, which waits for it", Quote(key), q.first().session)
	}
	arrival := uint64(math.MaxUint64)
	if s.wait != nil {
		arrival = s.wait.arrival
	}
	ahead := m.waitingInTheWay(key, mode, arrival, "")
	return fmt.Sprintf("lock %s goes first to %s, which waits for %s", Quote(key), ahead.session, Quote(ahead.queue.key))
}

func (m *Machine) holders(key string) string {
	if h := m.holds.sole.get(key); h != nil {
		return fmt.Sprintf("held by %s on %s", h.session, h.session.member)
	}
	return fmt.Sprintf("shared by %d sessions", m.holds.sharers(key))
}

// grant gives s all of r, which nothing excludes, under one token.
func (m *Machine) grant(s *session, r request) Result {
	result := Result{Token: m.standingToken(s, r)}
	if result.Token == 0 {
		m.token++
		result.Token, result.Granted = m.token, true
	}
	for _, key := range r.keys {
		h := m.holds.find(key, s)
		if h == nil {
			h = &hold{key: key, session: s}
			m.holds.add(h)
			m.forgetLoss(s, key)
		} else if result.Granted {
			result.Priors = append(result.Priors, h.prior())
		}
		m.stamp(h, r, result.Token)
		m.setMode(h, r.mode)
	}
	s.count(r.label.table, len(r.keys), 0)
	return result
}

// standingToken is the token under which s already has all of r, or zero.
func (m *Machine) standingToken(s *session, r request) (token uint64) {
	for _, key := range r.keys {
		h := m.holds.find(key, s)
		if h == nil || h.mode < r.mode || token != 0 && h.token != token {
			return 0
		}
		token = h.token
	}
	return token
}

// stamp gives h its token and label.
func (m *Machine) stamp(h *hold, r request, token uint64) {
	h.preserve()
	was, renumbered := h.labelled(), h.token != token
	h.setLabel(label{cmp.Or(was.pool, r.label.pool), cmp.Or(r.label.table, was.table)})
	h.flags &^= fresh
	if renumbered {
		// Nobody else had a token for this key while it was held exclusively.
		if h.mode == Exclusive {
			h.span = uint32(min(uint64(h.span)+token-h.token, math.MaxUint32))
		}
		m.holds.setToken(h, token)
		h.flags |= fresh
	}
	if renumbered || was.pool == "" {
		m.startPoolTime(h)
	}
}

func (m *Machine) startPoolTime(h *hold) {
	if pool := h.labelled().pool; pool != "" {
		m.tell(h.session.run, Event{Kind: PoolLocked, Session: h.session.id, Keys: []string{h.key}, Token: h.token, Name: pool})
	}
}

// setMode makes h what its session has asked for, as far as its transaction allows.
func (m *Machine) setMode(h *hold, mode Mode) {
	h.preserve()
	if h.is(scoped) {
		h.mode, h.after = max(h.mode, mode), min(h.after, mode)
		h.flags &^= released
		return
	}
	if h.session.tx != nil {
		h.after = min(h.mode, mode)
		h.setFlags(h.flags | scoped)
	}
	m.lower(h, mode)
	h.mode = mode
}

// lower weakens h to mode, if it is stronger. At None it is gone.
func (m *Machine) lower(h *hold, mode Mode) {
	if mode >= h.mode {
		return
	}
	h.preserve()
	h.mode, h.span = mode, 0
	if mode == None {
		m.holds.remove(h)
	}
	if q := m.queues[h.key]; q != nil {
		m.dirty = append(m.dirty, q)
	}
	m.stir(h.key)
}

// Prior is a hold as it was before a grant changed it.
type Prior struct {
	Key   string `json:"key"`
	Mode  Mode   `json:"mode"`
	Token uint64 `json:"token"`
	Span  uint32 `json:"span,omitempty"`
	Pool  string `json:"pool,omitempty"`
	Table string `json:"table,omitempty"`
	after Mode
	flags holdFlags
}

func (p *Prior) code(x *codec) {
	x.text(&p.Key, &p.Pool, &p.Table)
	number(x, &p.Mode, &p.after)
	number(x, &p.Token)
	number(x, &p.Span)
	number(x, &p.flags)
	x.require(p.Mode != None && max(p.Mode, p.after) <= Exclusive, "unknown lock mode")
}

func (h *hold) prior() Prior {
	l := h.labelled()
	return Prior{h.key, h.mode, h.token, h.span, l.pool, l.table, h.after, h.flags}
}

// takeBack undoes a grant that nobody heard of. A hold that the session has
// used since is one that it knows of, and stays.
func (m *Machine) takeBack(s *session, c *Command) {
	priors := make(map[string]Prior, len(c.Priors))
	for _, p := range c.Priors {
		priors[p.Key] = p
	}
	for _, key := range c.Keys {
		h := m.holds.find(key, s)
		if h == nil || h.token != c.Token || !h.is(fresh) || s.wait.wants(key) {
			continue
		}
		p := priors[key]
		// A downgrade stands: others may have been granted shares since.
		if m.lower(h, p.Mode); p.Mode == None {
			continue
		}
		m.holds.setToken(h, p.Token)
		h.after, h.span = min(p.after, h.mode), 0
		if h.mode == Exclusive {
			h.span = p.Span
		}
		h.setLabel(label{p.Pool, p.Table})
		h.setFlags(p.flags &^ fresh)
		h.enlist()
		m.startPoolTime(h)
	}
}
