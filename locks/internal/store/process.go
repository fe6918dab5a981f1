package store

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A processWatch ends the sessions of one process when it exits. It sleeps in
// Go's poller on a pidfd, and is closed along with its last session.
type processWatch struct {
	pid      int
	pidfd    *os.File
	sessions map[string]struct{}
	exited   bool
}

func (s *Store) watchProcess(own *session, pid int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return s.refusal
	}
	if s.pids[pid] == nil {
		pidfd, err := openProcess(pid)
		if err != nil {
			return err
		}
		w := &processWatch{pid: pid, pidfd: pidfd, sessions: map[string]struct{}{}}
		s.pids[pid] = w
		s.watchers.Add(1)
		go s.watch(w)
	}
	own.process = s.pids[pid]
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

func (s *Store) watch(w *processWatch) {
	defer s.watchers.Done()
	if !w.awaitExit() {
		return
	}
	s.update(func() {
		w.exited = true
		s.retire(w) // the number may now be given to another process
	})
	s.endAfterWaiting(processEnded, w.sessions)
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

func (s *Store) unwatch(own *session) {
	w := own.process
	if w == nil {
		return
	}
	if delete(w.sessions, own.id); len(w.sessions) == 0 {
		_ = w.pidfd.Close() // nothing was written
		s.retire(w)
	}
}

func (s *Store) retire(w *processWatch) {
	if s.pids[w.pid] == w {
		delete(s.pids, w.pid)
	}
}
