package machine

import (
	"cmp"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// TxState is the state of a transaction, as the API spells it.
type TxState string

// The states.
const (
	Active    TxState = "active"
	InDoubt   TxState = "in-doubt"
	Heuristic TxState = "heuristic"
	Expired   TxState = "expired"
	ended     TxState = "ended"
)

// parked reports whether the state is durable, and holds locks without a session.
func (s TxState) parked() bool { return s == InDoubt || s == Heuristic }

// TxInfo describes a transaction.
type TxInfo struct {
	ID      string  `json:"id"`
	State   TxState `json:"state"`
	Member  string  `json:"member"`
	Session string  `json:"session"`
	Name    string  `json:"name,omitempty"` // the session's
	Began   int64   `json:"began"`          // Unix milliseconds

	OnePhase wire.OnePhase `json:"one_phase,omitzero"` // only while it is in doubt
}

type tx struct {
	TxInfo
	number uint64   // of its OpBegin
	holder *session // its session while active, its stand-in while parked, else nil
	doomed string   // why it cannot commit
	claims map[*claim]struct{}
}

type txSet map[*tx]struct{}

func (t *tx) lockLost() error {
	return wire.Errorf(wire.LockLost, "transaction %q can only be rolled back: %s", t.ID, t.doomed)
}

func (m *Machine) begin(s *session, c *Command) Result {
	switch {
	case m.txs[c.Tx] != nil:
		return failure(wire.Duplicate, "transaction %q already exists and is %s", c.Tx, m.txs[c.Tx].State)
	case s.tx != nil:
		return failure(wire.Conflict, "%s already has the active transaction %q", s, s.tx.ID)
	case s.wait != nil:
		return stillWaiting(s)
	}
	m.acknowledgeExpiry(s.expiredTx)
	m.acknowledgeExpiry(c.Tx) // from now on the id means this one
	s.tx = &tx{TxInfo: TxInfo{ID: c.Tx, State: Active, Member: s.member, Session: s.id, Name: s.name, Began: c.Time}, number: c.Number, holder: s}
	m.txs[c.Tx] = s.tx
	s.enlistPrefixes()
	return Result{}
}

// findTx returns the transaction that c names, if c's run may act on it.
func (m *Machine) findTx(c *Command) (*tx, error) {
	t := m.txs[c.Tx]
	if t == nil {
		return nil, wire.Errorf(wire.NotFound, "there is no transaction %q: it has ended or never began", c.Tx)
	}
	if t.State == Active && t.holder.run.id != c.Run {
		return nil, wire.Errorf(wire.Conflict, "transaction %q is active on %s, and only that member can act on it", t.ID, t.Member)
	}
	return t, nil
}

// nextState is the state that c leaves t in, and the error that c gets.
func (m *Machine) nextState(t *tx, c *Command) (TxState, error) {
	resolve := c.Flags.Has(Resolve)
	switch {
	case t.contradicts(c):
		return t.State, wire.Errorf(wire.Conflict, `transaction %q is %s, and its "one_phase" is not the one given`, t.ID, t.State)
	case t.State == Active && (resolve || c.Op == OpForget):
		return Active, wire.Errorf(wire.Conflict, "transaction %q is active: its session commits it or rolls it back", t.ID)
	case t.State == Heuristic && !resolve && c.Op != OpForget && c.Op != OpHeuristic:
		return Heuristic, wire.Errorf(wire.Conflict, "transaction %q is heuristic: forget it, or settle it with `tx resolve`", t.ID)
	case t.doomed != "" && c.Op == OpPrepare:
		return t.State, t.lockLost()
	case t.doomed != "" && c.Op == OpCommit:
		// Its owner may take the failure as the end, so it must not stay active.
		return Expired, t.lockLost()
	case c.Op != OpPrepare && c.Op != OpHeuristic:
		return ended, nil
	case !t.State.parked() && len(m.unsettled)-len(m.expired) >= MaxParked:
		return t.State, wire.Errorf(wire.TooLarge, "the limit of %d in-doubt and heuristic transactions is reached", MaxParked)
	case c.Op == OpPrepare:
		return InDoubt, nil
	}
	return Heuristic, nil
}

// contradicts keeps a mark from being given to a record that is already in doubt,
// which may stand for a prepared transaction, and from settling any but its own.
func (t *tx) contradicts(c *Command) bool {
	if c.Op == OpPrepare {
		return t.State == InDoubt && c.OnePhase != t.OnePhase
	}
	return c.OnePhase != wire.OnePhase{} && c.OnePhase != t.OnePhase
}

func (m *Machine) moveTx(c *Command) Result {
	// A failed prepare leaves the rollback to come, and a resolve is not the owner's.
	if c.Op != OpPrepare && !c.Flags.Has(Resolve) {
		m.acknowledgeExpiry(c.Tx)
	}
	t, err := m.findTx(c)
	if err != nil {
		return Result{Err: err}
	}
	next, err := m.nextState(t, c)
	switch next {
	case t.State:
	case ended:
		m.endTx(t, Finished)
	case Expired:
		m.expire(t)
	default:
		t.OnePhase = c.OnePhase
		m.park(t, next)
	}
	return Result{Err: err}
}

// deactivate parts an active transaction from its session.
func (m *Machine) deactivate(t *tx, outcome Outcome) {
	s := t.holder
	if s.wait != nil {
		m.failWait(s, wire.Errorf(wire.Conflict, "transaction %q stopped being active while its session waited", t.ID))
	}
	s.tx = nil
	m.tell(s.run, Event{Kind: TxLeft, Name: t.ID, Outcome: outcome})
}

func (m *Machine) endTx(t *tx, outcome Outcome) {
	delete(m.txs, t.ID)
	m.dropClaims(t)
	switch t.State {
	case Active:
		m.deactivate(t, outcome)
		m.unscope(t.holder)
		return
	case Expired:
		m.unlistExpired(t)
	default:
		m.handBack(t)
	}
	delete(m.unsettled, t.ID)
	m.tellAll(Event{Kind: TxSettled, Name: t.ID})
}

// unscope lets the locks of a transaction fall back to what its session keeps.
func (m *Machine) unscope(s *session) {
	for h := range s.scoped.all {
		h.setFlags(0)
		m.lower(h, h.after)
	}
}

func (m *Machine) park(t *tx, state TxState) {
	switch s := t.holder; t.State {
	case Active:
		m.deactivate(t, Parked)
		t.holder = m.newStandIn(t)
		for h := range s.scoped.all {
			m.holds.move(h, t.holder)
		}
	case Expired:
		m.unlistExpired(t)
		t.holder = m.newStandIn(t)
	}
	t.doomed = ""
	m.unsettle(t, state)
}

func (m *Machine) newStandIn(t *tx) *session {
	if m.parkedBy[t.Session] == nil {
		m.parkedBy[t.Session] = txSet{}
	}
	m.parkedBy[t.Session][t] = struct{}{}
	if s := m.sessions[t.Session]; s != nil {
		s.parked++
	}
	return &session{sessionRecord: sessionRecord{id: t.Session, name: t.Name}, member: t.Member, tx: t}
}

// handBack frees the locks of a parked transaction, but for those that its
// session, if it still lives, is to keep.
func (m *Machine) handBack(t *tx) {
	if delete(m.parkedBy[t.Session], t); len(m.parkedBy[t.Session]) == 0 {
		delete(m.parkedBy, t.Session)
	}
	s := m.sessions[t.Session]
	if s != nil {
		s.parked--
	}
	var interrupted *waiter
	for h := range t.holder.scoped.all {
		if s == nil || h.after == None || m.holds.find(h.key, s) != nil {
			m.lower(h, None)
			continue
		}
		// With a new hold its wait may be an upgrade, or a deadlock: it starts afresh.
		if s.wait != nil {
			interrupted = s.wait
			m.withdraw(s.wait)
		}
		h.setFlags(0)
		m.holds.move(h, s)
		m.lower(h, h.after)
		h.enlist()
		m.forgetLoss(s, h.key)
	}
	if interrupted != nil {
		if result := m.submit(s, interrupted.request, true); !result.Waiting {
			m.answer(interrupted, result)
		}
	}
}

func (m *Machine) expireTx(c *Command) {
	if t, err := m.findTx(c); err == nil && t.State == Active && t.number == c.Ref {
		if m.version >= 2 {
			t.doomed = cmp.Or(t.doomed, c.Reason)
		}
		t.doomed = cmp.Or(t.doomed, "its timeout passed")
		t.holder.expiredTx, m.unaware[t.ID] = t.ID, t.holder
		m.expire(t)
	}
}

// acknowledgeExpiry lets the session whose transaction id has expired acquire again.
func (m *Machine) acknowledgeExpiry(id string) {
	if s := m.unaware[id]; s != nil {
		s.expiredTx = ""
		delete(m.unaware, id)
	}
}

// expire frees all that the doomed transaction t has, and remembers it.
func (m *Machine) expire(t *tx) {
	s := t.holder
	if s.wait != nil {
		m.failWait(s, t.lockLost())
	}
	var lost []*hold
	for h := range s.scoped.all {
		if h.after < h.mode {
			lost = append(lost, h)
		}
		if h.after == None && !h.is(released) {
			m.recordLoss(s, h.key)
		}
	}
	m.tellLost(s, lost, "transaction "+t.ID+" expired: "+t.doomed)
	m.deactivate(t, Parked)
	m.unscope(s)
	m.dropClaims(t)
	t.holder = nil
	if len(m.expired) >= MaxExpired {
		m.endTx(m.expired[0], Lost)
	}
	m.expired = append(m.expired, t)
	m.unsettle(t, Expired)
}

func (m *Machine) unlistExpired(t *tx) {
	m.expired = slices.DeleteFunc(m.expired, func(other *tx) bool { return other == t })
}

func (m *Machine) unsettle(t *tx, state TxState) {
	t.State = state
	m.unsettled[t.ID] = t
	m.tellAll(Event{Kind: TxUnsettled, Tx: new(t.TxInfo), Reason: t.doomed})
}
