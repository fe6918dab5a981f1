package locks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func open(t testing.TB, config locks.Config) *locks.Store {
	config.DataDir, config.Log = t.TempDir(), slog.New(slog.DiscardHandler)
	store, err := locks.Open(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// caller runs operations one after the other.
func caller(t testing.TB, store *locks.Store, from *locks.Stream) func(op string, params []byte) any {
	var last any
	done := make(chan error, 1)
	reply := func(result any, err error) { last = result; done <- err }
	return func(op string, params []byte) any {
		store.Do(from, op, params, reply)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		return last
	}
}

// sessionWith opens a session, and returns the start of a request that names it.
func sessionWith(do func(string, []byte) any) string {
	reply, _ := json.Marshal(do("session/open", nil))
	return strings.TrimSuffix(string(reply), "}")
}

func TestAParkedTransactionIsListedBeforeItsEndIsTold(t *testing.T) {
	var store *locks.Store
	ends := make(chan string, 2)
	store = open(t, locks.Config{Member: "here", Admit: func(kind, id string) (func(locks.Outcome), bool) {
		return func(outcome locks.Outcome) {
			txs, _ := store.Unsettled()
			ends <- fmt.Sprintf("%s %s %v %d", kind, id, outcome, len(txs))
		}, true
	}})
	stream := store.NewStream(func(string, any) {})
	do := caller(t, store, stream)
	session := sessionWith(do)
	do("tx/begin", []byte(session+`,"id":"t"}`))
	do("tx/prepare", []byte(`{"tx":"t"}`))
	do("tx/begin", []byte(session+`,"id":"u"}`))
	stream.Close()
	for _, want := range []string{fmt.Sprintf("transaction t %v 1", locks.Parked), fmt.Sprintf("transaction u %v 1", locks.Lost)} {
		if got := <-ends; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryOperationIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../docs/locks.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, op := range locks.Operations() {
		if !strings.Contains(string(doc), "`"+op+"`") {
			t.Errorf("docs/locks.md lacks %s", op)
		}
	}
}

// hold takes n locks, one request each.
func hold(do func(string, []byte) any, n int) {
	session := sessionWith(do)
	for i := range n {
		do("lock/acquire", fmt.Appendf(nil, `%s,"key":"customer/%09d"}`, session, i))
	}
}

func BenchmarkAcquireAndRelease(b *testing.B) {
	for _, held := range []int{0, 100_000, 999_999} {
		b.Run(fmt.Sprint(held, " held"), func(b *testing.B) {
			do := caller(b, open(b, locks.Config{}), nil)
			hold(do, held)
			session := sessionWith(do)
			var params []byte
			b.ReportAllocs()
			for i := int64(0); b.Loop(); i++ {
				params = append(strconv.AppendInt(append(append(params[:0], session...), `,"key":"`...), i, 10), `"}`...)
				do("lock/acquire", params)
				do("lock/release", params)
			}
		})
	}
}

// BenchmarkMillionLocks times the end of their session. Run it alone: the peak is the process's.
func BenchmarkMillionLocks(b *testing.B) {
	store := open(b, locks.Config{})
	do := caller(b, store, nil)
	var heap runtime.MemStats
	for b.Loop() {
		b.StopTimer()
		hold(do, 1_000_000)
		for range 1_000_000 { // garbage, so that the heap reaches its next collection
			do("lock/status", []byte(`{"key":"free"}`))
		}
		runtime.GC()
		runtime.ReadMemStats(&heap)
		b.StartTimer()
		if err := store.EndSessions(context.Background()); err != nil {
			b.Fatal(err)
		}
	}
	status, _ := os.ReadFile("/proc/self/status")
	peak, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	b.ReportMetric(float64(heap.HeapAlloc)/1e6, "live-B/lock")
	b.ReportMetric(peak/1024, "peak-RSS-MiB")
}

func BenchmarkMapPut(b *testing.B) {
	do := caller(b, open(b, locks.Config{}), nil)
	for b.Loop() {
		do("map/put", []byte(`{"map":"m","key":"k","value":1}`))
	}
}

func BenchmarkOpenWithoutData(b *testing.B) {
	config := locks.Config{DataDir: filepath.Join(b.TempDir(), "absent")}
	for b.Loop() {
		store, err := locks.Open(config)
		if err != nil {
			b.Fatal(err)
		}
		_ = store.Close()
	}
}
