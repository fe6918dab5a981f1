package machine

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// TestMain fixes the seed. -rapid.seed and -rapid.checks on the command line explore further.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// A world feeds the same commands to a machine and to a twin, which gets them
// through the encoding, with duplicates and gaps, and is restored now and then.
type world struct {
	m, twin  *Machine
	runs     [2]RunID // the latest of each member
	sessions []string
	history  []*Command
	takeBack []*Command
	waits    map[[2]uint64]*Command // by run and number
	token    uint64
	versions map[string]uint64
	txs      map[string]TxRecord // what a log that follows Plan has stored
	entries  map[string]Entry
	floor    uint64
	group    string // of both members, if any
	prefixes bool   // it locks those too, from version 2 on
}

var (
	anyKey  = rapid.SampledFrom([]string{"a", "b", "c", "d"})
	anyKeys = rapid.OneOf(rapid.SliceOfN(anyKey, 1, 1), rapid.SliceOfN(anyKey, 1, 1), rapid.SliceOfNDistinct(anyKey, 2, 3, rapid.ID))
	anyOp   = rapid.SampledFrom([]Op{
		OpAcquire, OpAcquire, OpAcquire, OpAcquire, OpRelease, OpAcquire, OpBegin, OpRelease, OpPrepare, OpAcquire, OpCommit,
		OpBegin, OpTakeBack, OpCancel, OpClaim, OpAcquire, OpRollback, OpExpireLock, OpForceRelease, OpExpireTx, OpClaim, OpAcquire,
		OpUnclaim, OpHeuristic, OpForget, OpPut, OpPatch, OpDelete, OpCloseSession, OpEndSessions, OpInvalidate, OpVoid, OpAcquire,
		OpExpireEntry,
	})
)

func (w *world) draw(t *rapid.T) *Command {
	slot := rapid.IntRange(0, len(w.sessions)-1).Draw(t, "slot")
	if c := w.drawMembership(t, slot%2); c != nil {
		return c
	}
	c := &Command{Run: w.runs[slot%2], Session: w.sessions[slot]}
	s := w.m.sessions[c.Session]
	if s == nil {
		// A member that joins again opens its sessions under their old ids.
		if c.Session == "" || w.m.version == 1 && len(w.m.parkedBy[c.Session]) > 0 || rapid.Bool().Draw(t, "new id") {
			w.sessions[slot] = fmt.Sprint("s", len(w.history))
		}
		c.Op, c.Session, c.Flags = OpOpenSession, w.sessions[slot], Counted|Durable
		return c
	}
	c.Run = cmp.Or(s.run.id, c.Run) // it may have been adopted
	c.Op, c.Key, c.Keys = anyOp.Draw(t, "op"), anyKey.Draw(t, "key"), anyKeys.Draw(t, "keys")
	if w.prefixes && w.m.version >= 2 && c.Op != OpClaim && c.Op != OpUnclaim && !slices.Contains([]Op{OpPut, OpPatch, OpDelete}, c.Op) {
		c.Keys = anyOverlapping.Draw(t, "overlapping")
		c.Key = c.Keys[0]
	}
	c.Tx = rapid.SampledFrom(append(slices.Sorted(maps.Keys(w.m.txs)), "none")).Draw(t, "tx")
	switch c.Op {
	case OpAcquire:
		c.Mode, c.Table = Mode(rapid.IntRange(1, 2).Draw(t, "mode")), "table"
		c.Flags = rapid.SampledFrom([]Flags{Wait, Wait, Wait, 0}).Draw(t, "wait")
		c.Pool = rapid.SampledFrom([]string{"", "pool"}).Draw(t, "pool")
	case OpRelease:
		c.Mode = Mode(rapid.IntRange(0, 1).Draw(t, "keep"))
	case OpBegin:
		c.Tx = fmt.Sprint("t", len(w.history))
	case OpExpireTx:
		if found := w.m.txs[c.Tx]; found != nil {
			c.Ref = found.number
		}
	case OpExpireLock:
		if h := w.m.ownHold(c.Key, s); h != nil {
			c.Token = h.token
		}
	case OpTakeBack:
		if n := len(w.takeBack); n > 0 {
			c = new(*w.takeBack[n-rapid.IntRange(1, n).Draw(t, "grant")])
		}
	case OpEndSessions:
		c.Keys, c.Token = []string{c.Session}, w.m.token
		c.Flags = rapid.SampledFrom([]Flags{0, Final, All}).Draw(t, "ending")
	case OpClaim, OpUnclaim:
		c.Record = c.Keys[0]
	case OpPut, OpPatch:
		c.Value = fmt.Sprintf(`{%q:%d}`, c.Keys[0], slot)
		c.TTL, c.Time = rapid.Uint64Range(0, 1).Draw(t, "ttl"), int64(len(w.history))
	case OpExpireEntry:
		c.Version = w.versions[c.Key] - rapid.Uint64Range(0, 1).Draw(t, "age")
	case OpPrepare, OpCommit:
		c.OnePhase = rapid.SampledFrom([]wire.OnePhase{{}, {}, {}, {Postgres: "1", XID: "3"}}).Draw(t, "mark")
	}
	return c
}

// drawMembership starts a member's next run if it needs one, and now and then
// has the run join, renew or end.
func (w *world) drawMembership(t *rapid.T, member int) *Command {
	name, r := fmt.Sprint("member", member), w.m.runs[w.runs[member]]
	if r == nil || r.ended() {
		w.runs[member] = RunID(1 + len(w.history))
		return &Command{Run: w.runs[member], Op: OpStartRun, Name: name, Ref: 1000}
	}
	join := &Command{Run: r.id, Op: OpJoin, Value: fmt.Sprintf(`{"name":%q,"group":%q,"max_version":%d}`, name, w.group, roster.LatestVersion)}
	if w.group != "" && r.joined == "" {
		return join
	}
	if w.prefixes && w.m.version < 2 && len(w.history) > 20 {
		return &Command{Run: r.id, Op: OpRaiseVersion, Ref: 2}
	}
	switch rapid.IntRange(0, 63).Draw(t, "membership") {
	case 0, 38, 39:
		return &Command{Run: r.id, Op: OpGoLive}
	case 1, 2, 3:
		return &Command{Run: r.id, Op: OpRaiseVersion, Ref: roster.LatestVersion}
	case 36, 37:
		return &Command{Run: r.id, Op: OpStepDown}
	case 40, 41, 42:
		return join
	case 43, 44, 45:
		return &Command{Run: r.id, Op: OpRenew, Ref: r.renewal + 1}
	case 46:
		return &Command{Run: w.runs[1-member], Op: OpExpireLease, Target: r.id, Ref: r.renewal}
	case 47:
		return &Command{Run: r.id, Op: OpLeave}
	}
	return nil
}

func (w *world) apply(t *rapid.T, c *Command) {
	if c.Op != OpRenew && c.Op != OpExpireLease {
		c.Number = w.m.Progress(c.Run).Applied + 1
	}
	w.history = append(w.history, c)
	w.store(w.m.Plan(c))
	before, mustWait := w.m.token, mustWait(w.m, c)
	result, events := w.m.Apply(c)
	if mustWait && result.Token != 0 {
		t.Fatalf("%+v jumped a queue", *c)
	}
	if err := errors.Join(checkPrefixes(w.m), checkHolds(w.m), checkWaits(w.m), checkIndex(w.m), checkRuns(w.m), checkParked(w.m), checkGroups(w.m), checkAdoptions(w.m, events, before)); err != nil {
		t.Fatalf("after %+v: %v", *c, err)
	}
	decoded, err := DecodeCommand(c.Encode())
	if err != nil {
		t.Fatal(err)
	}
	twinResult, twinEvents := w.twin.Apply(decoded)
	if !reflect.DeepEqual(result, twinResult) || len(events)+len(twinEvents) > 0 && !reflect.DeepEqual(events, twinEvents) {
		t.Fatalf("replicas differ on %+v:\n%+v %+v\n%+v %+v", *c, result, events, twinResult, twinEvents)
	}
	w.observe(t, c, result)
	for _, e := range events {
		if id := [2]uint64{uint64(e.Run), e.Ref}; e.Kind == WaitEnded {
			if w.waits[id] == nil {
				t.Fatalf("an answer to nobody: %+v", e)
			}
			w.observe(t, w.waits[id], e.Result)
			delete(w.waits, id)
		}
	}
}

func (w *world) observe(t *rapid.T, c *Command, r Result) {
	switch {
	case r.Waiting:
		w.waits[[2]uint64{uint64(c.Run), c.Number}] = c
	case r.Granted:
		if r.Token <= w.token {
			t.Fatalf("token %d came after %d", r.Token, w.token)
		}
		w.token = r.Token
		w.takeBack = append(w.takeBack, &Command{Run: c.Run, Op: OpTakeBack, Session: c.Session, Keys: c.Keys, Token: r.Token, Priors: r.Priors})
	case r.Version != 0:
		if r.Version <= w.versions[c.Key] {
			t.Fatalf("version %d came after %d", r.Version, w.versions[c.Key])
		}
		w.versions[c.Key] = r.Version
	case r.Err != nil && wire.AsError(r.Err).Code == wire.Deadlock && c == w.history[len(w.history)-1]:
		w.confirmDeadlock(t, c)
	}
	if c.Op == OpAcquire && r.Token != 0 {
		for _, key := range c.Keys {
			if h := w.m.holds.find(key, w.m.sessions[c.Session]); h == nil || h.mode < c.Mode || h.token != r.Token {
				t.Fatalf("%q was granted but is held as %+v", key, h)
			}
		}
	}
}

// confirmDeadlock queues a refused request on a copy, to see that the cycle is real.
func (w *world) confirmDeadlock(t *rapid.T, c *Command) {
	m := restored(t, w.m)
	s := m.sessions[c.Session]
	m.enqueue(s, request{keys: c.Keys, mode: c.Mode})
	for e := m.waiters.Front(); e != nil; e = e.Next() {
		e.Value.(*waiter).passes = true // no order of arrival may be its cause
	}
	if !inCycle(m, s) {
		t.Fatalf("%+v was refused, but closes no cycle", *c)
	}
}

func restored(t rapid.TB, m *Machine) *Machine {
	twin, err := Restore(m.Snapshot())
	if err != nil {
		t.Fatal(err)
	}
	return twin
}

func (w *world) store(change *Change) {
	switch {
	case change == nil:
	case change.Tx != nil && change.Delete:
		delete(w.txs, change.Tx.ID)
	case change.Tx != nil:
		w.txs[change.Tx.ID] = *change.Tx
	case change.Delete:
		delete(w.entries, change.Entry.Key)
		w.floor = max(w.floor, change.Entry.Version)
	default:
		w.entries[change.Entry.Key] = *change.Entry
	}
}

// disturb does to the twin what must make no difference.
func (w *world) disturb(t *rapid.T) {
	stray := *rapid.SampledFrom(w.history).Draw(t, "stray")
	switch rapid.IntRange(0, 5).Draw(t, "disturbance") {
	case 0:
		if !bytes.Equal(w.m.Snapshot(), w.twin.Snapshot()) {
			t.Fatal("the snapshots differ")
		}
		w.twin = restored(t, w.twin)
	case 1:
		stray.Number = w.m.Progress(stray.Run).Applied + 2
	}
	if result, events := w.twin.Apply(&stray); !result.Ignored || len(events) > 0 {
		t.Fatalf("%+v was applied out of turn", stray)
	}
}

func TestProperties(t *testing.T) { checkProperties(t, false) }

func TestPropertiesWithPrefixes(t *testing.T) { checkProperties(t, true) }

func checkProperties(t *testing.T, prefixes bool) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := &world{
			m: New(), twin: New(), sessions: make([]string, 6), waits: map[[2]uint64]*Command{},
			versions: map[string]uint64{}, txs: map[string]TxRecord{}, entries: map[string]Entry{},
			group: rapid.SampledFrom([]string{"", "g"}).Draw(t, "group"), prefixes: prefixes,
		}
		for range 150 {
			view, before := w.m.View(nil), w.m.Snapshot()
			if w.apply(t, w.draw(t)); !bytes.Equal(written(view), before) {
				t.Fatal("the command changed an earlier view")
			}
			view.Close()
			if err := checkListing(w.m); err != nil {
				t.Fatal(err)
			}
			w.disturb(t)
		}
		if !bytes.Equal(w.m.Snapshot(), w.twin.Snapshot()) {
			t.Fatal("the last snapshots differ")
		}
		const last = 1000
		w.apply(t, &Command{Run: last, Op: OpStartRun})
		for _, id := range w.runs {
			w.apply(t, &Command{Run: last, Op: OpEndRun, Target: id})
		}
		w.disturb(t)
		if len(w.waits) > 0 || len(w.m.sessions) > 0 {
			t.Fatalf("%d waits and %d sessions outlived their runs", len(w.waits), len(w.m.sessions))
		}
		if w.group != "" {
			return // a log that follows Plan has no groups
		}
		recovered, err := Recover(Stored{slices.Collect(maps.Values(w.txs)), slices.Collect(maps.Values(w.entries)), w.floor, 0})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := durableState(recovered), durableState(w.m); got != want {
			t.Fatalf("the planned changes recover\n%s\nnot\n%s", got, want)
		}
	})
}

func durableState(m *Machine) string {
	text := fmt.Sprintf("%x %d %v %d %d\n", encode(2, m.entries.code), m.entries.size, m.entries.counts, m.entries.expiring, m.versionFloor)
	txs := m.Unsettled()
	SortTxs(txs)
	for _, t := range txs {
		if t.State != Expired {
			text += fmt.Sprintln(t, m.txs[t.ID].sortedClaims())
		}
	}
	locks := m.LockView(nil).List("", "", 0)
	for i := range locks.Len() {
		text += fmt.Sprintln(locks.Lock(i))
	}
	return text
}
