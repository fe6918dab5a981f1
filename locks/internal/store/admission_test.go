package store_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/locallog"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// largeValue is large enough for one patch of it to fill a window.
var largeValue = `,"value":{"text":"` + strings.Repeat("x", 700<<10) + `"}`

// stalled runs a story on a served member that has a large value, and whose log applies nothing.
func stalled(t *testing.T, story func(t *testing.T, m *logtest.Member, ann logtest.Session, log *memoryLog)) {
	synctest.Test(t, func(t *testing.T) {
		log := newMemory().log()
		m := logtest.Join(t, log, terms("here")).Served()
		m.Map("put", largeValue).OK()
		ann := m.Connect("ann").Session("ann")
		synctest.Wait()
		log.pause()
		story(t, m, ann, log)
	})
}

func patchTimes(m *logtest.Member, n int) (calls []*logtest.Call) {
	for i := range n {
		calls = append(calls, m.Map("patch", fmt.Sprintf(`,"value":{"n":%d}`, i)))
	}
	return calls
}

// numbered lists the commands of the kinds in the order that they were appended.
func (l *memoryLog) numbered(kinds ...machine.Op) (ops []machine.Op) {
	synctest.Wait()
	var last uint64
	l.change(func() {
		for _, entry := range l.entries {
			if c := must(machine.DecodeCommand(entry)); c.Number > last && slices.Contains(kinds, c.Op) {
				ops, last = append(ops, c.Op), c.Number
			}
		}
	})
	return ops
}

func TestALightClientPassesHeavyOnes(t *testing.T) {
	stalled(t, func(t *testing.T, m *logtest.Member, ann logtest.Session, log *memoryLog) {
		patches := append(patchTimes(m, 3), patchTimes(m.Connect("heavy"), 3)...)
		lock := ann.Lock("a")
		logtest.Equal(t, fmt.Sprintf("%d", log.numbered(machine.OpPatch, machine.OpAcquire)), fmt.Sprintf("%d", []machine.Op{machine.OpPatch, machine.OpAcquire}))
		log.heal()
		for _, c := range append(patches, lock) {
			c.OK()
		}
	})
}

func TestAClientsRequestsKeepTheirOrderBehindHeavyOnes(t *testing.T) {
	for _, apart := range []bool{true, false} {
		stalled(t, func(t *testing.T, m *logtest.Member, ann logtest.Session, log *memoryLog) {
			writer, reader := ann.Member, ann.Member
			if m.Apart = apart; !apart {
				writer, reader = m, m.Connect("other") // Do keeps the order across streams
			}
			patchTimes(writer, 3)
			patched := reader.Map("get")
			writer.Map("put", `,"value":1`)
			put := reader.Map("get")
			ann.Op("session/keepalive").OK()
			log.heal()
			logtest.Equal(t, string(patched.OK().Value[:7]), `{"n":2,`)
			logtest.Equal(t, string(put.OK().Value), "1")
		})
	}
}

func TestHeavyClientsTakeTurnsAndTheCheapestGoesFirst(t *testing.T) {
	stalled(t, func(t *testing.T, m *logtest.Member, ann logtest.Session, log *memoryLog) {
		first, second := patchTimes(m.Connect("first"), 5), patchTimes(m.Connect("second"), 1)
		put := ann.Send("map/put", `"map":"m","key":"other","value":%q`, strings.Repeat("x", 200<<10))
		log.heal()
		put.OK()
		logtest.Equal(t, second[0].OK().Version < first[2].OK().Version, true)
		logtest.Equal(t, slices.Index(log.numbered(machine.OpPatch, machine.OpPut)[1:], machine.OpPut), 1)
	})
}

func TestAPatchIsPricedForWritesThatAreNotYetApplied(t *testing.T) {
	stalled(t, func(t *testing.T, m *logtest.Member, _ logtest.Session, log *memoryLog) {
		m.Send("map/put", `"map":"m","key":"own"%s`, largeValue)
		for range 100 {
			m.Send("map/patch", `"map":"m","key":"own","value":{}`)
		}
		logtest.Equal(t, len(log.numbered(machine.OpPatch)), 1)
		for range 100 {
			m.Send("map/patch", `"map":"m","key":"another member's","value":{}`)
		}
		logtest.Equal(t, len(log.numbered(machine.OpPatch)), 1+32)
	})
}

func TestCancelsReachRequestsThatWait(t *testing.T) {
	stalled(t, func(t *testing.T, m *logtest.Member, ann logtest.Session, log *memoryLog) {
		patches := patchTimes(ann.Member, 2)
		closed, cancelled, kept := ann.Lock("a"), ann.Lock("b"), ann.Lock("c")
		closed.Cancel()
		closed.Fails(wire.Timeout, "closed")
		m.Send("lock/cancel", `"session":%q,"key":"b"`, ann.ID)
		cancelled.Fails(wire.Timeout, "cancelled")
		plain := patchTimes(m, 1)[0]
		plain.Cancel()
		plain.Fails(wire.Timeout, "closed")
		log.heal()
		kept.OK()
		logtest.Equal(t, m.Map("get").OK().Version, patches[1].OK().Version)
		logtest.Equal(t, m.Stats().Held, 1)
	})
}

func TestSessionsEndAfterTheWritesThatWait(t *testing.T) {
	for _, end := range []func(logtest.Session){
		func(ann logtest.Session) { ann.From.Close() },
		func(ann logtest.Session) { _ = ann.EndSessions(context.Background()) },
	} {
		stalled(t, func(t *testing.T, m *logtest.Member, ann logtest.Session, log *memoryLog) {
			patchTimes(ann.Member, 3)
			go end(ann)
			synctest.Wait()
			log.heal()
			logtest.Equal(t, slices.Index(log.numbered(machine.OpPatch, machine.OpEndSessions), machine.OpEndSessions), 3)
			logtest.Equal(t, m.Table("connection"), "[]")
		})
	}
}

func TestALapseFailsRequestsThatWait(t *testing.T) {
	stalled(t, func(t *testing.T, m *logtest.Member, ann logtest.Session, log *memoryLog) {
		calls := append(patchTimes(ann.Member, 3), ann.Lock("a"))
		pass(lease)
		for _, c := range calls {
			c.Fails(wire.Unavailable, "quorum")
		}
		logtest.Equal(t, len(log.numbered(machine.OpPatch, machine.OpAcquire)), 1)
	})
}

func TestAFullBacklogRefusesOnlyWhoFilledIt(t *testing.T) {
	stalled(t, func(t *testing.T, m *logtest.Member, ann logtest.Session, log *memoryLog) {
		heavy := m.Connect("heavy")
		var refused error
		for i := 0; refused == nil && i < 1<<18; i++ {
			m.Serve(heavy.From, "tx/list", nil, func(_ any, err error) { refused = err })
			if i == 0 {
				heavy.Map("delete") // for the reads to wait behind
			}
		}
		logtest.Equal(t, wire.AsError(refused).Code, wire.Unavailable)
		lock := ann.Lock("a")
		log.heal()
		lock.OK()
	})
}

func TestASingleServerFinishesWaitingWritesWhenItCloses(t *testing.T) {
	m := logtest.Start(t, "here", locallog.New(t.TempDir(), false, slog.New(slog.DiscardHandler)))
	m.Map("put", largeValue)
	patches := patchTimes(m, 3)
	logtest.Equal(t, m.Close(), nil)
	logtest.Equal(t, patches[2].OK().Version, 4)
}

func TestSlowEventsHoldUpNoRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, other, _ := leased(t, terms("listener"))
		for range 200 {
			slow := *listener
			slow.From = listener.NewStream(func(string, any) { time.Sleep(lease / 100) })
			slow.Send("cache/subscribe", `"cache":"c"`).OK()
		}
		before := len(listener.Said("lease renewed"))
		other.Send("cache/invalidate", `"cache":"c"`).OK()
		pass(3 * lease / 2)
		logtest.Equal(t, hasLapsed(listener), false)
		logtest.Equal(t, len(listener.Said("lease renewed"))-before >= 14, true)
	})
}
