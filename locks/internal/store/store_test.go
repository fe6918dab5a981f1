package store_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/locallog"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformanceOnAReplicatedLog(t *testing.T) {
	t.Parallel()
	logtest.Run(t, logtest.Target{Shared: true, New: func(*testing.T) func(string) store.Log {
		shared := newMemory()
		return func(string) store.Log { return shared.log() }
	}})
}

func alone(t *testing.T, tablesOff ...string) *logtest.Member {
	return logtest.Start(t, "here", locallog.New(t.TempDir(), false, slog.New(slog.DiscardHandler)), tablesOff...)
}

// pair starts two members, of which the second will be made to lag.
func pair(t *testing.T) (leader, follower *logtest.Member, leaderLog, followerLog *memoryLog) {
	shared := newMemory()
	leaderLog, followerLog = shared.log(), shared.log()
	return logtest.Start(t, "leader", leaderLog), logtest.Start(t, "follower", followerLog), leaderLog, followerLog
}

func TestASnapshotKeepsSessionsThatMissedNothing(t *testing.T) {
	leader, follower, leaderLog, followerLog := pair(t)
	bob := follower.Session("bob")
	bob.Lock("a").OK()
	follower.Send("cache/subscribe", `"cache":"c"`).OK()
	_, changed := follower.Unsettled()
	followerLog.pause()
	put := follower.Map("put", `,"value":1`)
	ann := leader.Session("ann")
	ann.Begin("t")
	ann.Tx("prepare", "t").OK()

	followerLog.resumeFrom(leaderLog)
	put.Fails(wire.Unavailable, "unknown")
	<-changed
	follower.Says(`invalidate {"cache":"c","all":true}`)
	bob.Unlock("a").OK()
}

func TestASnapshotThatHidesAGrantEndsTheSessions(t *testing.T) {
	leader, follower, leaderLog, followerLog := pair(t)
	ann, bob := leader.Session("ann"), follower.Session("bob")
	ann.Lock("a").OK()
	bob.Begin("t")
	bob.Lock("b").OK()
	waiter := bob.Queue("a")
	followerLog.pause()
	ann.Unlock("a").OK()

	followerLog.resumeFrom(leaderLog)
	waiter.Fails(wire.Unavailable)
	follower.Says("lock_lost", `"key":"b"`)
	follower.Says("transaction t lost")
	ann.Lock("a b").OK()
	follower.Session("next").Lock("c").OK()
}

func TestAMemberWhoseRunHasEndedRefusesEverything(t *testing.T) {
	leader, follower, _, followerLog := pair(t)
	bob := follower.Session("bob")
	bob.Lock("a").OK()
	run := must(machine.DecodeCommand(followerLog.previous)).Run
	followerLog.log().Append(&machine.Command{Run: 1, Number: 1, Op: machine.OpStartRun})
	followerLog.log().Append(&machine.Command{Run: 1, Number: 2, Op: machine.OpEndRun, Target: run, Reason: "its lease expired"})
	follower.Says("lock_lost", "its lease expired")
	leader.Session("ann").Lock("a", logtest.NoWait).OK()
	bob.Unlock("a").Fails(wire.Unavailable)
}

func TestAStalledLogBoundsItsBacklogAndCloseAnswersIt(t *testing.T) {
	log := newMemory().log()
	m := logtest.Start(t, "here", log)
	ann, bob := m.Session("ann"), m.Session("bob", `,"interactive":true`)
	ann.Lock("a").OK()
	waiter := bob.Queue("a")
	log.pause()
	release := ann.Unlock("a")
	var refused error
	for i := 0; refused == nil && i < 1<<20; i++ {
		m.Do(nil, "tx/list", nil, func(_ any, err error) { refused = err })
	}
	logtest.Equal(t, wire.AsError(refused).Code, wire.Unavailable)
	ann.Lock("b").Fails(wire.Unavailable, "too many")
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	logtest.Equal(t, errors.Is(m.EndSessions(ctx), context.Canceled), true)

	logtest.Equal(t, m.Close(), nil)
	release.Fails(wire.Unavailable)
	waiter.Fails(wire.Unavailable)
	ann.Lock("a").Fails(wire.Unavailable)
	m.Says(bob.ID + " lost")
}

func TestAReplyMayCallDo(t *testing.T) {
	m := alone(t)
	done := make(chan error, 1)
	m.Do(nil, "session/open", nil, func(any, error) {
		m.Do(nil, "session/open", nil, func(_ any, err error) { done <- err })
	})
	logtest.Equal(t, <-done, nil)
}

func TestTimers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := alone(t)
		after := func(d time.Duration) { time.Sleep(d); synctest.Wait() }
		ann, bob, cat := m.Session("ann"), m.Session("bob", `,"ttl":2`), m.Session("cat")
		ann.Lock("plain").OK()
		ann.Lock("pooled", `,"pool":"any"`).OK()
		waiter := cat.Queue("plain")
		for _, id := range []string{"quick", "slow"} {
			ann.Begin(id)
			ann.Tx("prepare", id).OK()
		}
		ann.Tx("commit", "quick").OK()

		for range 2 {
			after(1499 * time.Millisecond)
			bob.Op("session/keepalive").OK()
		}
		logtest.Equal(t, len(m.Said("is in-doubt")), 0)
		after(2 * time.Millisecond)
		logtest.Equal(t, len(m.Said("is in-doubt")), 1)
		m.Says("is in-doubt", "id=slow age=3s owner=ann@here")

		// Enough pool locks come and go for the live one to be swept over.
		for range 200 {
			ann.Lock("brief", `,"pool":"any"`).OK()
			ann.Unlock("brief").OK()
		}
		ann.Lock("brief").OK()
		after(116 * time.Second)
		bob.Op("session/keepalive").Fails(wire.NotFound)
		logtest.Equal(t, len(m.Said("lock_lost")), 0)
		after(time.Second)
		logtest.Equal(t, len(m.Said("lock_lost", "pooled")), 1)

		after(27 * time.Minute)
		m.Shows("plain", "ann:exclusive < cat:exclusive")
		after(time.Minute)
		waiter.Fails(wire.Timeout, "30m")
		ann.Unlock("plain brief").OK()
	})
}

func TestBadRequestsChangeNothing(t *testing.T) {
	m := alone(t)
	ann := m.Session("ann")
	long := strings.Repeat("k", machine.MaxKey)
	ann.Lock(long+"k").Fails(wire.TooLarge, `"key"`)
	ann.Lock("a "+long+"k").Fails(wire.TooLarge, `"keys"`)
	ann.Lock("").Fails(wire.Invalid, `"key"`)
	ann.Lock("a", `,"keys":["b"]`).Fails(wire.Invalid, "not both")
	ann.Lock("a", `,"mode":"read"`).Fails(wire.Invalid, `"read"`)
	ann.Lock("a", `,"wait":"soon"`).Fails(wire.Invalid, `"soon"`)
	ann.Op("lock/acquire", `,"keys":[]`).Fails(wire.Invalid)
	ann.Op("lock/acquire", `,"keys":["a",null]`).Fails(wire.Invalid)
	ann.Unlock("a", `,"keep":"exclusive"`).Fails(wire.Invalid, `"keep"`)
	m.Map("put").Fails(wire.Invalid, `"value"`)
	m.Map("put", `,"value":1,"revision":1`).Fails(wire.Invalid, "revision")
	m.Map("put", `,"value":1,"token":1`).Fails(wire.Invalid, `"lock"`)
	m.Map("put", `,"value":1,"lock":"","token":1`).Fails(wire.Invalid, `"lock"`)
	m.Map("put", `,"value":1,"locks":{}`).Fails(wire.Invalid, `"locks"`)
	m.Map("put", `,"value":1,"locks":{"":1}`).Fails(wire.Invalid, `"locks"`)
	m.Map("put", `,"value":1,"locks":{"a":1},"lock":"a","token":1`).Fails(wire.Invalid, `"locks"`)
	m.Map("put", `,"value":1,"locks":{"a":1}`).Fails(wire.LockLost, `"a"`)
	m.Map("put", `,"value":"`, strings.Repeat("v", machine.MaxValue), `"`).Fails(wire.TooLarge, `"value"`)
	m.Map("put", `,"value":1`, strings.Repeat(" ", wire.MaxRequest)).Fails(wire.TooLarge, "request")
	m.Send("index/claim", `"tx":"t","index":"i","key":"k","record":{}`).Fails(wire.Invalid, `"record"`)
	m.Send("tx/resolve", `"tx":"t","outcome":"maybe"`).Fails(wire.Invalid, `"maybe"`)
	m.Send("session/open", `"pid":-1`).Fails(wire.Invalid, `"pid"`)
	m.Send("lock/steal", "").Fails(wire.NotFound, "lock/steal")
	for _, op := range store.Operations() {
		m.Send(op, `"cut`).Fails(wire.Invalid)
		if op != "session/open" && op != "session/adopt" && !strings.HasSuffix(op, "/list") {
			m.Send(op, "").Fails(wire.Invalid, "missing")
		}
	}
	logtest.Equal(t, m.Table("lock"), "[]")
	m.Map("get").Fails(wire.NotFound)
	ann.Lock(long).OK()
}

func TestMetaTables(t *testing.T) {
	m := alone(t)
	ann, bob := m.Session("ann", `,"tenant":"acme","durable":true`), m.Session("bob", `,"tenant":"acme"`)
	ann.Begin("t")
	token := ann.Lock("a b", `,"table":"orders"`).OK().Token
	bob.Queue("a", logtest.Share, `,"table":"orders"`)
	for table, parts := range map[string][]string{
		"lock": {
			fmt.Sprintf(`{"key":"b","session":%q,"name":"ann","member":"here","mode":"exclusive","token":%d,"tx":"t","table":"orders","waiting":false}`, ann.ID, token),
			`"mode":"share","token":0,"table":"orders","waiting":true`,
		},
		"connection":      {`"tenant":"acme","interactive":false,"durable":true,"tx":"t","locks":2,"waiting":false,"age":`},
		"transaction":     {`[{"id":"t","state":"active","member":"here"`},
		"user-table-stat": {`"name":"ann","member":"here","table":"orders","locks":2,"waits":0`, `"locks":0,"waits":1`},
		"tenant":          {`[{"tenant":"acme","member":"here","sessions":2}]`},
	} {
		for _, part := range parts {
			if rows := m.Table(table); !strings.Contains(rows, part) {
				t.Errorf("%s is %s, without %s", table, rows, part)
			}
		}
	}
}

func TestTablesSwitchedOff(t *testing.T) {
	m := alone(t, "lock", "user-table-stat")
	for table, cause := range map[string]string{"lock": "--lock-table=false", "user-table-stat": "--user-table-stat=false", "locks": "there are connection, lock"} {
		if _, err := m.Meta(table, true); err == nil || wire.AsError(err).Code != wire.NotFound || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v", table, err)
		}
	}
	ann := m.Session("ann")
	ann.Lock("x9 x8 x7 x6 x5 x4 x3 x2 x1 y", `,"table":"orders"`).OK()
	list := m.Send("lock/list", `"prefix":"x","limit":2`).OK().JSON
	if strings.Count(list, `"key"`) != 2 || strings.Contains(list, "orders") ||
		!strings.HasPrefix(list, `{"locks":[{"key":"x1"`) || !strings.Contains(list, `"x2"`) || !strings.HasSuffix(list, `"total":9}`) {
		t.Fatal(list)
	}
}
