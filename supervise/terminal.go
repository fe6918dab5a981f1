package supervise

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownsTerminal reports whether stdin is our controlling terminal and we are in its
// foreground. A background job has no terminal to give away.
func ownsTerminal() bool {
	group, err := unix.IoctlGetUint32(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && int(group) == syscall.Getpgrp()
}

// reclaimTerminal puts us back in the foreground. Asking from the background
// would stop us with SIGTTOU, unless the asking thread blocks it.
func reclaimTerminal() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var ttou, previous unix.Sigset_t
	ttou.Val[0] = 1 << (syscall.SIGTTOU - 1)
	if unix.PthreadSigmask(unix.SIG_BLOCK, &ttou, &previous) != nil {
		return
	}
	_ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCSPGRP, syscall.Getpgrp()) // it may have hung up
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &previous, nil)
}
