package machine

import (
	"io"
	"slices"
	"strconv"
	"testing"
	"time"
)

// A stopwatch is a lock that records for how long it was held at most.
type stopwatch struct {
	since   time.Time
	longest time.Duration
}

func (s *stopwatch) Lock()   { s.since = time.Now() }
func (s *stopwatch) Unlock() { s.longest = max(s.longest, time.Since(s.since)) }

// BenchmarkReaders measures how long each reader holds the lock of a machine that
// is at one of its limits.
func BenchmarkReaders(b *testing.B) {
	keys := numbered("customer/", MaxLocks)
	for name, fill := range map[string]func(driver){
		"locks": func(d driver) { d.lock(0, keys...) },
		"waits": func(d driver) {
			d.lock(0, keys[0])
			d.lock(1, keys[:MaxLocks-1]...)
		},
		"claims": func(d driver) {
			d.do(Command{Op: OpBegin, Session: "0", Tx: "t"})
			for _, key := range keys {
				d.do(Command{Op: OpClaim, Tx: "t", Name: "i", Key: key, Record: key})
			}
		},
		"sessions": func(d driver) {
			for i, own := range slices.Collect(slices.Chunk(keys, MaxLocks/MaxSessions)) {
				id := strconv.Itoa(i)
				d.do(Command{Op: OpOpenSession, Session: id, Flags: Counted})
				d.do(Command{Op: OpBegin, Session: id, Tx: id})
				d.do(Command{Op: OpAcquire, Session: id, Keys: own, Mode: Exclusive, Table: "customer"})
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			d := started(2)
			fill(d)
			var snapshot, listing, contended, flat stopwatch
			for b.Loop() {
				snapshot.Lock()
				view := d.View(&snapshot)
				snapshot.Unlock()
				_, _ = view.WriteTo(io.Discard)
				view.Close()

				listing.Lock()
				locks := d.LockView(&listing)
				listing.Unlock()
				locks.List("", "", 0)

				d.Contended(&contended, 50)
				for _, read := range []func(){func() { d.Sessions() }, func() { d.Transactions() }, func() { d.TableStats() }, func() { d.Losses(1, "") }} {
					flat.Lock()
					read()
					flat.Unlock()
				}
			}
			for unit, s := range map[string]*stopwatch{"snapshot": &snapshot, "listing": &listing, "contended": &contended, "others": &flat} {
				b.ReportMetric(s.longest.Seconds()*1000, unit+"-ms")
			}
		})
	}
}
