package supervise

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func (s scene) socket(name string) *os.File {
	file := os.NewFile(uintptr(must(syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0))), name)
	s.Cleanup(func() { _ = file.Close() })
	return file
}

// Not parallel: it sets PATH, and a fork while a script is being written makes that busy.
func TestCommandsThatCannotRun(t *testing.T) {
	s, dir := newScene(t), t.TempDir()
	t.Setenv("PATH", dir)
	s.check(os.WriteFile(filepath.Join(dir, "plain"), []byte("#!/bin/sh\n"), 0o644))
	s.check(os.WriteFile(filepath.Join(dir, "crlf"), []byte("#!/bin/sh\r\n"), 0o755))
	s.check(os.WriteFile(filepath.Join(dir, "text"), []byte("true\n"), 0o755))
	for name, want := range map[string]error{
		"absent": ErrNotFound, dir + "/absent": ErrNotFound, "crlf": ErrNotFound,
		"plain": ErrNotExecutable, dir + "/plain": ErrNotExecutable, dir: ErrNotExecutable, "text": ErrNotExecutable,
	} {
		c := Command{Args: []string{name}}
		_, asHook := reaper.Run(t.Context(), c)
		_, asApp := reaper.Start(c, Options{})
		_, viaShim := reaper.Start(c, Options{Sockets: []*os.File{s.socket("web")}})
		for _, err := range []error{asHook, asApp, viaShim} {
			if !errors.Is(err, want) || !strings.Contains(err.Error(), name) {
				t.Errorf("%s: got %v, want %v", name, err, want)
			}
		}
	}
	if _, err := reaper.Start(Command{}, Options{}); err == nil {
		t.Error("an empty command started")
	}
}

func TestArgumentsAndEnvironmentArriveUnchanged(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	tree := s.startCommand(Command{Args: []string{"sh", "-c", "kill -STOP $$", "", "caf\xe9 $x"}, Env: []string{"A=old", "B=\xff", "A=new"}}, Options{})
	s.until("the app to stop itself", func() bool { return must(readProc(tree.PID())).stopped })
	for file, want := range map[string]string{"cmdline": "sh\x00-c\x00kill -STOP $$\x00\x00caf\xe9 $x\x00", "environ": "B=\xff\x00A=new\x00"} {
		if got := must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", tree.PID(), file))); string(got) != want {
			t.Errorf("%s is %q, want %q", file, got, want)
		}
	}
}

// Not parallel: it needs our own descriptors to stay as they are.
func TestAppGetsItsSocketsAndNoOtherDescriptor(t *testing.T) {
	s := newScene(t)
	for _, sockets := range [][]*os.File{nil, {s.socket("web"), s.socket("admin")}} {
		tree := s.start(`kill -STOP $$; echo listen $LISTEN_PID $LISTEN_FDS $LISTEN_FDNAMES >$LOG`, Options{Sockets: sockets})
		s.until("the app to stop itself", func() bool { return must(readProc(tree.PID())).stopped })
		dir := fmt.Sprintf("/proc/%d/fd/", tree.PID())
		for _, entry := range must(os.ReadDir(dir)) {
			var fd int
			must(fmt.Sscan(entry.Name(), &fd))
			if fd >= 3+len(sockets) && !inheritable(fd) {
				t.Errorf("fd %d leaked: %s", fd, must(os.Readlink(dir+entry.Name())))
			}
		}
		for i, socket := range sockets {
			if !os.SameFile(must(socket.Stat()), must(os.Stat(fmt.Sprint(dir, 3+i)))) {
				t.Errorf("fd %d is not %s", 3+i, socket.Name())
			}
			if must(unix.FcntlInt(descriptor(socket), unix.F_GETFL, 0))&unix.O_NONBLOCK == 0 {
				t.Errorf("%s was made blocking", socket.Name())
			}
		}
		tree.Signal(syscall.SIGCONT)
		s.ends(tree, 0)
		if got, want := s.see("listen"), fmt.Sprint(tree.PID(), " 2 web:admin"); sockets != nil && got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDescriptorsThatTheUserLeftOpenReachTheApp(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	log := must(os.OpenFile(s.log, os.O_WRONLY|os.O_APPEND, 0))
	defer func() { _ = log.Close() }()
	attr := &syscall.ProcAttr{Files: []uintptr{0, 1, 2, log.Fd()}, Sys: &syscall.SysProcAttr{}}
	s.exits(s.supervisor("plain", `echo three >&3`, attr), 0)
	s.see("three")
}

func TestRunsAsAnotherUser(t *testing.T) {
	t.Parallel()
	needRoot(t)
	s := newScene(t)
	c := s.sh(`[ "$(id -u) $(id -G) $HOME $USER $LOGNAME" = "4321 8765 99 /srv app app" ]`)
	c.User = &User{UID: 4321, GID: 8765, Groups: []uint32{99}, Name: "app", Home: "/srv"}
	_, err := reaper.Run(t.Context(), c)
	s.check(err)
	s.ends(s.startCommand(c, Options{}), 0)
	s.ends(s.startCommand(c, Options{Sockets: []*os.File{s.socket("web")}}), 0)
}
