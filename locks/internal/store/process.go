package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

type processWatches struct {
	*proposer
	// exited is called without mu, with a set that mu guards.
	exited func(sessions map[string]struct{})
	byPID  map[int]*processWatch
}

// A processWatch ends the sessions of one process when it exits. It sleeps in
// Go's poller on a pidfd, and is closed along with its last session.
type processWatch struct {
	pid      int
	pidfd    *os.File
	sessions map[string]struct{}
	exited   bool
}

func (p *processWatches) add(own *session, pid int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal != nil {
		return p.refusal
	}
	if p.byPID[pid] == nil {
		pidfd, err := openProcess(pid)
		if err != nil {
			return err
		}
		w := &processWatch{pid: pid, pidfd: pidfd, sessions: map[string]struct{}{}}
		p.byPID[pid] = w
		p.goroutines.Go(func() { p.watch(w) })
	}
	own.process = p.byPID[pid]
	own.process.sessions[own.id] = struct{}{}
	return nil
}

func openProcess(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	switch {
	case errors.Is(err, unix.ESRCH), errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOENT):
		return nil, wire.Errorf(wire.Invalid, `field "pid": the supervisor sees no process %d (%v)`, pid, err)
	case err != nil:
		return nil, wire.Errorf(wire.Unavailable, "cannot watch process %d: %v", pid, err)
	}
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

func (p *processWatches) watch(w *processWatch) {
	if !w.awaitExit() {
		return
	}
	p.update(func() {
		w.exited = true
		p.retire(w) // the number may now be given to another process
	})
	p.exited(w.sessions)
}

// awaitExit returns false if the pidfd is closed first.
func (w *processWatch) awaitExit() bool {
	conn, err := w.pidfd.SyscallConn()
	return err == nil && conn.Read(func(fd uintptr) bool {
		for {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if !errors.Is(err, unix.EINTR) {
				return ready > 0
			}
		}
	}) == nil
}

func (p *processWatches) unwatch(own *session) {
	w := own.process
	if w == nil {
		return
	}
	if delete(w.sessions, own.id); len(w.sessions) == 0 {
		_ = w.pidfd.Close() // nothing was written
		p.retire(w)
	}
}

func (p *processWatches) retire(w *processWatch) {
	if p.byPID[w.pid] == w {
		delete(p.byPID, w.pid)
	}
}
