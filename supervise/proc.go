package supervise

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// identity names one process for good, although its pid may be used again.
type identity struct {
	pid     int
	started uint64 // clock ticks since boot
}

// proc is what /proc/PID/stat said about a process.
type proc struct {
	identity
	name                   string
	parent, group, session int
	stopped, zombie        bool
	blocked                bool // asleep in the kernel, where even SIGKILL may have to wait
}

// checkProc refuses a /proc whose pids would name other processes than we mean.
func checkProc() error {
	self, err := os.Readlink("/proc/self")
	if err != nil {
		return fmt.Errorf("/proc is not mounted: %w", err)
	}
	if self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another PID namespace: mount a new one")
	}
	return nil
}

func readProc(pid int) (proc, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return proc{}, err
	}
	return parseStat(pid, stat)
}

func parseStat(pid int, stat []byte) (proc, error) {
	// The name may itself hold spaces and parentheses.
	left, right := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[right+1:]))
	if left < 0 || right < left || len(fields) < 20 {
		return proc{}, fmt.Errorf("cannot parse the status of process %d", pid)
	}
	// Fields are numbered as in proc_pid_stat(5).
	field := func(n int) uint64 {
		value, _ := strconv.ParseUint(fields[n-3], 10, 64)
		return value
	}
	return proc{
		identity: identity{pid: pid, started: field(22)},
		name:     string(stat[left+1 : right]),
		parent:   int(field(4)),
		group:    int(field(5)),
		session:  int(field(6)),
		stopped:  fields[0] == "T",
		blocked:  fields[0] == "D",
		zombie:   fields[0] == "Z" && field(20) <= 1, // threads can outlive the main one
	}, nil
}

// signal sends sig to p, unless its pid has passed to another process.
// With wake, a stopped process is continued so that it can act on sig.
func (p proc) signal(sig syscall.Signal, wake bool) {
	handle, err := os.FindProcess(p.pid) // a pidfd, so the check below stays true
	if err != nil {
		return
	}
	defer func() { _ = handle.Release() }()
	now, err := readProc(p.pid)
	if err != nil || now.identity != p.identity {
		return
	}
	if handle.Signal(sig) == nil && wake && now.stopped {
		_ = handle.Signal(syscall.SIGCONT)
	}
}

// family maps a pid to its children. It is not an instant's picture: processes
// fork and exit while it is read.
type family map[int][]proc

func scanProcs() (family, error) { return scanProcsWhile(func() bool { return true }) }

// scanProcsWhile returns what it has so far once patient says no.
func scanProcsWhile(patient func() bool) (family, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	f := family{}
	for _, entry := range entries {
		if !patient() {
			break
		}
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, err := readProc(pid); err == nil {
				f[p.parent] = append(f[p.parent], p)
			}
		}
	}
	return f, nil
}

// withDescendants returns roots and everything below them, parents first.
func (f family) withDescendants(roots []proc) []proc {
	all := append([]proc(nil), roots...)
	for i := 0; i < len(all); i++ {
		all = append(all, f[all[i].pid]...)
	}
	return all
}

// kill sends SIGKILL to roots and their descendants. Roots are our own children,
// and must not be reaped meanwhile: that keeps their group ids from being reused.
func (f family) kill(roots []proc) {
	// Killing a group also catches a process that forks and exits faster than we
	// can scan. Only in our own session could a group hold strangers.
	session, _ := unix.Getsid(0)
	for _, p := range roots {
		if p.session != session && p.group > 1 {
			_ = syscall.Kill(-p.group, syscall.SIGKILL)
		}
	}
	killAll(f.withDescendants(roots))
}
