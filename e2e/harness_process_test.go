package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A process is a child of the test. It is killed when the test ends, and its
// output is shown if the test failed.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd // may be changed until launch
	output string    // a folder: Wait would block on a pipe that an orphan holds
	done   chan struct{}
}

// newProcess gives the command env and almost nothing of the test's own environment.
func newProcess(t *testing.T, env []string, argv ...string) *process {
	t.Helper()
	listSources()
	p := &process{t: t, cmd: exec.Command(argv[0], argv[1:]...), output: tempDir(t), done: make(chan struct{})}
	p.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}, env...)
	p.cmd.Stdout, p.cmd.Stderr = p.create("stdout"), p.create("stderr")
	return p
}

func (p *process) create(name string) *os.File {
	p.t.Helper()
	file, err := os.OpenFile(filepath.Join(p.output, name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	must(p.t, err)
	p.t.Cleanup(func() { _ = file.Close() })
	return file
}

func (p *process) launch() *process {
	p.t.Helper()
	must(p.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // The outcome is in ProcessState.
		close(p.done)
	}()
	p.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.done
		if strings.Contains(p.stdout()+p.stderr(), "WARNING: DATA RACE") {
			p.t.Error("the race detector found a race")
		}
		if p.t.Failed() {
			p.t.Logf("%s: %s\n%s%s", p.cmd, p.cmd.ProcessState, p.stdout(), p.stderr())
		}
	})
	return p
}

func (p *process) stdout() string { return readFile(p.t, filepath.Join(p.output, "stdout")) }
func (p *process) stderr() string { return readFile(p.t, filepath.Join(p.output, "stderr")) }

func (p *process) signal(sig os.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(sig))
}

func (p *process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// await is eventually, but fails at once if the process exits first.
func (p *process) await(what string, holds func() bool) {
	p.t.Helper()
	eventually(p.t, what, func() bool {
		p.t.Helper()
		wasRunning, held := p.running(), holds()
		if !held && !wasRunning {
			p.t.Fatalf("%s while waiting for %s", p.cmd.ProcessState, what)
		}
		return held
	})
}

func (p *process) waitLog(text string) {
	p.t.Helper()
	p.await(strconv.Quote(text)+" in the log", func() bool { return strings.Contains(p.stderr(), text) })
}

// wait returns the exit code, or -1 for death by a signal.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(waitLimit):
		p.t.Fatalf("gave up waiting for the exit of %s", p.cmd)
	}
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) wantExit(code int) *process {
	p.t.Helper()
	if got := p.wait(); got != code {
		p.t.Fatalf("%s: exit code %d, want %d", p.cmd, got, code)
	}
	return p
}
