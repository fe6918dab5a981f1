package store_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

func manyKeys(n int) string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = "k" + strconv.Itoa(i)
	}
	return strings.Join(keys, " ")
}

func TestPoolLocksThatFallDueTogetherExpireInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := newMemory().log()
		m := logtest.Start(t, "here", log)
		m.Session("ann").Lock(manyKeys(1200), `,"pool":"quick"`).OK()
		log.pause()
		pass(time.Second)
		logtest.Equal(t, len(log.numbered(machine.OpExpireLock)), 500)
		log.heal()
		synctest.Wait()
		logtest.Equal(t, m.Stats().Held, 0)
	})
}

func TestNoticeNamesEveryKeyOfALargeBatchOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := logtest.Join(t, newMemory().log(), terms("here"))
		m.Connect("ann").Session("ann").Lock(manyKeys(1200)).OK()
		logtest.Equal(t, m.EndSessions(context.Background()), nil)
		logtest.Equal(t, strings.Count(strings.Join(m.Said("lock_lost"), ""), `"k`)-len(m.Said("lock_lost")), 1200)
	})
}

// BenchmarkScale reports the time of a step, which ten times the size should hardly change.
func BenchmarkScale(b *testing.B) {
	// Each sets up a member, and returns a job of n steps.
	for name, scenario := range map[string]func(m *logtest.Member, log *memoryLog, n int) (job func()){
		"pool locks expire": func(m *logtest.Member, _ *memoryLog, n int) func() {
			ann, keys := m.Session("ann"), manyKeys(n)
			return func() {
				ann.Lock(keys, `,"pool":"quick"`).OK()
				m.Until("the expiries", func() bool { return m.Stats().Held == 0 })
			}
		},
		"streams close": func(m *logtest.Member, _ *memoryLog, n int) func() {
			var streams []*logtest.Member
			for i := range n {
				streams = append(streams, m.Connect("s"))
				streams[i].Session("s").Lock(strconv.Itoa(i))
			}
			return func() {
				for _, st := range streams {
					st.From.Close()
				}
				m.Map("put", `,"value":1`).OK()
			}
		},
		"subscribers hear": func(m *logtest.Member, log *memoryLog, n int) func() {
			for range n {
				m.Connect("s").Send("cache/subscribe", `"cache":"c"`).OK()
			}
			other := logtest.Join(b, log.log(), logtest.Terms("other"))
			return func() {
				other.Send("cache/invalidate", `"cache":"c"`).OK()
				m.Map("put", `,"value":1`).OK()
			}
		},
		"sessions are adopted by name": func(m *logtest.Member, _ *memoryLog, n int) func() {
			m.GoLive()
			old, successor := m.Connect("old"), m.Connect("successor")
			for i := range n {
				old.Session(strconv.Itoa(i), `,"durable":true`)
			}
			old.From.Close()
			return func() {
				for i := range n {
					logtest.Equal(b, len(successor.Send("session/adopt", `"name":"%d"`, i).OK().Sessions), 1)
				}
			}
		},
		"clients wait for admission": func(m *logtest.Member, log *memoryLog, n int) func() {
			return func() {
				log.pause()
				calls := patchTimes(m.Served(), n)
				log.heal()
				for _, c := range calls {
					logtest.Equal(b, c.Err(), nil)
				}
			}
		},
	} {
		for _, n := range []int{2000, 20_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for range b.N {
					b.StopTimer()
					log, terms := newMemory().log(), logtest.Terms("here")
					terms.Profile.Group = "group"
					job := scenario(logtest.Join(b, log, terms), log, n)
					b.StartTimer()
					job()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/step")
			})
		}
	}
}
