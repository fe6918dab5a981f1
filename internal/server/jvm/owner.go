package jvm

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/sockdiag"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// isOwn tells whether a connection to a JVM comes from a gate, a hook, a probe or that
// JVM itself. The app's other processes are not ours: one may be its load balancer.
// What cannot be found out is taken to be ours, which fails no work.
func (s *Set) isOwn(jvmPID int, client, server string) bool {
	from, fromErr := netip.ParseAddrPort(client)
	to, toErr := netip.ParseAddrPort(server)
	if fromErr != nil || toErr != nil {
		return false
	}
	socket, err := sockdiag.Find(from, to)
	if err != nil {
		// As when the client is in another network namespace, or has hung up.
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, sockdiag.ErrHungUp)
	}
	if has, _ := hasSocket(os.Getpid(), socket); has {
		return true
	}
	if has, _ := hasSocket(jvmPID, socket); has {
		return true
	}
	for _, pid := range s.hookProcesses() {
		// Without CAP_SYS_PTRACE even root may not look into another account's process.
		if has, err := hasSocket(pid, socket); has || errors.Is(err, fs.ErrPermission) {
			return true
		}
	}
	return false
}

func hasSocket(pid int, socket sockdiag.Socket) (bool, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false, err
	}
	targets, err := process.FileDescriptorTargets()
	if err == nil && len(targets) > 0 && !slices.ContainsFunc(targets, func(target string) bool { return target != "" }) {
		err = fs.ErrPermission // the names could be listed, and none could be read
	}
	return slices.Contains(targets, fmt.Sprintf("socket:[%d]", socket.Inode)), err
}

// hookProcesses are all below us but the guard's.
func (s *Set) hookProcesses() []int {
	if !s.config.HookRuns() {
		return nil
	}
	all, _ := procfs.AllProcs() // we could not have started without /proc
	children := map[int][]int{}
	app := s.config.Processes()
	for _, p := range all {
		stat, err := p.Stat()
		if err == nil && stat.Comm != "fwd-guard" && !slices.ContainsFunc(app, func(own supervise.Process) bool { return own.PID == p.PID }) {
			children[stat.PPID] = append(children[stat.PPID], p.PID)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i]]...)
	}
	return found
}
