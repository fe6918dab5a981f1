package machine

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

func written(v *View) []byte {
	var snapshot bytes.Buffer
	_, _ = v.WriteTo(&snapshot)
	return snapshot.Bytes()
}

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint(prefix, i)
	}
	return keys
}

// varied has some of everything, with a value that is longer than a codec's window.
func varied(locks, value int) driver {
	d := started(4)
	d.do(Command{Op: OpOpenSession, Session: "4", Name: "ann", Tenant: "shop", Flags: Counted})
	for _, key := range []string{"b", "a", "c"} {
		d.do(Command{Op: OpPut, Name: "m" + key, Key: key, Value: `"` + strings.Repeat(key, value) + `"`})
		d.do(Command{Op: OpAcquire, Session: "4", Keys: []string{"t" + key, "lost" + key}, Mode: Share, Table: key, Pool: "p"})
		d.do(Command{Op: OpForceRelease, Key: "lost" + key})
	}
	d.lock(0, numbered("k", locks)...)
	for _, id := range []string{"parked", "expired", "active"} {
		d.do(Command{Op: OpBegin, Session: "1", Tx: id})
		begin := d.Progress(1).Applied
		d.lock(1, id)
		d.do(Command{Op: OpClaim, Tx: id, Name: "i", Key: id + "2", Record: id + "1"})
		d.do(Command{Op: OpClaim, Tx: id, Name: "i", Key: id + "1", Record: id + "2"})
		switch id {
		case "parked":
			d.do(Command{Op: OpPrepare, Tx: id})
		case "expired":
			d.do(Command{Op: OpExpireTx, Tx: id, Ref: begin})
			d.do(Command{Op: OpBegin, Session: "1", Tx: "aware"})
			d.do(Command{Op: OpCommit, Tx: "aware"})
		}
	}
	d.lock(3, "k1", "free")
	d.lock(2, "k1")
	return d
}

func TestASnapshotHasTheBytesOfTheRelease(t *testing.T) {
	// This is what the release's Snapshot gives for the same commands.
	const want = "7b97dfb2e391781b61d7ac6af351bd0e6fbc73e483681a85024c39f23f758593"
	if got := fmt.Sprintf("%x", sha256.Sum256(varied(5000, 300_000).Snapshot())); got != want {
		t.Fatalf("got the digest %s", got)
	}
}

// An interrupting lock lets a command in whenever a view is about to read.
type interrupting struct {
	sync.Mutex
	command func()
}

func (l *interrupting) Lock() {
	l.Mutex.Lock()
	l.command()
}

func TestAViewIsUnaffectedByCommandsBetweenItsSlices(t *testing.T) {
	d, keys := varied(4*sliceLength, 10), numbered("k", 4*sliceLength)
	want, turn := d.Snapshot(), 0
	v := d.View(&interrupting{command: func() {
		turn++
		d.do(Command{Op: OpRelease, Session: "0", Keys: keys[(turn*sliceLength-1)%len(keys):][:1]})
		d.do(Command{Op: OpRelease, Session: "0", Keys: keys[turn*sliceLength%len(keys):][:1], Mode: Share})
		d.do(Command{Op: OpPut, Name: "ma", Key: "a", Value: "1"})
		d.lock(0, "new")
		d.do(Command{Op: OpRelease, Session: "0", Keys: []string{"new"}})
		if turn == 3 {
			d.do(Command{Op: OpEndSessions, Flags: All})
		}
	}})
	if first, second := written(v), written(v); !bytes.Equal(first, want) || !bytes.Equal(second, want) || len(d.sessions) > 0 {
		t.Fatalf("the view changed, with %d sessions left", len(d.sessions))
	}
}

func TestAViewKeepsNothingOfLocksThatComeAndGo(t *testing.T) {
	d := started(1)
	d.lock(0, "held")
	v := d.View(nil)
	for _, key := range numbered("k", 100) {
		d.lock(0, key)
		d.do(Command{Op: OpRelease, Session: "0", Keys: []string{key}})
	}
	if v.Close(); len(v.holds.before) > 1 || len(d.sessions["0"].plain.views) > 0 {
		t.Fatalf("%d holds are kept, for %d views", len(v.holds.before), len(d.sessions["0"].plain.views))
	}
}

func TestASnapshotIsReadFromAnyStream(t *testing.T) {
	snapshot := varied(100, window+1000).Snapshot()
	m, err := Read(iotest.DataErrReader(iotest.HalfReader(bytes.NewReader(snapshot))))
	if err != nil || !bytes.Equal(m.Snapshot(), snapshot) {
		t.Fatalf("it was not read whole: %v", err)
	}
	// A checksum is found wrong only after the last byte.
	broken := errors.New("broken")
	for _, n := range []int{0, 100, len(snapshot) / 2, len(snapshot)} {
		if _, err := Read(io.MultiReader(bytes.NewReader(snapshot[:n]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("a failure after %d bytes gave %v", n, err)
		}
	}
}

func TestNoFlippedBitMakesARestorePanic(t *testing.T) {
	t.Parallel()
	snapshot := varied(3, 3).Snapshot()
	for bit := range 8 * len(snapshot) {
		damaged := bytes.Clone(snapshot)
		damaged[bit/8] ^= 1 << (bit % 8)
		if m, err := Restore(damaged); err == nil {
			if _, err := Restore(m.Snapshot()); err != nil {
				t.Errorf("bit %d gave a machine that cannot be restored again: %v", bit, err)
			}
		}
	}
}

func TestTheLimitOfMapsRefusesOnlyGrowth(t *testing.T) {
	d := started(0)
	write := func(op Op, key, value string, limit uint64) Result {
		return d.do(Command{Op: op, Name: "m", Key: key, Value: value, Ref: limit})
	}
	pass := func(r Result) {
		t.Helper()
		if r.Err != nil {
			t.Fatal(r.Err)
		}
	}
	pass(write(OpPut, "a", `{"x":1,"y":2}`, 1)) // as a member of the release would
	d.do(Command{Op: OpRaiseVersion, Ref: 2})
	const full = 2*(entryOverhead+2) + 13 + 2
	wantCode(t, write(OpPut, "b", "123", full), wire.TooLarge)
	pass(write(OpPut, "b", "12", full))
	d.Machine, _ = Restore(d.Snapshot())
	wantCode(t, write(OpPatch, "a", `{"x":10}`, full), wire.TooLarge)
	pass(write(OpPut, "b", "34", 1))
	pass(write(OpPatch, "a", `{"x":null}`, 1))
	pass(write(OpDelete, "a", "", 1))
	pass(write(OpPut, "c", `{"x":1,"y":2}`, full))
}
