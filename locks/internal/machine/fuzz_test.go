package machine

import (
	"bytes"
	"testing"
)

func FuzzRestore(f *testing.F) {
	d := started(3)
	d.do(Command{Op: OpPut, Name: "m", Key: "k", Value: "1"})
	d.do(Command{Op: OpBegin, Session: "0", Tx: "t"})
	d.lock(0, "a")
	d.lock(1, "b")
	d.lock(2, "a", "b")
	f.Add(d.Snapshot())
	d.do(Command{Op: OpPrepare, Session: "0", Tx: "t"})
	f.Add(d.Snapshot())
	f.Fuzz(func(t *testing.T, snapshot []byte) {
		m, err := Restore(snapshot)
		if err != nil {
			return
		}
		saved := m.Snapshot()
		if again, err := Restore(saved); err != nil || !bytes.Equal(again.Snapshot(), saved) {
			t.Fatalf("what was restored cannot be saved and restored again: %v", err)
		}
	})
}
