package store_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

const lease = 10 * time.Second

func TestConformanceWithLeases(t *testing.T) {
	t.Parallel()
	logtest.Run(t, logtest.Target{Shared: true, Leased: true, New: func(*testing.T) func(string) store.Log {
		shared := newMemory()
		return func(string) store.Log { return shared.log() }
	}})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func terms(name string) roster.Terms {
	return roster.Terms{Profile: roster.Profile{Name: name}, Lease: lease}
}

// leased starts two members, of which the holder will lose its link.
func leased(t *testing.T, holderTerms roster.Terms) (holder, other *logtest.Member, link *memoryLog) {
	link = newMemory().log()
	holder, other = logtest.Join(t, link, holderTerms), logtest.Join(t, link.log(), terms("other"))
	synctest.Wait()
	return holder, other, link
}

func hasLapsed(m *logtest.Member) bool { return len(m.Said("lease lapsed")) > 0 }

func TestTheHolderLapsesBeforeAnyoneExpiresItsLease(t *testing.T) {
	faults := map[string]func(*memoryLog){"cut off": (*memoryLog).cut, "unheard": (*memoryLog).mute}
	for name, fault := range faults {
		for _, phase := range []time.Duration{time.Millisecond, 500 * time.Millisecond, 990 * time.Millisecond} {
			t.Run(fmt.Sprint(name, " ", phase, " after a renewal"), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					began := time.Now()
					holder, other, link := leased(t, terms("holder"))
					ann := holder.Session("ann")
					token := ann.Lock("a").OK().Token
					waiter := other.Session("bob").Queue("a")
					renewed := began.Add(3 * lease)
					pass(time.Until(renewed.Add(phase)))
					fault(link)

					pass(time.Until(renewed.Add(roster.LapseAfter(lease) - 1)))
					logtest.Equal(t, hasLapsed(holder), false)
					pass(1)
					logtest.Equal(t, len(holder.Said("lease lapsed, rejoining: false")), 1)
					logtest.Equal(t, len(holder.Said("lock_lost", `"key":"a"`)), 1)
					ann.Lock("b").Fails(wire.Unavailable, "quorum")

					pass(time.Until(renewed.Add(lease - 1)))
					logtest.Equal(t, other.StateOf("holder"), roster.Alive)
					pass(1)
					logtest.Equal(t, other.StateOf("holder"), roster.Failed)
					logtest.Equal(t, waiter.OK().Token > token, true)
					logtest.Equal(t, hasLapsed(other), false)
				})
			})
		}
	}
}

func TestALateAcknowledgementCountsFromItsSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		holder, _, link := leased(t, terms("holder"))
		link.pause()
		pass(lease / 10)
		link.mute()
		pass(lease / 2)
		link.change(func() { link.paused = false })
		pass(time.Until(began.Add(lease/10 + roster.LapseAfter(lease) - 1)))
		logtest.Equal(t, hasLapsed(holder), false)
		pass(1)
		logtest.Equal(t, hasLapsed(holder), true)
	})
}

func TestAShortOutageCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder, other, link := leased(t, terms("holder"))
		ann := holder.Session("ann")
		ann.Lock("a").OK()
		link.cut()
		pass(lease * 7 / 10)
		link.heal()
		pass(3 * lease)
		logtest.Equal(t, hasLapsed(holder) || hasLapsed(other), false)
		ann.Unlock("a").OK()
	})
}

func TestARenewalAfterExpiryIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder, other, link := leased(t, terms("holder"))
		holder.Session("ann").Lock("a").OK()
		link.cut()
		pass(2 * lease)
		logtest.Equal(t, must(machine.DecodeCommand(link.held[0])).Op, machine.OpRenew)
		renewals := len(holder.Said("lease renewed"))
		link.heal()
		pass(lease)
		logtest.Equal(t, other.StateOf("holder"), roster.Failed)
		logtest.Equal(t, len(holder.Said("lease renewed")), renewals)
		holder.Send("session/open", "").Fails(wire.Unavailable)
		other.Session("bob").Lock("a", logtest.NoWait).OK()
	})
}

func TestAMemberThatIsBehindExpiresNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		patient := terms("behind")
		patient.Lease = time.Hour
		_, other, link := leased(t, patient)
		link.pause()
		pass(3 * lease)
		logtest.Equal(t, other.StateOf("other"), roster.Alive)
		logtest.Equal(t, hasLapsed(other), false)
	})
}

func TestRejoiningKeepsIdleSessions(t *testing.T) {
	for _, outage := range []time.Duration{lease * 8 / 10, 5 * lease} {
		t.Run(outage.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rejoining := terms("holder")
				rejoining.Rejoin = true
				holder, other, link := leased(t, rejoining)
				ann := holder.Session("ann")
				link.cut()
				pass(outage)
				logtest.Equal(t, len(holder.Said("lease lapsed, rejoining: true")), 1)
				ann.Lock("a").Fails(wire.Unavailable, "quorum")
				link.heal()
				pass(lease / 10)
				logtest.Equal(t, other.StateOf("holder"), roster.Alive)
				ann.Lock("a").OK()
				pass(3 * lease)
				other.Shows("a", "ann:exclusive")
				logtest.Equal(t, len(holder.Said("lease lapsed")), 1)
			})
		})
	}
}

func TestAMemberThatHoldsSomethingDoesNotRejoin(t *testing.T) {
	for name, hold := range map[string]func(logtest.Session){
		"a lock":        func(s logtest.Session) { s.Lock("a").OK() },
		"a transaction": func(s logtest.Session) { s.Begin("t") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				rejoining := terms("holder")
				rejoining.Rejoin = true
				holder, _, link := leased(t, rejoining)
				hold(holder.Session("ann"))
				link.cut()
				holder.Says("lease lapsed, rejoining: false")
			})
		})
	}
}

func TestANewRunWaitsForTheOldOneToLeaveOrExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, other, link := leased(t, terms("holder"))
		second := logtest.Knock(t, link.log(), terms("holder"))
		pass(3 * lease)
		logtest.Equal(t, strings.Contains(second.JoinObstacle(), "it is alive"), true)
		second.Send("session/open", "").Fails(wire.Unavailable, "not joined")
		logtest.Equal(t, first.Leave(t.Context()), nil)
		synctest.Wait()
		logtest.Equal(t, second.JoinObstacle(), "")
		logtest.Equal(t, hasLapsed(first), false)

		logtest.Equal(t, second.Close(), nil)
		third := logtest.Knock(t, link.log(), terms("holder"))
		pass(lease - 1)
		logtest.Equal(t, len(third.Said("lease renewed")), 0)
		pass(1)
		logtest.Equal(t, third.JoinObstacle(), "")
		logtest.Equal(t, other.StateOf("holder"), roster.Alive)
	})
}

func TestOnlyALiveMemberHasAnotherVersionRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := newMemory()
		knock := func(name, version string) *logtest.Member {
			versioned := terms(name)
			versioned.Profile.AppVersion = version
			defer synctest.Wait()
			return logtest.Knock(t, shared.log(), versioned)
		}
		old, refused := knock("old", "1"), knock("refused", "2")
		refused.Says("lease refused", `"1"`, `"2"`)
		logtest.Equal(t, refused.Close(), nil)

		logtest.Equal(t, old.Close(), nil)
		next := knock("next", "2")
		next.Says("lease renewed")
		logtest.Equal(t, len(next.Said("lease refused")), 0)
	})
}

func TestAMemberThatKeepsServingDropsCachesAndIsFencedIfItWasAcquiring(t *testing.T) {
	for _, acquiring := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			serving := terms("holder")
			serving.Rejoin, serving.KeepsServing = true, true
			holder, _, link := leased(t, serving)
			ann := holder.Session("ann")
			holder.Send("cache/subscribe", `"cache":"prices"`).OK()
			if link.cut(); acquiring {
				ann.Lock("a").Fails(wire.Unavailable, "quorum")
			}
			holder.Says(fmt.Sprint("lease lapsed, rejoining: ", !acquiring))
			logtest.Equal(t, len(holder.Said("invalidate", `"all":true`)), 1)
			if link.heal(); !acquiring {
				pass(lease)
				logtest.Equal(t, len(holder.Said("invalidate", `"all":true`)), 2)
				ann.Lock("a").OK()
			}
		})
	}
}

func TestAMembersAppVersionChangesByTheRulesForJoining(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder, other, _ := leased(t, terms("holder"))
		holder.SetStatus(roster.Ready)
		holder.Session("ann").Lock("a").OK()
		logtest.Equal(t, wire.AsError(holder.SetAppVersion(t.Context(), "2", nil)).Code, wire.Conflict)
		logtest.Equal(t, holder.SetAppVersion(t.Context(), "2", []string{""}), nil)
		pass(3 * lease)
		members, _ := other.Members()
		logtest.Equal(t, fmt.Sprint(members[0].Name, " ", members[0].AppVersion, " ", members[0].Status), "holder 2 ready")
		other.Shows("a", "ann:exclusive")
	})
}

func TestAScopesSessionsEndAndAreAdmittedApartFromAnothers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder, other, _ := leased(t, terms("holder"))
		scope := func(admits bool) *logtest.Member {
			return holder.In(&store.Scope{Admit: func(string, string) (func(machine.Outcome), bool) { return func(machine.Outcome) {}, admits }})
		}
		old, fresh := scope(false), scope(true)
		ann, bob := old.Session("ann"), fresh.Session("bob")
		ann.Lock("a").OK()
		ann.Op("tx/begin").Fails(wire.Suspended)
		bob.Begin("t")
		bob.Lock("b").OK()
		fresh.Tx("prepare", "t").OK()
		for app, want := range map[*logtest.Member]int{old: 0, fresh: 1, holder: 1} {
			committing, _ := app.Committing()
			unsettled, _ := app.Unsettled()
			logtest.Equal(t, [2]int{len(committing), len(unsettled)}, [2]int{want, want})
		}
		logtest.Equal(t, old.EndSessions(t.Context()), nil)
		synctest.Wait()
		other.Shows("a", "")
		bob.Op("session/keepalive").OK()
	})
}
