package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// A session is what only its own member knows of one: what ends it, and who hears of it.
type session struct {
	id       string
	opening  *machine.Command // to open it again in a new run
	stream   *Stream
	scope    *Scope
	process  *processWatch
	end      func(machine.Outcome) // from Admit, if interactive
	ended    wait.Signal
	notified []uint64 // the tokens of losses that it was told of in advance, sorted

	txs       int  // its transactions that are under way
	closing   bool // it ends once it has none
	unawaited bool // its latest began past a drain, which would never end if it waited for all such commits

	last    uint64                  // the number of its latest command
	covered map[string]*coveredLock // by key
	covers  map[string]*cover       // by the prefix's key

	name string // if it was adopted

	ttl      time.Duration
	deadline time.Time
	timer    *time.Timer
}

// A sessionTable has this member's sessions and their transactions.
type sessionTable struct {
	*proposer
	admission *admission
	processes processWatches
	plain     *Stream // stands for all callers without a stream

	byID map[string]*session
	// unattached are the ids of those that it has adopted and no stream has, by
	// their name. All are also under the empty one.
	unattached sets[string, string]
	timedOut   recentIDs // sessions whose ttl passed
	txs        map[string]*activeTx
	txsChanged wait.Signal // those that are unsettled or committing
}

// reopen opens the sessions again in a new run.
func (t *sessionTable) reopen(run machine.RunID) {
	for _, own := range t.byID {
		t.later(func() {
			t.propose(&call{Command: *own.opening, forRun: run, done: func(r machine.Result) {
				if r.Err != nil && wire.AsError(r.Err).Code != wire.Unavailable {
					t.dropSession(own.id, machine.Lost)
				}
			}})
		})
	}
}

type openRequest struct {
	Name        string        `json:"name"`
	Tenant      string        `json:"tenant"`
	PID         int32         `json:"pid"`
	TTL         wire.Duration `json:"ttl"`
	Interactive bool          `json:"interactive"`
	Durable     bool          `json:"durable"`
}

type sessionRef struct {
	Session string `json:"session"`
}

func flagIf(on bool, flag machine.Flags) machine.Flags {
	if on {
		return flag
	}
	return 0
}

func (s *Store) openSession(from caller, r *openRequest) error {
	if err := cmp.Or(optional("name", r.Name), optional("tenant", r.Tenant)); err != nil {
		return err
	}
	own := &session{id: s.newID("s"), stream: from.stream, scope: from.scope, ttl: time.Duration(r.TTL)}
	if r.PID != 0 {
		if err := s.sessions.processes.add(own, int(r.PID)); err != nil {
			return err
		}
	}
	if r.Interactive {
		end, ok := s.admit(from.scope, "session", own.id)
		if !ok {
			s.update(func() { s.sessions.processes.unwatch(own) })
			return wire.Errorf(wire.Suspended, "this server is draining and takes no new interactive session")
		}
		own.end = end
	}
	flags := flagIf(r.Interactive, machine.Interactive) | flagIf(r.Durable, machine.Durable) |
		flagIf(s.tableOn(tableStats), machine.Counted)
	opening := machine.Command{Op: machine.OpOpenSession, Session: own.id, Name: r.Name, Tenant: r.Tenant, PID: uint64(r.PID), Flags: flags, Ref: uint64(max(own.ttl, 0))}
	if s.lease != nil && s.lease.Rejoin {
		own.opening = new(opening)
	}
	s.propose(&call{
		Command: opening,
		done: func(result machine.Result) {
			if result.Err == nil {
				s.sessions.track(own)
			} else {
				s.sessions.untrack(own, machine.Parked)
			}
			s.answer(from.reply, sessionRef{own.id}, result.Err)
		},
	})
	return nil
}

func (t *sessionTable) track(own *session) {
	t.byID[own.id] = own
	own.stream.sessions[own.id] = struct{}{}
	if own.ttl > 0 {
		own.deadline = time.Now().Add(own.ttl)
		own.timer = time.AfterFunc(own.ttl, func() { t.update(func() { t.checkTTL(own) }) })
	}
	t.endIfOrphaned(own)
}

// endIfOrphaned catches up on what happened while the session was being opened.
func (t *sessionTable) endIfOrphaned(own *session) {
	switch {
	case own.stream.closed:
		t.sendLater(t.ending(streamEnded, own.id))
	case own.process != nil && own.process.exited:
		t.sendLater(t.ending(processEnded, own.id))
	case t.timedOut.has(own.id):
		t.sendLater(t.ending(ttlPassed, own.id))
	}
}

func (t *sessionTable) untrack(own *session, outcome machine.Outcome) {
	delete(t.byID, own.id)
	delete(own.stream.sessions, own.id)
	t.unlist(own)
	t.covered.dropSession(own)
	stop(own.timer)
	t.processes.unwatch(own)
	own.ended.Fire()
	if own.txs > 0 {
		t.txsChanged.Fire() // its commits are no longer in progress
	}
	if own.end != nil {
		t.later(func() { own.end(outcome) })
	}
}

func (t *sessionTable) dropSession(id string, outcome machine.Outcome) {
	if own := t.byID[id]; own != nil {
		t.untrack(own, outcome)
	}
}

// dropSessions gives up all sessions and transactions without a word from the log.
func (t *sessionTable) dropSessions() {
	for id := range t.txs {
		t.dropTx(id, machine.Lost)
	}
	for _, own := range t.byID {
		t.untrack(own, machine.Lost)
	}
}

const (
	streamEnded  = "the session's stream ended"
	processEnded = "the session's process exited"
	ttlPassed    = "the session's ttl passed without a keepalive"
	drained      = "the drain's time for sessions ran out"
)

// ending makes the command that ends sessions. The caller holds mu.
func (t *sessionTable) ending(reason string, ids ...string) machine.Command {
	flags := flagIf(reason == streamEnded, machine.Silent) | flagIf(reason == ttlPassed, machine.Final)
	return machine.Command{Op: machine.OpEndSessions, Keys: ids, Reason: reason, Flags: flags, Token: t.machine.LastToken()}
}

// endAfterWaiting ends the sessions in a set that mu guards, behind what their streams have asked for.
func (t *sessionTable) endAfterWaiting(reason string, ids map[string]struct{}) {
	t.admission.afterWaiting(func() []*lane {
		lanes := map[*lane]struct{}{}
		for id := range ids {
			if own := t.byID[id]; own != nil {
				lanes[&own.stream.lane] = struct{}{}
			}
		}
		return slices.Collect(maps.Keys(lanes))
	}, func() {
		t.mu.Lock()
		end := t.ending(reason, slices.Sorted(maps.Keys(ids))...)
		t.mu.Unlock()
		if len(end.Keys) > 0 {
			t.send(end)
		}
	})
}

func (t *sessionTable) checkTTL(own *session) {
	if t.byID[own.id] != own {
		return
	}
	if left := time.Until(own.deadline); left > 0 {
		own.timer.Reset(left)
		return
	}
	t.timedOut.add(own.id)
	t.sendLater(t.ending(ttlPassed, own.id))
}

// keepAlive needs no command, since the timer runs on this member alone, and
// so waits for no other request.
func (s *Store) keepAlive(from caller, params []byte) (cancel func(), err error) {
	var r sessionRef
	if err := wire.Decode(params, &r); err != nil {
		return nil, err
	}
	if err := required("session", r.Session); err != nil {
		return nil, err
	}
	s.update(func() {
		own := s.sessions.byID[r.Session]
		if own == nil || s.sessions.timedOut.has(own.id) {
			s.answer(from.reply, nil, machine.NoSession(r.Session))
			return
		}
		own.deadline = time.Now().Add(own.ttl)
		s.answer(from.reply, empty{}, nil)
	})
	return nil, nil
}

func (r *sessionRef) close() (machine.Command, error) {
	return machine.Command{Op: machine.OpCloseSession, Session: r.Session}, required("session", r.Session)
}

// recentIDs is a set that remembers at least the last recentCount ids added.
type recentIDs struct{ newer, older map[string]bool }

const recentCount = 10_000

func (r *recentIDs) add(id string) {
	if r.newer == nil || len(r.newer) >= recentCount {
		r.older, r.newer = r.newer, map[string]bool{}
	}
	r.newer[id] = true
}

func (r *recentIDs) remove(id string) {
	delete(r.newer, id)
	delete(r.older, id)
}

func (r *recentIDs) has(id string) bool { return r.newer[id] || r.older[id] }
