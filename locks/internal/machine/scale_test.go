package machine

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

func (d driver) share(session int, keys ...string) Result {
	return d.do(Command{Op: OpAcquire, Session: strconv.Itoa(session), Keys: keys, Mode: Share, Flags: Wait, Pool: "p"})
}

func (d driver) unlock(session int, keys ...string) Result {
	return d.do(Command{Op: OpRelease, Session: strconv.Itoa(session), Keys: keys})
}

// prepared leaves a transaction of the session in doubt, with a share of key.
func (d driver) prepared(session int, key string) {
	id := strconv.Itoa(session)
	d.do(Command{Op: OpBegin, Session: id, Tx: id})
	d.share(session, key)
	d.do(Command{Op: OpPrepare, Tx: id})
}

func numberedKeys(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = prefix + strconv.Itoa(i)
	}
	return keys
}

func times(n int, step func(i int)) {
	for i := range n {
		step(i)
	}
}

// A scenario sets up a machine that has 2n+2 sessions, and returns a job of n steps.
type scenario func(b *testing.B, d driver, n int) (job func())

func expect(b testing.TB, ok bool) {
	if !ok {
		b.Helper()
		b.Fatal("the scenario did not go as meant")
	}
}

var scenarios = []struct {
	name string
	scenario
}{
	{"sharers queue and are woken", func(b *testing.B, d driver, n int) func() {
		d.lock(n, "k")
		return func() {
			times(n, func(i int) { d.share(i, "k") })
			d.unlock(n, "k")
			expect(b, d.awaited == 0)
		}
	}},
	{"awaited sharers queue behind a batch", func(b *testing.B, d driver, n int) func() {
		d.lock(2*n, "taken")
		d.share(2*n+1, "taken", "k")
		times(n, func(i int) { d.lock(i, strconv.Itoa(i)); d.lock(n+i, strconv.Itoa(i)) })
		return func() { times(n, func(i int) { expect(b, d.share(i, "k").Waiting) }) }
	}},
	{"batches queue and are served", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.lock(i, numberedKeys(strconv.Itoa(i)+"/", 3)...) })
		return func() {
			times(n, func(i int) { d.lock(i, "a", "b") })
			times(n, func(i int) { expect(b, d.unlock(i, "a", "b").Err == nil) })
		}
	}},
	{"awaited batches queue", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.lock(i, strconv.Itoa(i)); d.lock(n+i, strconv.Itoa(i)) })
		d.lock(2*n, "a")
		return func() { times(n, func(i int) { expect(b, d.lock(i, "a", "b").Waiting) }) }
	}},
	{"requests pass a batch", func(b *testing.B, d driver, n int) func() {
		keys := numberedKeys("k", n+1)
		d.lock(0, keys[0])
		d.lock(1, keys...)
		return func() { times(n, func(i int) { expect(b, d.lock(0, keys[i+1]).Granted) }) }
	}},
	{"a batch's keys are freed one by one", func(b *testing.B, d driver, n int) func() {
		keys := numberedKeys("k", n)
		times(n, func(i int) { d.lock(i, keys[i]) })
		d.lock(n, keys...)
		return func() {
			times(n, func(i int) { d.unlock(i, keys[i]) })
			expect(b, d.awaited == 0)
		}
	}},
	{"waiters cancel", func(b *testing.B, d driver, n int) func() {
		times(n+1, func(i int) { d.lock(i, "a", "b") })
		return func() {
			times(n, func(i int) { d.do(Command{Op: OpCancel, Session: strconv.Itoa(n - i)}) })
			expect(b, d.awaited == 0)
		}
	}},
	{"writers queue behind sharers", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.share(i, "k"); d.lock(n+i, numberedKeys(strconv.Itoa(i)+"/", 2)...) })
		return func() { times(n, func(i int) { expect(b, d.lock(n+i, "k").Waiting) }) }
	}},
	{"all sharers upgrade", func(b *testing.B, d driver, n int) func() {
		times(n+1, func(i int) { d.share(i, "k") })
		d.lock(n, "k")
		return func() {
			times(n, func(i int) { expect(b, wire.AsError(d.lock(i, "k").Err).Code == wire.Deadlock) })
		}
	}},
	{"a holder of many waits among many queues", func(b *testing.B, d driver, n int) func() {
		d.lock(n, numberedKeys("own", n)...)
		keys := numberedKeys("k", n)
		d.lock(n+1, keys...)
		times(n, func(i int) { d.lock(i, keys[i]) })
		return func() {
			times(n, func(i int) {
				expect(b, d.lock(n, keys[i]).Waiting)
				d.do(Command{Op: OpCancel, Session: strconv.Itoa(n)})
			})
		}
	}},
	{"a chain closes to a cycle", func(b *testing.B, d driver, n int) func() {
		keys := numberedKeys("k", n)
		times(n, func(i int) { d.lock(i, keys[i]) })
		return func() {
			times(n-1, func(i int) { d.lock(i+1, keys[i]) })
			expect(b, d.lock(0, keys[n-1]).Err != nil)
		}
	}},
	{"sharers write under their tokens", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.share(i, "k") })
		return func() {
			times(n, func(i int) {
				expect(b, d.do(Command{Op: OpPut, Name: "m", Key: "k", Value: "1", Lock: "k", Token: uint64(i + 1)}).Err == nil)
			})
		}
	}},
	{"in-doubt sharers release and commit", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.prepared(i, "k") })
		return func() {
			times(n, func(i int) {
				expect(b, d.Pooled(strconv.Itoa(i), "k", uint64(i+1)) && d.unlock(i, "k").Err == nil)
				d.do(Command{Op: OpCommit, Tx: strconv.Itoa(i)})
			})
		}
	}},
	{"sessions in doubt are described one by one", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.prepared(i, strconv.Itoa(i)) })
		return func() { times(n, func(i int) { expect(b, len(d.AdoptedSessions([]string{strconv.Itoa(i)})) == 1) }) }
	}},
	{"sharers are listed and released by force", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.share(i, "k") })
		return func() {
			expect(b, len(d.Lock("k").Holders) == n && d.do(Command{Op: OpForceRelease, Key: "k"}).Err == nil)
		}
	}},
	{"transactions expire", func(b *testing.B, d driver, n int) func() {
		return func() {
			times(n, func(i int) {
				id := strconv.Itoa(i)
				d.do(Command{Op: OpBegin, Session: id, Tx: id})
				d.do(Command{Op: OpExpireTx, Tx: id, Ref: d.Progress(1).Applied})
			})
			expect(b, len(d.expired) == min(n, MaxExpired))
		}
	}},
	{"sessions end in one queue", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.lock(i, "k") })
		return func() {
			d.do(Command{Op: OpEndSessions, Flags: All})
			expect(b, d.LockCount() == 0)
		}
	}},
	{"a prefix is taken among unrelated locks and prefixes", func(b *testing.B, d driver, n int) func() {
		d.lock(0, numberedKeys("k", 10*n)...)
		times(n, func(i int) { d.lock(i, PrefixKey(fmt.Sprint("p", i, "/"))); d.lock(n+i, fmt.Sprint("p", i, "/1")) })
		return func() {
			times(n, func(int) {
				expect(b, d.lock(2*n, PrefixKey("p/")).Granted && d.lock(2*n+1, "p/1").Waiting)
				expect(b, d.unlock(2*n, PrefixKey("p/")).Err == nil && d.unlock(2*n+1, "p/1").Err == nil)
			})
		}
	}},
	{"a prefix waits as the locks beneath it are freed", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.share(i, fmt.Sprint("t/a", i)); d.lock(i, fmt.Sprint("t/b", i)) })
		d.share(n, PrefixKey("t/"))
		return func() {
			times(n, func(i int) { d.unlock(i, fmt.Sprint("t/b", i)) })
			expect(b, d.awaited == 0)
		}
	}},
	{"requests pass a prefix", func(b *testing.B, d driver, n int) func() {
		d.lock(0, numberedKeys("t/a", n)...)
		d.lock(1, "t/z")
		d.lock(2, PrefixKey("t/"))
		return func() { times(n, func(i int) { expect(b, d.lock(1, fmt.Sprint("t/z", i)).Granted) }) }
	}},
	{"requests queue beneath shared prefixes, which end together", func(b *testing.B, d driver, n int) func() {
		times(n, func(i int) { d.share(i, PrefixKey("t/")) })
		return func() {
			times(n, func(i int) { expect(b, d.lock(n+i, fmt.Sprint("t/", i)).Waiting) })
			d.do(Command{Op: OpEndSessions, Keys: numberedKeys("", n)})
			expect(b, d.awaited == 0)
		}
	}},
	{"a session ends with 50 locks a step", func(b *testing.B, d driver, n int) func() {
		d.lock(0, numberedKeys("k", 50*n)...)
		return func() {
			d.do(Command{Op: OpEndSessions, Keys: []string{"0"}})
			expect(b, d.LockCount() == 0)
		}
	}},
}

// BenchmarkScale reports the processor time of a step, which ten times the size should hardly change.
func BenchmarkScale(b *testing.B) {
	for _, s := range scenarios {
		for _, n := range []int{2000, 20_000} {
			b.Run(fmt.Sprint(s.name, "/", n), func(b *testing.B) {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				var spent time.Duration
				for b.Loop() {
					job := s.scenario(b, upgraded(2*n+2), n)
					runtime.GC()
					began := threadTime(b)
					job()
					spent += threadTime(b) - began
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(spent)/float64(b.N*n), "ns/step")
			})
		}
	}
}

func threadTime(b *testing.B) time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now); err != nil {
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}
