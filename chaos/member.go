package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testdisk"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testnet"
)

const (
	locatorName = "locator"
	metricsAddr = "127.0.0.1:9090" // on the member's own host
	// A disk has room for the log, and for a few snapshots of the large state.
	diskBytes, diskBytesPerSecond = 512 << 20, 128 << 20
	restartDelay                  = 100 * time.Millisecond
)

var errNoTarget = errors.New("it is not running")

// A member is a host with a disk, and a service manager that keeps a supervisor running there.
type member struct {
	cluster *cluster
	name    string
	home    string
	flags   []string
	host    *testnet.Host
	gone    chan struct{}
	old     atomic.Bool // its next supervisor is the release's
	judged  int         // how much of its log

	disk      *testdisk.Disk // nil unless it can be faulted
	diskFault sync.Mutex

	mu      sync.Mutex
	process *os.Process
	starts  int
	retired bool
}

func (c *cluster) addMember(name string, flags []string) (err error) {
	m := &member{cluster: c, name: name, home: c.dir.path(name), flags: flags, gone: make(chan struct{})}
	if m.host, err = c.net.AddHost(); err != nil {
		return err
	}
	c.members = append(c.members, m)
	// In memory, since a stall of the real disk would be one of all members.
	if err = os.MkdirAll(m.storage(), 0o700); err != nil {
		return err
	}
	if err = syscall.Mount("tmpfs", m.storage(), "tmpfs", 0, ""); err != nil {
		return fmt.Errorf("cannot mount a tmpfs at %s: %w", m.storage(), err)
	}
	c.later(func() error { return syscall.Unmount(m.storage(), syscall.MNT_DETACH) })
	if c.log != onRaft || c.idle {
		return nil
	}
	if m.disk, err = testdisk.NewXFS(m.storage(), int64(diskBytes+c.sized(diskBytesPerSecond))); err == nil {
		c.later(m.disk.Close)
	}
	return err
}

func (m *member) dataDir() string {
	if m.disk != nil {
		return filepath.Join(m.disk.Path(), "data")
	}
	return filepath.Join(m.storage(), "data")
}

func (m *member) storage() string    { return filepath.Join(m.home, "storage") }
func (m *member) logPath() string    { return filepath.Join(m.home, "log") }
func (m *member) socket() string     { return filepath.Join(m.home, socketFile) }
func (m *member) gossipAddr() string { return m.host.Addr.String() + ":10334" }

func (m *member) arguments(joinFlag, app string) []string {
	c := m.cluster
	flags := []string{
		joinFlag, "--name", m.name, "--socket", m.socket(), "--data-dir", m.dataDir(),
		"--bind", m.gossipAddr(), "--secret-file", c.dir.path("secret"), "--http", metricsAddr,
		"--lease", c.lease.String(), "--timeout", c.lease.String(),
	}
	if m.name == locatorName {
		return slices.Concat([]string{"locator"}, flags)
	}
	return slices.Concat([]string{"run", "--kill-after=1s"}, flags, m.flags, []string{"--", app, appCommand, m.home})
}

// serve runs the supervisor again whenever it exits, until the member is retired.
func (m *member) serve(args []string) {
	go func() {
		defer close(m.gone)
		runtime.LockOSThread() // the death signal comes when the parent thread ends
		for m.runOnce(args) {
			time.Sleep(restartDelay)
		}
	}()
}

func (m *member) runOnce(args []string) (again bool) {
	earlier, _ := os.ReadFile(m.logPath())
	cmd, err := m.start(args)
	if err != nil {
		m.cluster.complain("cannot start %s: %w", m.name, err)
	}
	if cmd == nil {
		return false
	}
	_ = cmd.Wait()
	log, _ := os.ReadFile(m.logPath())
	m.noteExit(cmd.ProcessState, string(log[min(len(earlier), len(log)):]))
	return true
}

// start gives no command once the member is retired.
func (m *member) start(args []string) (*exec.Cmd, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.retired {
		return nil, nil
	}
	log, err := os.OpenFile(m.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	binary := m.cluster.binary
	if m.old.Load() {
		binary = m.cluster.release
	} else if i := slices.Index(args, suspendFlag); i >= 0 && m.starts%2 == 0 {
		args = slices.Replace(slices.Clone(args), i, i+1, serveFlag)
	}
	m.starts++
	argv := m.host.Command(append([]string{binary}, args...)...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	m.process = cmd.Process
	return cmd, nil
}

// noteExit complains of an end that no fault explains, such as a panic.
func (m *member) noteExit(state *os.ProcessState, log string) {
	const bySignal, fenced, abandoned, ownError, appKilled = -1, 123, 124, 125, 128 + int(syscall.SIGKILL)
	c, code := m.cluster, state.ExitCode()
	c.timeline.Printf("%s ended with %s", m.name, state)
	c.score.add(exits, state.String(), 1)
	switch {
	case m.leftBehind(log):
		m.upgrade()
	case slices.Contains([]int{0, bySignal, abandoned, appKilled}, code):
	case code == fenced && lapseLine.MatchString(log): // which is then judged
	case code == ownError && lackedStorage(log):
	default:
		c.complain("%s ended with %s at %s: %s", m.name, state, time.Now().Format(clock), lastError(log))
	}
}

func lastError(log string) string {
	line, _, _ := strings.Cut(log[max(strings.LastIndex(log, "level=ERROR"), strings.LastIndex(log, "panic: "), 0):], "\n")
	return line
}

// lackedStorage tells whether a run could not start for a reason that the manual gives.
func lackedStorage(log string) bool {
	last := lastError(log)
	return strings.Contains(last, syscall.ENOSPC.Error()) || strings.Contains(last, "gave up waiting for the database")
}

func (m *member) supervisor() (*os.Process, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process == nil {
		return nil, errNoTarget
	}
	return m.process, nil
}

// app takes hold of the process first and identifies it then, so that a pid
// that was used again is never signalled.
func (m *member) app() (*os.Process, error) {
	text, _ := os.ReadFile(filepath.Join(m.home, pidFile))
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return nil, errNoTarget
	}
	process, err := os.FindProcess(pid)
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if _, args, _ := strings.Cut(string(commandLine), "\x00"); err != nil || args != appCommand+"\x00"+m.home+"\x00" {
		return nil, errNoTarget
	}
	return process, nil
}

// retire signals the supervisor, and starts no other.
func (m *member) retire(sig syscall.Signal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.retired = true; m.process != nil {
		_ = m.process.Signal(sig) // fails only if it has exited
	}
}

func (m *member) awaitGone() error {
	select {
	case <-m.gone:
	case <-time.After(waitLimit):
		return fmt.Errorf("%s has not exited after %s", m.name, waitLimit)
	}
	return await(context.Background(), "the app of "+m.name+" to end", func() error {
		if _, err := m.app(); err == nil {
			return errors.New("it has outlived its supervisor")
		}
		return nil
	})
}

func (m *member) abolish() error {
	m.retire(syscall.SIGKILL)
	return m.awaitGone()
}
