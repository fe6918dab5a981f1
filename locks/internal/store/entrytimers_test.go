package store_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/locallog"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// expiresAfter checks that the entry lasts for exactly this much longer.
func expiresAfter(m *logtest.Member, left time.Duration) {
	pass(left - 1)
	m.Map("get").OK()
	pass(1)
	m.Map("get").Fails(wire.NotFound)
}

func TestWhatAWriteDoesToATimeToLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := alone(t)
		for second, left := range map[[2]string]time.Duration{
			{"patch", ``}:           40 * time.Second,
			{"patch", `,"ttl":90`}:  90 * time.Second,
			{"put", `,"ttl":"1ms"`}: time.Millisecond,
			{"put", `,"ttl":"1us"`}: time.Millisecond,
		} {
			m.Map("put", `,"value":1,"ttl":60`).OK()
			pass(20 * time.Second)
			logtest.Equal(t, *m.Map(second[0], `,"value":2`, second[1]).OK().TTL, left.Seconds())
			expiresAfter(m, left)
		}
		m.Map("put", `,"value":1,"ttl":60`).OK()
		m.Map("put", `,"value":2`).OK()
		pass(time.Hour)
		logtest.Equal(t, m.Map("get").OK().TTL, nil)
		for _, ttl := range []string{`0`, `-1`, `"2562047h"`} {
			m.Map("put", `,"value":1,"ttl":`, ttl).Fails(wire.Invalid, `"ttl"`)
		}
		m.Map("delete", `,"ttl":1`).Fails(wire.Invalid, `"ttl"`)
	})
}

func TestATimeToLiveRunsWhileTheServerIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		start := func() *logtest.Member {
			return logtest.Start(t, "here", locallog.New(dir, false, slog.New(slog.DiscardHandler)))
		}
		m := start()
		m.Map("put", `,"value":1,"ttl":"1h"`).OK()
		var last *logtest.Call
		for i := range 1200 {
			last = m.Send("map/put", `"map":"m","key":"%d","value":1,"ttl":"1m"`, i)
		}
		last.OK()
		logtest.Equal(t, m.Close(), nil)
		pass(20 * time.Minute)
		m = start()
		m.Send("map/get", `"map":"m","key":"0"`).Fails(wire.NotFound)
		synctest.Wait()
		logtest.Equal(t, m.Send("map/size", `"map":"m"`).OK().Size, 1)
		expiresAfter(m, 40*time.Minute+time.Millisecond)
	})
}

// A skewedLog is that of a member whose wall clock is off.
type skewedLog struct {
	*memoryLog
	skew time.Duration
}

func (l skewedLog) Append(c *machine.Command) {
	c.Time += l.skew.Milliseconds()
	l.memoryLog.Append(c)
}

func (m *memory) count(op machine.Op) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	distinct := map[string]bool{}
	for _, entry := range m.entries {
		if must(machine.DecodeCommand(entry)).Op == op {
			distinct[string(entry)] = true
		}
	}
	return len(distinct)
}

func TestTheEldestMemberAloneTimesAnEntry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := newMemory()
		writer := logtest.Join(t, skewedLog{shared.log(), -24 * time.Hour}, terms("writer")).Upgraded()
		witness := logtest.Join(t, shared.log(), terms("witness"))
		writer.Map("put", `,"value":1,"ttl":60`).OK()
		ends := time.Now().Add(time.Minute)
		newcomer := logtest.Join(t, shared.log(), terms("newcomer")) // by whose clock it is long over
		pass(time.Second)
		logtest.Equal(t, writer.Leave(context.Background()), nil)
		expiresAfter(newcomer, time.Until(ends))
		witness.Map("get").Fails(wire.NotFound)
		pass(time.Minute)
		logtest.Equal(t, shared.count(machine.OpExpireEntry), 1)
	})
}

func TestAnEntryWithNoWitnessLeftAllowsForSkew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := newMemory()
		writer := logtest.Join(t, skewedLog{shared.log(), -9 * time.Second}, terms("writer")).Upgraded()
		writer.Map("put", `,"value":1,"ttl":600`).OK()
		ends := time.Now().Add(10 * time.Minute)
		logtest.Equal(t, writer.Close(), nil)
		pass(5 * time.Minute)
		expiresAfter(logtest.Join(t, shared.log(), terms("next")), time.Until(ends)+time.Second+time.Millisecond)
	})
}

func TestASnapshotKeepsAndBringsDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eldestLog := newMemory().log()
		otherLog := eldestLog.log()
		eldest := logtest.Join(t, eldestLog, terms("eldest")).Upgraded()
		other := logtest.Join(t, skewedLog{otherLog, -time.Hour}, terms("other"))
		other.Map("put", `,"value":1,"ttl":60`).OK()
		synctest.Wait()
		eldestLog.pause()
		other.Send("map/put", `"map":"m","key":"hidden","value":1,"ttl":"61m"`).OK()
		eldestLog.resumeFrom(otherLog)
		expiresAfter(eldest, time.Minute)
		pass(11 * time.Second)
		logtest.Equal(t, other.Send("map/size", `"map":"m"`).OK().Size, 0)
	})
}

func TestAnExpiryOnItsWaySparesANewTimeToLiveButNotAPatch(t *testing.T) {
	for write, size := range map[string]int{"put": 1, "patch": 0} {
		synctest.Test(t, func(t *testing.T) {
			eldest, other, link := leased(t, terms("eldest"))
			other.Upgraded().Map("put", `,"value":1,"ttl":1`).OK()
			link.mute()
			pass(time.Second)
			other.Map(write, `,"value":2`, strings.Repeat(`,"ttl":60`, size)).OK()
			link.heal()
			logtest.Equal(t, eldest.Send("map/size", `"map":"m"`).OK().Size, size)
			logtest.Equal(t, link.count(machine.OpExpireEntry), 1)
		})
	}
}

func TestVersion1RefusesWhatItsMembersCouldNotRead(t *testing.T) {
	m, _, log, _ := pair(t)
	m.Session("ann").Begin("t")
	m.Map("put", `,"value":1,"ttl":1`).Fails(wire.Invalid, "cluster version 2")
	m.Send("once/claim", `"key":"k","period":1`).Fails(wire.Invalid, "cluster version 2")
	m.Send("tx/prepare", `"tx":"t","one_phase":{"postgres":"7","xid":"800"}`).Fails(wire.Invalid, "cluster version 2")
	m.Tx("prepare", "t").OK()
	log.change(func() {
		for _, entry := range log.entries {
			logtest.Equal(t, entry[0], 1)
		}
	})
}

func TestAPageOfLongValuesEndsEarly(t *testing.T) {
	m := alone(t)
	for i := range 3 {
		m.Send("map/put", `"map":"m","key":"%d","value":%q`, i, strings.Repeat("x", 600<<10)).OK()
	}
	page := m.Send("map/list", `"map":"m"`).OK()
	logtest.Equal(t, fmt.Sprint(page.Entries, m.Send("map/list", `"map":"m","cursor":%q`, page.Next).OK().Entries), "[{0} {1}] [{2}]")
}

func claim(m *logtest.Member) bool {
	return m.Send("once/claim", `"key":"job","period":"1h"`).OK().Claimed
}

func TestAnHourlyCronWithJitterRunsEveryHourOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, random, began := alone(t), rand.New(rand.NewPCG(1, 1)), time.Now()
		for hour := range 100 {
			pass(time.Until(began.Add(time.Duration(hour) * time.Hour)))
			for server := range 3 {
				pass(time.Duration(random.Int64N(int64(6 * time.Minute))))
				logtest.Equal(t, claim(m), server == 0)
			}
		}
	})
}

func TestCallsEveryMinuteRunOnceAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := alone(t)
		var minutes []int
		for minute := range 5 * 60 {
			if claim(m) {
				minutes = append(minutes, minute)
			}
			pass(time.Minute)
		}
		logtest.Equal(t, fmt.Sprint(minutes), "[0 54 114 174 234 294]")
	})
}

func TestAnAppThatHasExitedHearsNothingOverHTTP(t *testing.T) {
	m := alone(t)
	old, next := m.In(new(store.Scope)), m.In(new(store.Scope))
	heard := func(sender *logtest.Member, want int) {
		t.Helper()
		sender.Send("cache/invalidate", `"cache":"c"`).OK()
		logtest.Equal(t, len(m.Said("broadcast invalidate")), want)
	}
	old.Send("cache/subscribe", `"cache":"c"`).OK()
	heard(old, 0)
	next.Send("cache/subscribe", `"cache":"c"`).OK()
	heard(next, 1)
	heard(old, 2)
	logtest.Equal(t, old.EndSessions(t.Context()), nil)
	heard(next, 2)
}
