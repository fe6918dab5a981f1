package supervise

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Options says how an app is started and stopped.
type Options struct {
	// StopSignal asks a process to end. Zero means SIGTERM.
	StopSignal syscall.Signal
	// StopTree sends it to every process at once, not parents before their children.
	StopTree bool
	// Forking says that the direct child is a launcher: if it exits 0, the app
	// lives on in the processes that it left.
	Forking bool
	// Foreground lends the app our terminal, if stdin is one: it gets job control,
	// /dev/tty and Ctrl-C. Otherwise the app has a session of its own, where it
	// can still read and write the terminal but Ctrl-C reaches only us.
	Foreground bool
	// Sockets are passed from fd 3 as by systemd's socket activation, named by
	// File.Name. The caller keeps its copies.
	Sockets []*os.File
	// Held are kept open by the guard, out of the app's sight, until the tree is
	// empty. So a lock on one outlasts the app even if this process is killed.
	Held []*os.File
	// KillAt is a deadline as for Tree.KillAt that holds from the first instant.
	KillAt time.Time
}

// Start runs the app under a new guard, with our stdin, stdout and stderr. It
// returns once the app has been executed, or has failed to be.
func (r *Reaper) Start(c Command, o Options) (*Tree, error) {
	p, err := c.resolve()
	if err != nil {
		return nil, err
	}
	shareStreams(p.Credential, 0, 1, 2)
	l := o.launch(p)
	t, err := r.startGuard(&l, o)
	if err != nil {
		return nil, fmt.Errorf("cannot start the app's guard: %w", err)
	}
	var answer launched
	if err = t.link.Encode(l); err == nil {
		err = t.link.Decode(&answer)
	}
	switch {
	case err != nil:
		t.finish(report{})
		return nil, fmt.Errorf("cannot start the app's guard: it ended early: %w", err)
	case answer.Errno != 0:
		t.finish(report{Empty: true})
		return nil, p.explain(answer.Errno)
	}
	t.pid = answer.PID
	go t.watch()
	return t, nil
}

func (o Options) launch(p program) launch {
	if len(o.Sockets) > 0 {
		names := make([]string, len(o.Sockets))
		for i, socket := range o.Sockets {
			names[i] = strings.ReplaceAll(socket.Name(), ":", "_") // the separator
		}
		p.Env = setEnv(p.Env, "LISTEN_FDS="+strconv.Itoa(len(names)), "LISTEN_FDNAMES="+strings.Join(names, ":"))
		// Newer systemd also names the receiver by this, which still means us.
		p.Env = slices.DeleteFunc(p.Env, func(entry string) bool { return strings.HasPrefix(entry, "LISTEN_PIDFDID=") })
	}
	return launch{
		Program:    p,
		Sockets:    len(o.Sockets),
		StopSignal: cmp.Or(o.StopSignal, syscall.SIGTERM),
		StopTree:   o.StopTree,
		Forking:    o.Forking,
		Foreground: o.Foreground && ownsTerminal(),
		Deadline:   toBootTime(o.KillAt),
	}
}

func (r *Reaper) startGuard(l *launch, o Options) (*Tree, error) {
	if err := checkProc(); err != nil {
		return nil, err
	}
	files := []uintptr{0, 1, 2}
	for _, socket := range o.Sockets {
		files = append(files, descriptor(socket))
	}
	for _, held := range o.Held {
		files = skipInherited(files)
		l.Held, files = append(l.Held, len(files)), append(files, descriptor(held))
	}
	defer runtime.KeepAlive(o)
	t := &Tree{
		reaper:     r,
		foreground: l.Foreground,
		pending:    order{Deadline: l.Deadline},
		ordered:    make(chan struct{}, 1),
		exited:     make(chan struct{}),
		empty:      make(chan struct{}),
		stuck:      make(chan struct{}),
	}
	// A terminal can be lent only within its session. SIGCONT lets even a stopped
	// guard see that we have died.
	sys := &syscall.SysProcAttr{Setsid: !l.Foreground, Setpgid: l.Foreground, Pdeathsig: syscall.SIGCONT}
	var err error
	t.link, err = reexec(guardName, files, sys, func(path string, args []string, attr *syscall.ProcAttr) (err error) {
		t.guard, err = r.spawn(path, args, attr)
		return err
	})
	if err != nil {
		return nil, err
	}
	t.handle, _ = os.FindProcess(t.guard.pid) // never fails on Unix
	p, err := readProc(t.guard.pid)
	if err != nil {
		t.finish(report{Empty: true}) // it has not been told what to start
		return nil, err
	}
	t.guardStarted = p.started
	return t, nil
}
