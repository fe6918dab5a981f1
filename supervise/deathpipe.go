package supervise

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// A deathPipe has the kernel kill a process group when this process dies, with no
// process to watch for that: a guard for each run of a probe would cost more than
// the probe. It is a pipe of which we hold both ends, each set to signal the group
// when the other is closed. Our death closes one of them first.
type deathPipe [2]int

func newDeathPipe() (*deathPipe, error) {
	var w deathPipe
	if err := unix.Pipe2(w[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	// A sandbox's kernel may lack these, which must not keep a hook from running.
	_ = errors.Join(w.set(unix.F_SETSIG, int(syscall.SIGKILL)), w.set(unix.F_SETFL, unix.O_ASYNC))
	return &w, nil
}

// arm names the group itself, not its number, so a later one with that number is safe.
func (w *deathPipe) arm(group int) { _ = w.set(unix.F_SETOWN, -group) }

// close spares the group.
func (w *deathPipe) close() {
	_ = w.set(unix.F_SETOWN, 0)
	_, _ = unix.Close(w[0]), unix.Close(w[1])
}

func (w *deathPipe) set(command, value int) error {
	_, readErr := unix.FcntlInt(uintptr(w[0]), command, value)
	_, writeErr := unix.FcntlInt(uintptr(w[1]), command, value)
	return errors.Join(readErr, writeErr)
}
