package machine

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
)

// anyCommand suits the state of m often enough to succeed, and reuses all names.
func anyCommand(random *rand.Rand, m *Machine) *Command {
	pick := func(prefix string, n int) string { return fmt.Sprint(prefix, random.IntN(n)) }
	ops := []Op{
		OpAcquire, OpAcquire, OpAcquire, OpAcquire, OpRelease, OpRelease, OpBegin, OpBegin, OpBegin, OpPrepare, OpPrepare, OpCommit,
		OpRollback, OpHeuristic, OpForget, OpExpireTx, OpClaim, OpUnclaim, OpPut, OpPut, OpPatch, OpDelete, OpCancel, OpTakeBack,
		OpExpireLock, OpForceRelease, OpCloseSession, OpEndSessions, OpExpireEntry,
	}
	c := &Command{
		Run: 1, Number: m.Progress(1).Applied + 1, Op: ops[random.IntN(len(ops))], Mode: Mode(1 + random.IntN(2)), Flags: Wait,
		Session: pick("s", 4), Tx: pick("t", 4), Key: pick("k", 4), Record: pick("r", 2), Pool: "pool", Value: `{"` + pick("f", 3) + `":1}`,
	}
	c.Keys = []string{c.Key}
	if t := m.txs[c.Tx]; t != nil && c.Op == OpExpireTx {
		c.Ref = t.number
	} else if c.Op == OpPut || c.Op == OpPatch {
		c.Ref = 570 // a limit on the maps that four entries reach
		c.TTL = random.Uint64N(3) / 2
	} else if e, _ := m.Get("", c.Key); e.Expiry != nil && c.Op == OpExpireEntry {
		c.Version = e.Expiry.Since
	} else if c.Op == OpPrepare && random.IntN(2) == 0 {
		c.OnePhase.XID = "3"
	}
	for _, h := range m.holds.sorted(c.Key) {
		c.Token = h.token
	}
	switch {
	case m.sessions[c.Session] == nil:
		c.Op = OpOpenSession
	case c.Op == OpEndSessions:
		c.Keys = []string{c.Session}
	case c.Op == OpRelease:
		c.Mode--
	case random.IntN(3) == 0:
		c.Lock = c.Key
	case c.Op == OpPut && random.IntN(2) == 0:
		for _, key := range []string{c.Key, pick("k", 4)} {
			for _, h := range m.holds.sorted(key) {
				c.Priors = append(c.Priors, Prior{Key: key, Token: h.token})
			}
		}
	case random.IntN(3) == 0:
		c.Flags, c.Version = Versioned, m.versionFloor+uint64(random.IntN(3))
	}
	return c
}

func TestPlansMadeAheadAreThoseMadeOneByOne(t *testing.T) {
	random, ahead := rand.New(rand.NewPCG(1, 1)), 0
	for range 50 {
		serial, _ := Recover(Stored{})
		batched, _ := Recover(Stored{})
		for _, m := range []*Machine{serial, batched} {
			m.Apply(&Command{Run: 1, Number: 1, Op: OpStartRun})
		}
		planner := batched.NewPlanner()
		var batch []*Command
		var results []Result
		for range 2000 {
			c := anyCommand(random, serial)
			if !planner.CanPlan(c) || random.IntN(20) == 0 {
				for i, c := range batch {
					if got, _ := batched.Apply(c); !reflect.DeepEqual(got, results[i]) {
						t.Fatalf("%+v gave %+v, want %+v", *c, got, results[i])
					}
				}
				planner, batch, results = batched.NewPlanner(), nil, nil
			}
			planned, got := planner.Plan(c)
			if want := serial.Plan(c); !reflect.DeepEqual(got, want) || want != nil && !serial.MayStore(c) || planned.Op == OpPatch {
				t.Fatalf("%+v after %d others: planned %+v, want %+v", *c, len(batch), got, want)
			}
			if got != nil && len(batch) > 0 {
				ahead++
			}
			result, _ := serial.Apply(c)
			batch, results = append(batch, planned), append(results, result)
		}
	}
	if ahead < 4000 {
		t.Fatalf("only %d changes were planned ahead", ahead)
	}
}
