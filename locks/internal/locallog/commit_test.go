package locallog

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// A heldDisk lets a test decide when each flush ends, and how.
type heldDisk struct {
	held     atomic.Bool
	flushing chan struct{}
	outcome  chan error
}

func startHeld(t *testing.T, dir string) (*logtest.Member, *Log, *heldDisk) {
	l, d := New(dir, false, quiet), &heldDisk{flushing: make(chan struct{}), outcome: make(chan error)}
	l.folder.flush = func(*os.File) error {
		if !d.held.Load() {
			return nil
		}
		d.flushing <- struct{}{}
		return <-d.outcome
	}
	m := logtest.Start(t, "here", l)
	m.Session("first").Lock("makes the file").OK()
	return m, l, d
}

// end ends the flush that is under way and those that follow. Later ones are not held.
func (d *heldDisk) end(outcomes ...error) {
	for i, err := range outcomes {
		if i > 0 {
			<-d.flushing
		}
		d.held.Store(i < len(outcomes)-1)
		d.outcome <- err
	}
}

func (d *heldDisk) holdWrite(m *logtest.Member) *logtest.Call {
	d.held.Store(true)
	defer func() { <-d.flushing }()
	return m.Map("put", `,"value":{}`)
}

func TestWaitingWritesShareAFlushInOrder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	m, l, disk := startHeld(t, dir)
	var calls []func() *logtest.Call
	for i := range 8 {
		name := fmt.Sprint("s", i)
		preparer, guarded, locker := m.Session(name), m.Session(name+"g"), m.Session(name+"l")
		preparer.Begin(name)
		token := guarded.Lock(name).OK().Token
		calls = append(calls,
			func() *logtest.Call { return preparer.Tx("prepare", name) },
			func() *logtest.Call { return locker.Lock(name + "l") },
			func() *logtest.Call {
				return m.Map("patch", fmt.Sprintf(`,"value":{"%d":1},"version":%d,"lock":%q,"token":%d`, i, i+1, name, token))
			})
	}
	sent := []*logtest.Call{disk.holdWrite(m)}
	for _, call := range calls {
		sent = append(sent, call())
	}
	stale := m.Map("put", `,"value":0,"version":1`)
	for range 3 { // the first write's records and header, and the records of all others
		disk.outcome <- nil
		<-disk.flushing
	}
	entry, err := l.machine.Get("m", "k")
	logtest.Equal(t, entry, machine.Entry{Map: "m", Key: "k", Value: "{}", Version: 1})
	check(t, err)
	disk.outcome <- nil // any further flush would hang
	for _, call := range sent {
		call.OK()
	}
	stale.Fails(wire.Conflict)
	disk.held.Store(false)
	check(t, m.Close())
	m = start(t, dir)
	logtest.Equal(t, m.Map("get").OK().JSON, `{"value":{"0":1,"1":1,"2":1,"3":1,"4":1,"5":1,"6":1,"7":1},"version":9}`)
	logtest.Equal(t, len(m.Said("left in-doubt")), 8)
}

func TestAFailedFlushChangesNothing(t *testing.T) {
	t.Parallel()
	failure := errors.New("the disk failed")
	for name, outcomes := range map[string][]error{
		"records":                 {failure},
		"header":                  {nil, failure},
		"header, and its undoing": {nil, failure, failure},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			m, _, disk := startHeld(t, dir)
			put := disk.holdWrite(m)
			disk.end(outcomes...)
			put.Fails(wire.Unavailable, "the disk failed")
			m.Map("get").Fails(wire.NotFound)
			check(t, m.Close())
			start(t, dir).Map("get").Fails(wire.NotFound)
		})
	}
}

func TestAWriteDoesNotCountOnOneThatFailed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	m, _, disk := startHeld(t, dir)
	disk.holdWrite(m)
	failing, conflicting := m.Map("put", `,"value":2,"version":1`), m.Map("put", `,"value":3,"version":1`)
	disk.end(nil, nil, syscall.EIO, syscall.EIO)
	failing.Fails(wire.Unavailable)
	conflicting.OK()
	check(t, m.Close())
	logtest.Equal(t, start(t, dir).Map("get").OK().JSON, `{"value":3,"version":2}`)
}

func putKey(m *logtest.Member, i, size int) *logtest.Call {
	return m.Send("map/put", `"map":"m","key":"%d","value":"%s"`, i, strings.Repeat("x", size))
}
