package e2e

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// launchOnTerminal makes p the session leader of a new terminal, as `docker run
// -it` does, and returns the keyboard. The screen is p's stdout.
func launchOnTerminal(p *process) (keyboard *os.File) {
	p.t.Helper()
	screen := p.cmd.Stdout
	master, terminal, err := pty.Open()
	must(p.t, err)
	must(p.t, pty.Setsize(master, &pty.Winsize{Rows: 24, Cols: 120}))
	p.t.Cleanup(func() { _ = master.Close() })
	go func() { _, _ = io.Copy(screen, master) }()

	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = terminal, terminal, terminal
	p.cmd.Env = append(p.cmd.Env, "TERM=xterm")
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p.launch()
	must(p.t, terminal.Close())
	return master
}

func press(t *testing.T, keyboard *os.File, keys string) {
	t.Helper()
	_, err := keyboard.WriteString(keys)
	must(t, err)
}

func TestCtrlCDrainsAnAppThatReadsTheTerminal(t *testing.T) {
	long(t)
	gate, upstream := freeAddr(t), freeAddr(t)
	s := prepare(t, spec{app: serve("-read", "-listen", upstream), flags: []string{"--gate", gate + "=" + upstream}})
	keyboard := launchOnTerminal(s.process)
	s.waitState("running")
	press(t, keyboard, "hello\n")
	s.waitNoted("app read hello")

	sent := s.holdRequests("http://"+gate+"/hold/slow", 1)
	s.waitNoted("slow began")
	press(t, keyboard, "\x03")
	s.waitHook("gates")
	s.release("slow")
	equal(t, "requests completed", sent.completed(), 1)
	s.wantExit(0)
	s.wantJournal("app started", "app read hello", "slow began", "slow ended", "app got SIGTERM", "app exited")
}

func TestProgressIsLiveOnATerminalAndPlainInAPipe(t *testing.T) {
	long(t)
	for _, command := range []string{"drain", "stop"} {
		for output, live := range map[string]bool{"terminal": true, "pipe": false} {
			t.Run(command+" to a "+output, func(t *testing.T) {
				t.Parallel()
				s, url := startGated(t, spec{program: binary, flags: []string{"--timeout", "-1"}})
				s.holdRequests(url+"/hold/first", 2)
				send(t, url+"/hold/second", 1)
				s.waitRequests(3)
				p := s.command(command)
				if live {
					launchOnTerminal(p)
				} else {
					// Given anything but a file, exec makes a pipe.
					p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(p.cmd.Stdout), io.MultiWriter(p.cmd.Stderr)
					p.launch()
				}
				shown := func() string { return strings.ReplaceAll(p.stdout()+p.stderr(), "\r\n", "\n") }

				p.await("progress", func() bool { return strings.Contains(shown(), "waiting for 3 requests") })
				s.release("first")
				p.await("new progress", func() bool { return strings.Contains(shown(), "waiting for 1 request") })
				s.release("second")
				p.wantExit(0)
				equal(t, "redraws its line", strings.ContainsAny(shown(), "\r\x1b"), live)
			})
		}
	}
}
