// Package machine is the shared state: sessions, transactions, record locks,
// the unique index and maps. It is deterministic. It has no clock, no I/O and
// no randomness, and nothing that Apply returns depends on the order of a Go
// map, so replicas that apply the same commands agree on everything.
package machine

import (
	"container/list"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// The limits. Replicas must agree on them, as on every other rule here.
const (
	MaxKey      = wire.MaxKey
	MaxValue    = 1 << 20
	MaxLocks    = 1_000_000 // held or waited for
	MaxClaims   = 1_000_000
	MaxSessions = 100_000
	MaxParked   = 100_000 // in-doubt and heuristic transactions
	MaxExpired  = 1000    // expired transactions remembered; the oldest gives way
	maxTables   = 1024    // tables counted for one session
)

// Machine is not safe for concurrent use.
type Machine struct {
	version  int
	runs     map[RunID]*run
	gone     []RunID         // the ended ones among runs, oldest first
	members  map[string]*run // the latest to have joined under each name
	keepers  map[string]*run // by group, while it has orphans
	sessions map[string]*session
	opened   uint64 // sessions ever opened, which orders them

	txs       map[string]*tx      // all that are known
	unsettled map[string]*tx      // those of txs that are not active
	expired   []*tx               // oldest first
	unaware   map[string]*session // by their expiredTx
	parkedBy  map[string]txSet    // the in-doubt and heuristic ones, by session id

	holds   holdTable
	queues  map[string]*queue
	queued  keyIndex  // the keys of queues
	waiters list.List // by arrival
	arrived uint64    // the last arrival given
	token   uint64    // the last one given
	awaited int       // places in queues
	lost    int       // keys in the sessions' lost sets

	byKey, byRecord map[name]*claim

	entries      entryTree
	versionFloor uint64   // the highest version that was ever deleted
	staged       *staging // nil unless a backup is being restored

	// Scratch of one Apply.
	events  []Event
	dirty   []*queue // whose first waiter may have become grantable
	stirred []string // prefixes whose overlapping queues have yet to join dirty
}

// A name is a key or a record within one index.
type name struct{ space, key string }

// New returns an empty machine.
func New() *Machine {
	return &Machine{
		version:   roster.FirstVersion,
		parkedBy:  map[string]txSet{},
		runs:      map[RunID]*run{},
		members:   map[string]*run{},
		keepers:   map[string]*run{},
		sessions:  map[string]*session{},
		txs:       map[string]*tx{},
		unsettled: map[string]*tx{},
		unaware:   map[string]*session{},
		holds:     holdTable{sole: newHoldSet(), index: newKeyIndex(), shared: map[string]map[*session]*hold{}, byToken: map[share]*hold{}},
		queues:    map[string]*queue{},
		queued:    newKeyIndex(),
		byKey:     map[name]*claim{},
		byRecord:  map[name]*claim{},
		entries:   newEntryTree(),
	}
}

// Apply runs c if it is the next command of its run, and ignores it otherwise.
// The events are valid until the next call.
func (m *Machine) Apply(c *Command) (Result, []Event) {
	clear(m.events)
	m.events = m.events[:0]
	var result Result
	if c.Number == 0 {
		result = m.applyToLease(c)
	} else if r := m.advance(c); r != nil {
		result = m.dispatch(r, c)
	} else {
		result.Ignored = true
	}
	m.wake()
	return result, m.events
}

func (m *Machine) dispatch(r *run, c *Command) Result {
	if err := m.Understands(c); err != nil {
		return Result{Err: err}
	}
	switch c.Op {
	case OpVoid:
		return failure(wire.Unavailable, "%s", c.Reason)
	case OpStartRun: // advance has done it
	case OpEndRun:
		m.endRun(m.runs[c.Target], roster.Failed, c.Reason)
	case OpJoin:
		return m.join(r, c)
	case OpSetStatus:
		m.setStatus(r, roster.Status(c.Name))
	case OpDescribe:
		r.detail = c.Value
		m.memberChanged(r)
	case OpRemoveMember:
		return m.removeMember(c.Name)
	case OpBeginRestore:
		return Result{Err: m.beginRestore(r, c)}
	case OpStageRestore:
		return Result{Err: m.stageRestore(c)}
	case OpRestore:
		return Result{Err: m.finishRestore(c)}
	case OpDropRestore:
		m.dropStaged(r.id)
	case OpYield:
		return m.yield(r, c.Ref)
	case OpGoLive:
		return m.goLive(r)
	case OpStepDown:
		m.stepDown(r)
	case OpRaiseVersion:
		m.raiseVersion(int(c.Ref))
	case OpLeave:
		m.endRun(r, roster.Left, "its member left the cluster")
	case OpOpenSession:
		return m.openSession(r, c)
	case OpEndSessions:
		m.endSessions(r, c)
	case OpPrepare, OpCommit, OpRollback, OpHeuristic, OpForget:
		return m.moveTx(c)
	case OpExpireTx:
		m.expireTx(c)
	case OpForceRelease:
		return m.forceRelease(c.Key)
	case OpClaim, OpUnclaim:
		return Result{Err: m.changeIndex(c)}
	case OpPut, OpPatch, OpDelete, OpExpireEntry:
		return m.write(c)
	case OpInvalidate:
		m.tellAll(Event{Kind: Invalidated, Name: c.Name, Keys: c.Keys, Member: r.member})
	default:
		return m.dispatchSession(r, c)
	}
	return Result{}
}

func (m *Machine) dispatchSession(r *run, c *Command) Result {
	s := r.sessions[c.Session]
	if s == nil {
		return Result{Err: NoSession(c.Session)}
	}
	switch c.Op {
	case OpCloseSession:
		m.closeSession(s)
	case OpBegin:
		return m.begin(s, c)
	case OpAcquire:
		return m.acquire(s, c)
	case OpRelease:
		return m.release(s, c)
	case OpCancel:
		m.cancel(s, c)
	case OpTakeBack:
		m.takeBack(s, c)
	case OpExpireLock:
		m.expireLock(s, c)
	default:
		return failure(wire.Invalid, "unknown command %d", c.Op)
	}
	return Result{}
}

func failure(code wire.Code, format string, args ...any) Result {
	return Result{Err: wire.Errorf(code, format, args...)}
}
