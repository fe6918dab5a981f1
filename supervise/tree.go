package supervise

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// These bound what a guard that is not reading can cost.
const (
	maxPendingSignals = 256
	sendTimeout       = time.Second
)

// maxDepth is far more generations than any tree has.
const maxDepth = 1000

// Tree is one run of the app: its direct child and all that descend from it.
// Its methods are safe for concurrent use and never wait for the app or for an
// answer of the guard. Once the tree is empty, requests do nothing.
type Tree struct {
	reaper       *Reaper
	guard        *child
	guardStarted uint64
	link         *link
	pid          int
	foreground   bool

	ordered       chan struct{} // pending has changed
	exited, empty chan struct{}
	stuck         chan struct{}
	killOnce      sync.Once
	orphaned      atomic.Bool // the guard was killed

	mu      sync.Mutex
	handle  *os.Process // the guard, until it has ended
	pending order
	onSent  []chan struct{} // closed once pending has left this process
	state   report
}

// Process is a living member of a Tree.
type Process struct {
	PID  int
	Name string
}

// PID returns the pid that the direct child was given.
func (t *Tree) PID() int { return t.pid }

// Signal forwards sig to the direct child or, once that is gone, to the tree's roots.
func (t *Tree) Signal(sig syscall.Signal) {
	t.ask(func(o *order) {
		if len(o.Signals) < maxPendingSignals {
			o.Signals = append(o.Signals, sig)
		}
	})
}

// Stop sends the stop signal to the direct child, then to each process that is
// or becomes an orphan; with StopTree, to all at once. No process gets it twice.
func (t *Tree) Stop() { t.ask(func(o *order) { o.Stop = true }) }

// StopAll sends the stop signal to every process that has not had it, and to later orphans.
func (t *Tree) StopAll() { t.ask(func(o *order) { o.StopAll = true }) }

// Kill sends SIGKILL until the tree is empty. See Stuck for when it does not work.
func (t *Tree) Kill() {
	t.ask(func(o *order) { o.Kill = true })
	t.watchKill()
}

// KillAt has the guard kill the tree at deadline, even if this process is frozen
// by then. Each call replaces the last, and the zero time clears it. A deadline
// where there was none has left this process when KillAt returns.
func (t *Tree) KillAt(deadline time.Time) {
	at := toBootTime(deadline)
	var sent chan struct{}
	t.ask(func(o *order) {
		if o.Deadline == 0 && at != 0 {
			sent = make(chan struct{})
			t.onSent = append(t.onSent, sent)
		}
		o.Deadline = at
	})
	if sent != nil {
		select {
		case <-sent:
		case <-t.empty:
		case <-time.After(sendTimeout):
		}
	}
}

// Exited is closed when the app is over: the direct child has exited, and the
// rest is being stopped as by Stop. With Forking, it is closed when the direct
// child fails or the tree is empty.
func (t *Tree) Exited() <-chan struct{} { return t.exited }

// Empty is closed when no process is left, and never before Exited.
func (t *Tree) Empty() <-chan struct{} { return t.empty }

// ExitCode returns, after Exited, the direct child's code or 128 plus its signal.
// With Forking and a launcher that gave 0, it is that of the last process to end.
func (t *Tree) ExitCode() int { return t.current().ExitCode }

// Overdue reports whether the guard killed the tree because of KillAt.
func (t *Tree) Overdue() bool { return t.current().Overdue }

// Processes lists the processes now alive, parents first. It is meant for
// messages: only Empty can tell that there are none.
func (t *Tree) Processes() []Process { return describe(t.living()) }

// Has tells whether the process pid is one of the tree's.
func (t *Tree) Has(pid int) bool {
	for at, steps := pid, 0; at > 1 && steps < maxDepth; steps++ {
		switch p, err := readProc(at); {
		case err != nil && at == pid:
			return false
		case err != nil:
			at = pid // an ancestor has exited, so its children have a new parent
		case p.identity == identity{t.guard.pid, t.guardStarted}:
			return true
		default:
			at = p.parent
		}
	}
	return false
}

func (t *Tree) living() []proc {
	f, _ := scanProcs()
	select {
	case <-t.empty:
		return nil
	default:
	}
	roots := f[t.guard.pid]
	select {
	case <-t.guard.done: // its pid may be another's by now, and what it left is ours
		if roots = nil; t.orphaned.Load() {
			t.reaper.mu.Lock()
			roots = t.reaper.adopted(f, t.guardStarted)
			t.reaper.mu.Unlock()
		}
	default:
	}
	return slices.DeleteFunc(f.withDescendants(roots), func(p proc) bool { return p.zombie })
}

func describe(procs []proc) (processes []Process) {
	for _, p := range procs {
		processes = append(processes, Process{PID: p.pid, Name: p.name})
	}
	return processes
}

func (t *Tree) current() report {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state
}

func (t *Tree) ask(amend func(*order)) {
	t.mu.Lock()
	amend(&t.pending)
	if t.handle != nil {
		_ = t.handle.Signal(syscall.SIGCONT) // a stopped guard would never carry the order out
	}
	t.mu.Unlock()
	wait.Wake(t.ordered)
}

// sendOrders runs until the tree is empty. A failed write means that the guard
// has ended, which watch deals with.
func (t *Tree) sendOrders() {
	for {
		select {
		case <-t.empty:
			return
		case <-t.ordered:
		}
		t.mu.Lock()
		o, onSent := t.pending, t.onSent
		t.pending, t.onSent = order{Deadline: o.Deadline}, nil
		t.mu.Unlock()
		_ = t.link.Encode(o)
		for _, sent := range onSent {
			close(sent)
		}
	}
}

// watch follows the guard's reports to the end of the tree.
func (t *Tree) watch() {
	go t.sendOrders()
	for {
		var next report
		if t.link.Decode(&next) != nil {
			t.finish(t.current())
			return
		}
		if next.Empty {
			t.finish(next)
			return
		}
		t.record(next)
	}
}

func (t *Tree) record(next report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if next.Exited && !t.state.Exited {
		close(t.exited)
	}
	if next.Overdue {
		t.watchKill()
	}
	t.state = next
}

// finish sees the guard out. If its last report was not of an empty tree, it was
// killed, and what it guarded has come to us.
func (t *Tree) finish(last report) {
	t.link.close()
	select {
	case <-t.guard.done:
	case <-t.reaper.closed:
	}
	t.mu.Lock()
	_ = t.handle.Release()
	t.handle = nil
	t.mu.Unlock()
	if !last.Empty {
		t.orphaned.Store(true)
		t.watchKill()
	}
	for !last.Empty && !t.reaper.killAdopted(t.guardStarted) {
		time.Sleep(scanInterval)
	}
	if t.foreground {
		reclaimTerminal()
	}
	if !last.Exited {
		last.Exited, last.ExitCode = true, 128+int(syscall.SIGKILL)
	}
	t.record(last)
	close(t.empty)
}
