package supervise

import (
	"errors"
	"fmt"
	"slices"
	"strings"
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

// ErrSurvived is wrapped by Run when a process of a command cannot be killed. The
// command is not run again while that lives, so that a probe's do not pile up.
var ErrSurvived = errors.New("outlasted SIGKILL")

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
		if slices.ContainsFunc(t.living(), proc.resistsKill) {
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

func (p proc) resistsKill() bool { return p.blocked || p.foreign() }

func (p proc) survived() error { return fmt.Errorf("%s (pid %d) %w", p.name, p.pid, ErrSurvived) }

// killHook kills the group that hook leads, and returns a member that outlasts it.
func (r *Reaper) killHook(hook *child) (survivor proc, found bool) {
	r.signalGroup(hook, syscall.SIGKILL)
	if awaitEmptyGroup(hook.pid, scanInterval) {
		return proc{}, false
	}
	if killAll(groupMembers(hook.pid)); awaitEmptyGroup(hook.pid, killWait) {
		return proc{}, false
	}
	for _, p := range groupMembers(hook.pid) {
		if p.resistsKill() {
			return p, true
		}
	}
	return proc{}, false
}

func awaitEmptyGroup(group int, limit time.Duration) bool {
	for end := time.Now().Add(limit); time.Now().Before(end); time.Sleep(2 * time.Millisecond) {
		if errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) {
			return true
		}
	}
	return false
}

func groupMembers(group int) (members []proc) {
	f, _ := scanProcs()
	for _, children := range f {
		members = append(members, slices.DeleteFunc(children, func(p proc) bool { return p.group != group })...)
	}
	return members
}

func (r *Reaper) checkEarlierRun(p program) error {
	stored, found := r.survivors.Load(p.key())
	if !found {
		return nil
	}
	earlier := stored.(proc)
	if now, err := readProc(earlier.pid); err == nil && now.identity == earlier.identity && !now.zombie {
		return fmt.Errorf("cannot run %q again: %w", p.Path, earlier.survived())
	}
	r.survivors.Delete(p.key())
	return nil
}

func (p program) key() string { return strings.Join(p.Args, "\x00") }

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
