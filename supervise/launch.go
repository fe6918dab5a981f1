package supervise

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A process that was started as a guard or an exec shim does that job here and
// never reaches main, which spares it the start-up of the program's other packages.
func init() {
	if len(os.Args) != 2 || os.Args[0] != guardName && os.Args[0] != shimName {
		return
	}
	job := runGuard
	if os.Args[0] == shimName {
		job = runShim
	}
	// Pdeathsig belongs to a thread, at both ends.
	runtime.LockOSThread()
	if err := serve(job); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		syscall.Exit(125)
	}
	syscall.Exit(0)
}

func serve(job func(*link, launch) error) error {
	fd, err := strconv.Atoi(os.Args[1])
	if err != nil {
		return err
	}
	parent := newLink(fd)
	var l launch
	if err := parent.Decode(&l); err != nil {
		return fmt.Errorf("cannot read what to start: %w", err)
	}
	return job(parent, l)
}

// startApp runs in the guard, and returns once the app has been executed.
func startApp(l launch) (pid int, err error) {
	sys := &syscall.SysProcAttr{Setsid: !l.Foreground, Foreground: l.Foreground, Ctty: syscall.Stdin, Pdeathsig: syscall.SIGKILL}
	files := make([]uintptr, 3+l.Sockets)
	for fd := range files {
		files[fd] = uintptr(fd)
	}
	if l.Sockets == 0 {
		p := l.Program
		sys.Credential, sys.AmbientCaps = p.Credential, p.Capabilities
		err = p.try(func(path string) (err error) {
			pid, err = syscall.ForkExec(path, p.Args, &syscall.ProcAttr{Dir: p.Dir, Env: p.Env, Files: files, Sys: sys})
			return err
		})
		return pid, err
	}

	shim, err := reexec(shimName, files, sys, func(path string, args []string, attr *syscall.ProcAttr) (err error) {
		pid, err = syscall.ForkExec(path, args, attr)
		return err
	})
	if err != nil {
		return 0, err
	}
	defer shim.close()
	for _, fd := range files[3:] {
		_ = syscall.Close(int(fd))
	}
	// A successful exec closes the link. So does the shim's death, which is then
	// reported as the app's.
	var failure launched
	if shim.Encode(l) == nil && shim.Decode(&failure) == nil {
		_, _ = syscall.Wait4(pid, nil, 0, nil)
		return 0, failure.Errno
	}
	return pid, nil
}

// runShim becomes the app. It exists because LISTEN_PID must hold the app's own
// pid, which is not known before the fork.
func runShim(guard *link, l launch) error {
	return guard.Encode(launched{Errno: errnoOf(become(l.Program))})
}

func become(p program) error {
	if c := p.Credential; c != nil {
		groups := make([]int, len(c.Groups))
		for i, gid := range c.Groups {
			groups[i] = int(gid)
		}
		// The exec clears this, and keeps only the ambient capabilities.
		if len(p.Capabilities) > 0 {
			_ = unix.Prctl(unix.PR_SET_KEEPCAPS, 1, 0, 0, 0)
		}
		if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(c.Gid)), syscall.Setuid(int(c.Uid))); err != nil {
			return err
		}
	}
	for _, capability := range p.Capabilities {
		if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, capability, 0, 0); err != nil {
			return err
		}
	}
	// The setting made at the fork survives neither a new user nor an exec from another thread.
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	if p.Dir != "" {
		if err := syscall.Chdir(p.Dir); err != nil {
			return err
		}
	}
	env := setEnv(p.Env, "LISTEN_PID="+strconv.Itoa(os.Getpid()))
	return p.try(func(path string) error { return syscall.Exec(path, p.Args, env) })
}

func errnoOf(err error) syscall.Errno {
	errno := syscall.EINVAL
	errors.As(err, &errno)
	return errno
}
