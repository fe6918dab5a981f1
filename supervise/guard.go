package supervise

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// The kernel does not say when a grandchild becomes our child, so a stop has to look.
const scanInterval = 50 * time.Millisecond

// guard is the state of the guard process. One goroutine owns it, and is also the
// only one to reap, so the pid of a child is always safe to signal.
type guard struct {
	launch
	supervisor *link
	alarm      *alarm
	self       int
	child      int // the app's direct child; 0 once reaped
	daemonCode int // the exit code of the last process to end after a launcher

	stopping, killing bool
	killedAt          time.Time
	signalled         map[identity]bool // who has had the stop signal
	known             []proc            // the tree at the last scan
	state, reported   report
}

func runGuard(supervisor *link, l launch) error {
	// Signals are caught and dropped rather than ignored: the app would inherit that.
	signal.Notify(make(chan os.Signal, 1))
	_ = os.WriteFile("/proc/self/comm", []byte(guardName), 0)

	exits, err := adoptOrphans()
	if err != nil {
		return fmt.Errorf("cannot become a subreaper: %w", err)
	}
	g := &guard{launch: l, supervisor: supervisor, self: os.Getpid(), signalled: map[identity]bool{}}
	if g.alarm, err = newAlarm(); err != nil {
		return fmt.Errorf("cannot create a timer: %w", err)
	}
	for _, fd := range l.Held {
		syscall.CloseOnExec(fd)
	}
	if g.child, err = startApp(l); err != nil {
		return supervisor.Encode(launched{Errno: errnoOf(err)})
	}
	// From here a failed write means a dead supervisor, which the loop finds out by reading.
	_ = supervisor.Encode(launched{PID: g.child})
	g.alarm.group.Store(int64(g.child)) // it leads its own group
	runPromptly()
	g.execute(order{Deadline: l.Deadline})
	g.loop(exits)
	return nil
}

// loop returns when the tree is empty.
func (g *guard) loop(exits <-chan os.Signal) {
	orders := make(chan order)
	go g.readOrders(orders)
	for rang := g.alarm.rang; ; {
		empty := reapExited(g.exited)
		if !g.killing && g.alarm.due() && (!empty || g.alarm.fired.Load()) {
			g.state.Overdue = true
			g.kill()
		}
		if empty {
			if !g.state.Exited {
				g.state.Exited, g.state.ExitCode = true, g.daemonCode
			}
			if g.killing {
				removeKillCgroup()
			}
			g.state.Empty = true
			g.report()
			return
		}
		var rescan <-chan time.Time
		if g.stopping || g.killing {
			g.signalNewProcesses()
			rescan = time.After(g.scanPause())
		}
		g.report()

		select {
		case o := <-orders:
			g.execute(o)
		case <-exits:
		case <-rang:
			rang = nil
		case <-rescan:
		}
	}
}

// scanPause grows once a kill has failed, since a survivor may live for days.
func (g *guard) scanPause() time.Duration {
	if g.killing && time.Since(g.killedAt) > longestKillWait {
		return time.Second
	}
	return scanInterval
}

func (g *guard) readOrders(orders chan<- order) {
	for {
		var o order
		if g.supervisor.Decode(&o) != nil {
			orders <- order{Kill: true}
			return
		}
		orders <- o
	}
}

func (g *guard) report() {
	if g.state != g.reported {
		g.reported = g.state
		_ = g.supervisor.Encode(g.state)
	}
}

func (g *guard) execute(o order) {
	// A deadline that cannot be watched must not let the app outlive it.
	if err := g.alarm.set(o.Deadline); err != nil || o.Kill {
		g.kill()
	}
	for _, sig := range o.Signals {
		g.forward(sig)
	}
	if o.Stop {
		g.stop()
	}
	if o.StopAll {
		g.stopAll()
	}
}

func (g *guard) exited(pid int, status syscall.WaitStatus) {
	if pid == g.child {
		g.alarm.group.Store(0) // the number may now be given to another
	}
	switch code := exitCode(status); {
	case pid == g.child && g.Forking && code == 0: // the launcher has done its job
		g.child = 0
	case pid == g.child:
		g.child = 0
		g.state.Exited, g.state.ExitCode = true, code
		g.stop()
	case g.child == 0 && !g.state.Exited:
		g.daemonCode = code
	}
}

func (g *guard) forward(sig syscall.Signal) {
	if g.child != 0 {
		_ = syscall.Kill(g.child, sig)
		return
	}
	f := g.scan()
	for _, p := range f[g.self] {
		p.signal(sig, false)
	}
}

func (g *guard) stop() {
	if g.stopping {
		return
	}
	g.stopping = true
	if g.StopTree {
		g.stopAll()
	} else if p, err := readProc(g.child); err == nil {
		g.signalOnce(p) // the direct child goes first, and need not wait for a scan
	}
}

// stopAll signals the processes that exist now. What they start in order to shut
// down is left alone, unless it becomes an orphan.
func (g *guard) stopAll() {
	g.stopping = true
	f := g.scan()
	g.signalOnce(f.withDescendants(f[g.self])...)
}

// kill strikes what it can find without a scan, which on a crowded machine may
// outlast the margin of a lease. signalNewProcesses finds the rest.
func (g *guard) kill() {
	if g.killing {
		return
	}
	g.killing, g.killedAt = true, time.Now()
	if g.child != 0 {
		_ = syscall.Kill(-g.child, syscall.SIGKILL) // it leads its own group
		_ = syscall.Kill(g.child, syscall.SIGKILL)
	}
	killAll(g.known)
}

// scan gives way to the deadline.
func (g *guard) scan() family {
	patient := func() bool { return g.killing || !g.alarm.due() }
	f, _ := scanProcsWhile(patient)
	if patient() {
		g.known = f.withDescendants(f[g.self])
	}
	return f
}

// signalNewProcesses carries a stop or kill to processes that have appeared since the last
// scan. If this scan fails, the next makes up for it.
func (g *guard) signalNewProcesses() {
	f := g.scan()
	if g.killing {
		f.kill(f[g.self])
	} else {
		g.signalOnce(f[g.self]...)
	}
}

func (g *guard) signalOnce(procs ...proc) {
	for _, p := range procs {
		if !g.killing && !g.signalled[p.identity] {
			g.signalled[p.identity] = true
			p.signal(g.StopSignal, true)
		}
	}
}
