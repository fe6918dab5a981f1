package supervise

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

func (s scene) onTerminal(manner, script string) (keyboard *os.File, supervisor *child) {
	keyboard, tty, err := pty.Open()
	s.check(err)
	s.Cleanup(func() { _, _ = keyboard.Close(), tty.Close() })
	attr := &syscall.ProcAttr{Files: []uintptr{tty.Fd(), tty.Fd(), tty.Fd()}, Sys: &syscall.SysProcAttr{Setctty: true}}
	return keyboard, s.supervisor(manner, script, attr)
}

func TestAppReadsTheTerminalButCtrlCStopsTheSupervisor(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	keyboard, supervisor := s.onTerminal("plain", `test -t 0 && read line && exec $SELF worker $line`)
	must(keyboard.WriteString("typed\n"))
	s.pid("typed")
	must(keyboard.WriteString("\x03"))
	s.see("typed SIGTERM")
	s.signal("typed", syscall.SIGUSR2)
	s.exits(supervisor, 7)
	if strings.Contains(s.text(), "SIGINT") {
		t.Error("Ctrl-C reached the app")
	}
}

func TestForegroundAppBorrowsTheTerminal(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	keyboard, supervisor := s.onTerminal("foreground", `read line </dev/tty && exec $SELF worker $line`)
	must(keyboard.WriteString("typed\n"))
	s.pid("typed")
	must(keyboard.WriteString("\x03"))
	s.see("typed SIGINT")
	s.signal("typed", syscall.SIGUSR2)
	s.exits(supervisor, 7)
	s.see("supervisor foreground true")
	if strings.Contains(s.text(), "supervisor stopping") {
		t.Error("Ctrl-C reached the supervisor")
	}
}

func TestForegroundNeedsNoTerminal(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.exits(s.supervisor("foreground", `exit 3`, nil), 3)
}
