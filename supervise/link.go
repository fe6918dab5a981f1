package supervise

import (
	"encoding/gob"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// The names under which this binary runs itself. Neither contains the product's,
// so that "pkill -9 fwdsupervisor" leaves the guard to clean up.
const (
	guardName = "fwd-guard"
	shimName  = "fwd-exec"
	selfPath  = "/proc/self/exe"
)

// launch is the first message to a guard or shim.
type launch struct {
	Program                       program
	Sockets                       int   // how many, from fd 3
	Held                          []int // descriptors that are the guard's alone
	StopSignal                    syscall.Signal
	StopTree, Forking, Foreground bool
	Deadline                      bootTime
}

// launched answers a launch.
type launched struct {
	PID   int
	Errno syscall.Errno
}

// order is what the supervisor has asked for since the last order.
type order struct {
	Signals             []syscall.Signal
	Stop, StopAll, Kill bool
	Deadline            bootTime // always the current one
}

// report is all that the guard knows. It sends one for each change, so at most
// three: too few to block on a frozen supervisor.
type report struct {
	Exited, Empty, Overdue bool
	ExitCode               int
}

// link joins a process to a copy of itself. Both ends are the same binary, so the
// messages need no version. They are gob because arguments need not be UTF-8.
type link struct {
	*gob.Encoder
	*gob.Decoder
	file *os.File
}

func newLink(fd int) *link {
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // so that close interrupts a read or write
	file := os.NewFile(uintptr(fd), "link")
	return &link{Encoder: gob.NewEncoder(file), Decoder: gob.NewDecoder(file), file: file}
}

func (l *link) close() { _ = l.file.Close() }

// reexec starts this binary under the given name, with files as its first
// descriptors, and returns a link to it. start does the fork.
func reexec(name string, files []uintptr, sys *syscall.SysProcAttr, start func(string, []string, *syscall.ProcAttr) error) (*link, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = syscall.Close(pair[1]) }()
	files = skipInherited(files)
	args := []string{name, strconv.Itoa(len(files))}
	attr := &syscall.ProcAttr{Env: setEnv(os.Environ(), "GOMAXPROCS=1"), Files: append(files, uintptr(pair[1])), Sys: sys}
	if err := start(selfPath, args, attr); err != nil {
		_ = syscall.Close(pair[0])
		return nil, err
	}
	return newLink(pair[0]), nil
}

// skipInherited lets descriptors that the user left open for the app keep their numbers.
func skipInherited(files []uintptr) []uintptr {
	for inheritable(len(files)) {
		files = append(files, uintptr(len(files)))
	}
	return files
}

func inheritable(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

// descriptor is File.Fd without the switch to blocking mode, which every copy
// of the file would share. A closed file gives an invalid descriptor.
func descriptor(f *os.File) uintptr {
	result := ^uintptr(0)
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { result = fd })
	}
	return result
}
