package supervise

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// killWait is how long SIGKILL is given with a process that has been seen to
	// refuse signals or to sleep in the kernel.
	killWait = 500 * time.Millisecond
	// longestKillWait is for any other: a large heap takes seconds to free.
	longestKillWait = 5 * time.Second
)

// Stuck is closed if processes outlast a kill, whether by Kill or KillAt: they
// are another account's, or asleep in the kernel. The guard keeps trying, and
// keeps the Held files, even after this process has exited. Empty may yet follow.
func (t *Tree) Stuck() <-chan struct{} { return t.stuck }

// watchKill starts the wait that may end in Stuck.
func (t *Tree) watchKill() {
	t.killOnce.Do(func() {
		go func() {
			if t.outlastsKill() {
				close(t.stuck)
			}
		}()
	})
}

func (t *Tree) outlastsKill() bool {
	for range longestKillWait / killWait {
		select {
		case <-t.empty:
			return false
		case <-time.After(killWait):
		}
		if slices.ContainsFunc(t.living(), func(p proc) bool { return p.blocked || p.foreign() }) {
			break
		}
	}
	return true
}

// Foreign lists the processes that we may not signal, such as those that a
// set-uid program has moved to another account. killable says that a kill still
// reaches them all, through our cgroup.
func (t *Tree) Foreign() (processes []Process, killable bool) {
	if maySignalAll() {
		return nil, true
	}
	foreign := slices.DeleteFunc(t.living(), func(p proc) bool { return !p.foreign() })
	return describe(foreign), len(foreign) == 0 || cgroupReaches(foreign)
}

func (p proc) foreign() bool { return !p.zombie && errors.Is(syscall.Kill(p.pid, 0), syscall.EPERM) }

func maySignalAll() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_KILL) != 0
}

// killAll sends SIGKILL to procs, through a cgroup to those that refuse it.
func killAll(procs []proc) {
	var foreign []proc
	for _, p := range procs {
		if p.signal(syscall.SIGKILL, false); p.foreign() {
			foreign = append(foreign, p)
		}
	}
	if len(foreign) > 0 {
		killByCgroup(foreign)
	}
}
