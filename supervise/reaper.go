package supervise

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

var errClosed = errors.New("the reaper is closed")

// Reaper waits for every child of this process, including strays that it
// inherits. A process has at most one, and must not use os/exec beside it: the
// Reaper would take the exit status.
type Reaper struct {
	// mu is held from a fork until its pid is recorded, so that an instant exit is
	// not lost, and while reaping, so that a recorded pid is never a reused one.
	mu       sync.Mutex
	children map[int]*child

	survivors sync.Map // from a hook's arguments to a proc of it that outlasted SIGKILL

	closeOnce sync.Once
	closing   chan struct{}
	closed    chan struct{}
}

// child is a process that the Reaper started.
type child struct {
	pid    int
	done   chan struct{}
	status syscall.WaitStatus // set once done is closed
}

// NewReaper makes this process a subreaper and starts reaping.
func NewReaper() (*Reaper, error) {
	exits, err := adoptOrphans()
	if err != nil {
		return nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	r := &Reaper{children: map[int]*child{}, closing: make(chan struct{}), closed: make(chan struct{})}
	go r.loop(exits)
	return r, nil
}

// Close stops reaping. Call it once every Run has returned and every Tree is empty or stuck.
func (r *Reaper) Close() {
	r.closeOnce.Do(func() { close(r.closing) })
	<-r.closed
	removeKillCgroup()
}

func (r *Reaper) loop(exits chan os.Signal) {
	defer close(r.closed)
	defer signal.Stop(exits)
	for {
		r.reap()
		select {
		case <-exits:
		case <-r.closing:
			return
		}
	}
}

func (r *Reaper) reap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	reapExited(func(pid int, status syscall.WaitStatus) {
		if c, ok := r.children[pid]; ok {
			delete(r.children, pid)
			c.status = status
			close(c.done)
		}
	})
}

func (r *Reaper) spawn(path string, args []string, attr *syscall.ProcAttr) (*child, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.closing:
		return nil, errClosed
	default:
	}
	pid, err := syscall.ForkExec(path, args, attr)
	if err != nil {
		return nil, err
	}
	c := &child{pid: pid, done: make(chan struct{})}
	r.children[pid] = c
	return c, nil
}

// signalGroup signals the process group that c leads, unless c has been reaped.
func (r *Reaper) signalGroup(c *child, sig syscall.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.children[c.pid] == c {
		_ = syscall.Kill(-c.pid, sig)
	}
}

// killAdopted kills what a dead guard may have left to us: every child no older
// than the guard that is not part of a running hook or another guard. It reports
// whether there was certainly none.
func (r *Reaper) killAdopted(guardStarted uint64) (none bool) {
	r.reap()
	// While nothing is reaped, a child that forks and exits cannot hide from the scan.
	r.mu.Lock()
	defer r.mu.Unlock()
	f, err := scanProcs()
	adopted := r.adopted(f, guardStarted)
	f.kill(adopted)
	return err == nil && len(adopted) == 0
}

// adopted needs r.mu.
func (r *Reaper) adopted(f family, guardStarted uint64) []proc {
	return slices.DeleteFunc(f[os.Getpid()], func(p proc) bool {
		return p.started < guardStarted || r.children[p.pid] != nil || r.children[p.group] != nil
	})
}

// adoptOrphans makes this process a subreaper. The channel tells when a child may have exited.
func adoptOrphans() (chan os.Signal, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	return exits, nil
}

// reapExited collects each child that has exited, and reports whether none is left.
func reapExited(exited func(pid int, status syscall.WaitStatus)) (childless bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return errors.Is(err, syscall.ECHILD)
		}
		exited(pid, status)
	}
}
