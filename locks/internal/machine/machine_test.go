package machine

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

type driver struct{ *Machine }

func started(sessions int) driver {
	d := driver{New()}
	d.do(Command{Op: OpStartRun})
	for i := range sessions {
		d.do(Command{Op: OpOpenSession, Session: strconv.Itoa(i)})
	}
	return d
}

func (d driver) do(c Command) Result {
	c.Run, c.Number = 1, d.Progress(1).Applied+1
	result, _ := d.Apply(&c)
	return result
}

func (d driver) lock(session int, keys ...string) Result {
	return d.do(Command{Op: OpAcquire, Session: strconv.Itoa(session), Keys: keys, Mode: Exclusive, Flags: Wait})
}

func wantCode(t *testing.T, r Result, code wire.Code) {
	t.Helper()
	if r.Err == nil || wire.AsError(r.Err).Code != code {
		t.Fatalf("got %+v, want %s", r, code)
	}
}

func TestHoldFitsItsSizeClass(t *testing.T) {
	if size := unsafe.Sizeof(hold{}); size > 64 {
		t.Fatalf("a hold takes %d bytes", size)
	}
}

func TestEveryFieldOfACommandIsEncoded(t *testing.T) {
	c := &Command{Keys: []string{"k", ""}, Priors: []Prior{{"k", Share, 1, 2, "p", "t", Share, scoped}}}
	c.OnePhase = wire.OnePhase{Postgres: "1", XID: "3"}
	for _, field := range reflect.ValueOf(c).Elem().Fields() {
		switch {
		case field.Kind() == reflect.String:
			field.SetString("é")
		case field.CanUint():
			field.SetUint(2)
		case field.CanInt():
			field.SetInt(-2)
		case field.IsZero():
			t.Fatalf("the test does not fill a %s", field.Type())
		}
	}
	if got, err := DecodeCommand(c.Encode()); err != nil || !reflect.DeepEqual(got, c) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestDamagedOrNewerBytesAreRefused(t *testing.T) {
	d := started(2)
	d.lock(0, "a")
	d.lock(1, "a", "b")
	for name, read := range map[string]struct {
		data []byte
		try  func([]byte) error
	}{
		"snapshot": {d.Snapshot(), func(b []byte) error { _, err := Restore(b); return err }},
		"command":  {(&Command{Keys: []string{"a"}}).Encode(), func(b []byte) error { _, err := DecodeCommand(b); return err }},
	} {
		for n := range read.data {
			if read.try(read.data[:n]) == nil {
				t.Errorf("a %s cut at byte %d was read", name, n)
			}
		}
		read.data[0] = 99
		if err := read.try(read.data); err == nil || !strings.Contains(err.Error(), "format 99") {
			t.Errorf("a newer %s gave %v", name, err)
		}
	}
}

func TestStaleTimersDoNothing(t *testing.T) {
	d := started(2)
	d.do(Command{Op: OpBegin, Session: "0", Tx: "t"})
	firstBegin := d.Progress(1).Applied
	d.do(Command{Op: OpCommit, Tx: "t"})
	d.do(Command{Op: OpBegin, Session: "0", Tx: "t"})
	token := d.do(Command{Op: OpAcquire, Session: "0", Keys: []string{"a"}, Mode: Exclusive, Pool: "p"}).Token
	d.lock(1, "a")

	d.do(Command{Op: OpExpireTx, Tx: "t", Ref: firstBegin})
	d.do(Command{Op: OpExpireLock, Session: "0", Key: "a", Token: token + 1})
	d.do(Command{Op: OpCancel, Session: "1", Ref: firstBegin})
	if lock := d.Lock("a"); len(lock.Waiters) != 1 || lock.Holders[0].Token != token || len(d.Unsettled()) != 0 {
		t.Fatalf("%+v, %+v", lock, d.Unsettled())
	}
}

func TestOnlyTheNewestExpiredAreRemembered(t *testing.T) {
	d := started(1)
	for i := range MaxExpired + 1 {
		d.do(Command{Op: OpBegin, Session: "0", Tx: strconv.Itoa(i)})
		d.do(Command{Op: OpExpireTx, Tx: strconv.Itoa(i), Ref: d.Progress(1).Applied})
	}
	wantCode(t, d.do(Command{Op: OpCommit, Tx: "0"}), wire.NotFound)
	wantCode(t, d.do(Command{Op: OpCommit, Tx: "1"}), wire.LockLost)
}

func TestALongCycleIsFoundAndToldBriefly(t *testing.T) {
	const n = 200
	d := started(n)
	for i := range n {
		d.lock(i, fmt.Sprint("k", i))
	}
	for i := range n - 1 {
		d.lock(i, fmt.Sprint("k", i+1))
	}
	result := d.lock(n-1, "k0")
	wantCode(t, result, wire.Deadlock)
	if !strings.HasSuffix(result.Err.Error(), "and so on through 184 more") {
		t.Fatal(result.Err)
	}
}

func TestLimitsOfLocksAndSessions(t *testing.T) {
	if testing.Short() {
		t.Skip("takes a million locks")
	}
	t.Parallel()
	d := started(MaxSessions)
	wantCode(t, d.do(Command{Op: OpOpenSession, Session: "more"}), wire.TooLarge)
	keys := make([]string, MaxLocks)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	if err := d.lock(0, keys...).Err; err != nil {
		t.Fatal(err)
	}
	wantCode(t, d.lock(1, "more"), wire.TooLarge)
	if err := d.lock(0, "7").Err; err != nil {
		t.Fatalf("a held lock needs no room: %v", err)
	}
	d.do(Command{Op: OpRelease, Session: "0", Keys: keys[:1]})
	if !d.lock(1, "more").Granted {
		t.Fatal("a release made no room")
	}
}

// BenchmarkHotKey passes one key down a queue whose members each hold a key of their own.
func BenchmarkHotKey(b *testing.B) {
	for _, waiters := range []int{100, 50_000} {
		b.Run(fmt.Sprint(waiters, " waiters"), func(b *testing.B) {
			d := started(waiters)
			for i := range waiters {
				d.lock(i, strconv.Itoa(i))
				d.lock(i, "hot")
			}
			for i := 0; b.Loop(); i = (i + 1) % waiters {
				d.do(Command{Op: OpRelease, Session: strconv.Itoa(i), Keys: []string{"hot"}})
				if !d.lock(i, "hot").Waiting {
					b.Fatal("the queue is gone")
				}
			}
		})
	}
}

// Version 1 lets a session be opened again while it has a transaction in doubt.
func TestASessionThatWasOpenedAgainIsNotIdleWithATransactionInDoubt(t *testing.T) {
	d := started(1)
	prepare := func(tx string) {
		expect(t, d.do(Command{Op: OpBegin, Session: "0", Tx: tx}).Err == nil && d.do(Command{Op: OpPrepare, Tx: tx}).Err == nil)
	}
	prepare("first")
	d.do(Command{Op: OpCloseSession, Session: "0"})
	expect(t, d.do(Command{Op: OpOpenSession, Session: "0"}).Err == nil)
	prepare("second")
	expect(t, d.do(Command{Op: OpCommit, Tx: "first"}).Err == nil)
	expect(t, !d.Idle(1))
}
