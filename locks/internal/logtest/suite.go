package logtest

import (
	"context"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// Target is a kind of log.
type Target struct {
	// New makes an empty state, and returns a function that gives a member its log
	// on it. That is called again for a member that has been closed.
	New func(t *testing.T) func(member string) store.Log
	// Shared says that several members can have the state at once.
	Shared bool
	// Leased has members join with a lease, and leave before they restart.
	Leased bool
}

func (target Target) start(t *testing.T, name string, log store.Log) *Member {
	t.Helper()
	if target.Leased {
		return Join(t, log, Terms(name))
	}
	return Start(t, name, log)
}

// A scene has three sessions. Where the log allows it, bob is on a second member.
type scene struct {
	*testing.T
	here, there   *Member
	ann, bob, cat Session
	restart       func() *Member // closes here and starts it again
}

var stories = map[string]func(scene){
	"shares coexist and exclusive excludes":        sharesAndExclusives,
	"acquiring again keeps or changes the mode":    reacquiring,
	"waiters are served in order":                  fairQueue,
	"an upgrade goes first":                        upgradeFirst,
	"two upgrades deadlock":                        twoUpgrades,
	"a deadlock names its cycle":                   namedCycle,
	"keys are all or nothing":                      batches,
	"a batch does not deadlock ordered locking":    batchAndOrderedLocking,
	"a waiter that gave up is never granted":       givingUp,
	"a grant that nobody heard of is taken back":   takingBack,
	"cancelling at any moment leaves no lock":      cancelRace,
	"a pool takes its lock back":                   poolTimeout,
	"a forced release dooms the transaction":       forcedRelease,
	"a counter under a lock loses no update":       counter,
	"a prefix conflicts with what overlaps it":     withPrefixes(prefixConflicts),
	"a prefix queues fairly":                       withPrefixes(prefixQueue),
	"a prefix covers its holder's locks":           withPrefixes(coveredLocks),
	"locks are lost with their prefix":             withPrefixes(prefixLoss),
	"a prefix is part of each transaction":         withPrefixes(prefixInTransactions),
	"covered locks keep the order of issue":        withPrefixes(pipelinedBeneathAPrefix),
	"a transaction holds its locks to its end":     transactionScope,
	"no lock is granted after an expiry":           lockAfterExpiry,
	"a transaction expires":                        expiry,
	"an in-doubt transaction outlives its session": inDoubt,
	"an in-doubt transaction hands locks back":     handingBack,
	"heuristic and in-doubt are listed apart":      heuristic,
	"every admitted thing ends once":               outcomes,
	"the unique index":                             uniqueIndex,
	"maps have versions":                           versions,
	"a map is listed in pages":                     listing,
	"an entry expires, also after a restart":       entryExpiry,
	"a period is claimed once":                     oncePer,
	"a mark stays with its own record":             onePhase,
	"an invalidation precedes the next grant":      invalidationOrder,
	"a patch merges":                               patches,
	"a token guards a write":                       guardedWrites,
	"operations apply in the order of issue":       pipelining,
	"durable state outlives a member":              restarting,
	"a session ends with its stream":               streamEnd,
	"a session ends with its ttl":                  ttlEnd,
	"a session ends with its process":              processEnd,
	"sessions end with the app":                    appEnd,
	"an invalidation reaches all but its origin":   invalidation,
}

// Run runs the conformance suite.
func Run(t *testing.T, target Target) {
	if target.Shared && target.Leased {
		runGroupStories(t, target)
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			logFor := target.New(t)
			s := scene{T: t, here: target.start(t, "here", logFor("here"))}
			if s.there = s.here; target.Shared {
				s.there = target.start(t, "there", logFor("there"))
			}
			s.ann, s.bob, s.cat = s.here.Session("ann"), s.there.Session("bob"), s.here.Session("cat")
			s.restart = func() *Member {
				s.check(s.here.EndSessions(context.Background()))
				if target.Leased {
					s.check(s.here.Leave(context.Background()))
				}
				s.check(s.here.Close())
				return target.start(t, "here", logFor("here"))
			}
			story(s)
		})
	}
}

func (s scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) rising(numbers ...uint64) {
	s.Helper()
	for i, n := range numbers {
		if n >= 1<<53 || i > 0 && n <= numbers[i-1] {
			s.Fatalf("%v do not rise below 2^53", numbers)
		}
	}
}
