package main

import (
	"bytes"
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
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testnet"
)

const (
	locatorName  = "locator"
	metricsAddr  = "127.0.0.1:9090" // on the member's own host
	restartDelay = 100 * time.Millisecond
)

var errNoTarget = errors.New("it is not running")

// A member is a host with a small disk, and a service manager that keeps a supervisor running there.
type member struct {
	cluster *cluster
	name    string
	home    string
	flags   []string
	host    *testnet.Host
	filling sync.Mutex
	gone    chan struct{}

	mu      sync.Mutex
	process *os.Process
	retired bool
}

func (c *cluster) addMember(name string, flags []string) (err error) {
	m := &member{cluster: c, name: name, home: c.dir.path(name), flags: flags, gone: make(chan struct{})}
	if m.host, err = c.net.AddHost(); err != nil {
		return err
	}
	if err = os.MkdirAll(m.disk(), 0o700); err != nil {
		return err
	}
	if err = syscall.Mount("tmpfs", m.disk(), "tmpfs", 0, "size=48m"); err != nil {
		return fmt.Errorf("cannot mount a tmpfs at %s: %w", m.disk(), err)
	}
	c.later(func() error { return syscall.Unmount(m.disk(), syscall.MNT_DETACH) })
	c.members = append(c.members, m)
	return nil
}

func (m *member) disk() string       { return filepath.Join(m.home, "disk") }
func (m *member) socket() string     { return filepath.Join(m.home, "api.sock") }
func (m *member) gossipAddr() string { return m.host.Addr.String() + ":10334" }

func (m *member) commandLine(joinFlag, app string) []string {
	c := m.cluster
	flags := []string{
		joinFlag, "--name", m.name, "--socket", m.socket(), "--data-dir", filepath.Join(m.disk(), "data"),
		"--bind", m.gossipAddr(), "--secret-file", c.dir.path("secret"), "--http", metricsAddr,
		"--lease", c.lease.String(), "--timeout", c.lease.String(),
	}
	if m.name == locatorName {
		return m.host.Command(slices.Concat([]string{c.binary, "locator"}, flags)...)
	}
	return m.host.Command(slices.Concat([]string{c.binary, "run", "--kill-after=1s"}, flags, m.flags, []string{"--", app, appCommand, m.home})...)
}

// serve runs argv again whenever it exits, until the member is retired.
func (m *member) serve(argv []string) {
	go func() {
		defer close(m.gone)
		runtime.LockOSThread() // the death signal comes when the parent thread ends
		for m.runOnce(argv) {
			time.Sleep(restartDelay)
		}
	}()
}

func (m *member) runOnce(argv []string) (again bool) {
	cmd, err := m.start(argv)
	if err != nil {
		m.cluster.complain("cannot start %s: %w", m.name, err)
	}
	if cmd == nil {
		return false
	}
	_ = cmd.Wait()
	m.cluster.noteExit(m, cmd.ProcessState)
	return true
}

// start gives no command once the member is retired.
func (m *member) start(argv []string) (*exec.Cmd, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.retired {
		return nil, nil
	}
	log, err := os.OpenFile(filepath.Join(m.home, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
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
func (c *cluster) noteExit(m *member, state *os.ProcessState) {
	const bySignal, fenced, abandoned, ownError, appKilled = -1, 123, 124, 125, 128 + int(syscall.SIGKILL)
	code := state.ExitCode()
	if !slices.Contains([]int{0, bySignal, fenced, abandoned, appKilled}, code) && (code != ownError || !m.lackedStorage()) {
		c.complain("%s ended with %s at %s", m.name, state, time.Now().Format(time.TimeOnly))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.exits[state.String()]++
}

// lackedStorage tells whether the run that has just ended could not start for a
// reason that the manual gives.
func (m *member) lackedStorage() bool {
	log, _ := os.ReadFile(filepath.Join(m.home, "log"))
	lastError, _, _ := strings.Cut(string(log[max(bytes.LastIndex(log, []byte("level=ERROR")), 0):]), "\n")
	return strings.Contains(lastError, syscall.ENOSPC.Error()) || strings.Contains(lastError, "gave up waiting for the database")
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
	case <-time.After(patience):
		return fmt.Errorf("%s has not exited after %s", m.name, patience)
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
