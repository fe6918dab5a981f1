package batch

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

func FuzzDecode(f *testing.F) {
	whole := add(add(nil, &machine.Command{Run: 1, Number: 2, Op: machine.OpAcquire, Keys: []string{"a", "b"}}), &machine.Command{Op: machine.OpRenew, Ref: 7})
	for _, seed := range [][]byte{nil, {format}, {format + 1}, whole, whole[:len(whole)-1], {format, 255, 255, 255, 255, 255, 255, 255, 255, 255, 1}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		commands, err := Decode(data)
		if err != nil && commands != nil {
			t.Fatalf("got commands with %v", err)
		}
		if len(commands) == 0 {
			return
		}
		var encoded []byte
		for _, c := range commands {
			encoded = add(encoded, c)
		}
		if again, err := Decode(encoded); err != nil || !reflect.DeepEqual(again, commands) {
			t.Fatalf("%+v came back as %+v, %v", commands, again, err)
		}
	})
}

func queue(o *Outbox, run machine.RunID, numbers ...uint64) {
	for _, number := range numbers {
		o.Add(&machine.Command{Run: run, Number: number})
	}
}

// wantNext takes a batch. A command without a number is shown by its Ref.
func wantNext(t *testing.T, o *Outbox, want ...uint64) {
	t.Helper()
	var got []uint64
	commands, _ := Decode(o.take())
	for _, c := range commands {
		got = append(got, c.Number+c.Ref)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("sent %v, want %v", got, want)
	}
}

func TestCommandsGatherBehindTheWindowAndRenewalsOvertake(t *testing.T) {
	o := NewOutbox()
	queue(o, 1, 1)
	wantNext(t, o, 1)
	queue(o, 1, 2)
	wantNext(t, o, 2)
	queue(o, 1, 3, 4)
	wantNext(t, o)
	o.Add(&machine.Command{Run: 1, Op: machine.OpRenew, Ref: 100})
	o.Add(&machine.Command{Run: 1, Op: machine.OpRenew, Ref: 101})
	wantNext(t, o, 101)
	o.Settle(1, 1)
	wantNext(t, o, 3, 4)
	o.Rewind()
	wantNext(t, o, 101, 2, 3, 4)
}

func TestANewRunReplacesTheOld(t *testing.T) {
	o := NewOutbox()
	queue(o, 1, 1, 2, 3)
	o.Add(&machine.Command{Run: 1, Op: machine.OpRenew, Ref: 100})
	queue(o, 2, 1, 2)
	o.Settle(1, 3)
	o.Rewind()
	wantNext(t, o, 1, 2)
}

func TestAFullBatchTakesNoMore(t *testing.T) {
	o := NewOutbox()
	o.Add(&machine.Command{Run: 1, Number: 1, Value: strings.Repeat("v", fullSize)})
	queue(o, 1, 2)
	wantNext(t, o, 1)
	wantNext(t, o, 2)
}

func TestOnlyALackOfProgressIsAStall(t *testing.T) {
	o := NewOutbox()
	queue(o, 1, 1, 2)
	wantNext(t, o, 1, 2)
	got := []bool{o.Stalled()}
	o.Settle(1, 1)
	got = append(got, o.Stalled(), o.Stalled())
	o.Settle(1, 2)
	if got = append(got, o.Stalled(), o.Stalled()); !slices.Equal(got, []bool{false, false, true, false, false}) {
		t.Fatal(got)
	}
}

func TestOnlyManyClientsAreWaitedForAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := NewOutbox()
		queue(o, 1, 1, 2, 3, 4, 5, 6, 7, 8)
		o.take()
		o.Settle(1, 8)
		queue(o, 1, 9, 10, 11, 12, 13, 14, 15)
		o.Add(&machine.Command{Run: 1, Op: machine.OpRenew, Ref: 100})
		wantNext(t, o, 100)
		queue(o, 1, 16)
		wantNext(t, o, 9, 10, 11, 12, 13, 14, 15, 16)

		o.Settle(1, 16)
		queue(o, 1, 17)
		began := time.Now()
		if o.Next(t.Context()); time.Since(began) != gatherTime {
			t.Errorf("the one that returned alone waited %s", time.Since(began))
		}
		o.Settle(1, 17)
		queue(o, 1, 18)
		wantNext(t, o, 18)
	})
}
