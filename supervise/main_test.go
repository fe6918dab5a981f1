package supervise

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const waitLimit = 30 * time.Second

var reaper *Reaper

// The test binary also plays the programs under test: "$SELF ROLE ARG...".
var roles = map[string]func(args []string) int{
	"worker":     playWorker,
	"supervisor": playSupervisor,
	"setsid": func(args []string) int {
		must(syscall.Setsid())
		return playWorker(args)
	},
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		syscall.Exit(roles[os.Args[1]](os.Args[2:]))
	}
	reaper = must(NewReaper())
	code := m.Run()
	reaper.Close()
	os.Exit(code)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func note(words ...any) {
	log := must(os.OpenFile(os.Getenv("LOG"), os.O_WRONLY|os.O_APPEND, 0))
	must(fmt.Fprintln(log, words...))
	_ = log.Close()
}

// playWorker notes each signal and stays, like a server that is slow to shut
// down, until SIGUSR2 makes it exit 7.
func playWorker(args []string) int {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1, syscall.SIGUSR2)
	note(args[0], "pid", os.Getpid())
	for sig := range signals {
		if sig == syscall.SIGUSR2 {
			break
		}
		note(args[0], unix.SignalName(sig.(syscall.Signal)))
	}
	return 7
}

// playSupervisor supervises the script args[1], in the manner args[0].
func playSupervisor(args []string) int {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	r := must(NewReaper())
	command := Command{Args: []string{"sh", "-c", args[1]}, Env: os.Environ()}
	options := Options{Foreground: args[0] == "foreground"}
	switch args[0] {
	case "hook":
		must(r.Run(context.Background(), command))
		return 0
	case "init":
		if err := syscall.Mount("proc", "/proc", "proc", 0, ""); err != nil {
			panic(err)
		}
		stray := strings.TrimSpace(string(must(r.Run(context.Background(), Command{Args: []string{"sh", "-c", "sleep 0.05 & echo $!"}, Env: os.Environ()}))))
		for exists(must(strconv.Atoi(stray))) {
			time.Sleep(time.Millisecond)
		}
	case "lease":
		options.KillAt = time.Now().Add(time.Second)
	case "nohup":
		signal.Ignore(syscall.SIGHUP, syscall.SIGINT)
	}
	tree, err := r.Start(command, options)
	if err != nil {
		note("supervisor error", err)
		return 125
	}
	note("supervisor pid", os.Getpid())
	note("child pid", tree.PID())
	if args[0] == "lease" {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
	select {
	case <-stop:
		note("supervisor stopping")
		tree.Stop()
	case <-tree.Exited():
	}
	<-tree.Empty()
	note("supervisor overdue", tree.Overdue())
	note("supervisor foreground", ownsTerminal())
	return tree.ExitCode()
}

// scene is one test's processes and the log that they share.
type scene struct {
	testing.TB
	log string
}

func newScene(t testing.TB) scene {
	s := scene{t, filepath.Join(t.TempDir(), "log")}
	s.check(os.WriteFile(s.log, nil, 0o600))
	return s
}

func (s scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) sh(script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Env: append(os.Environ(), "LOG="+s.log, "SELF="+must(os.Executable()))}
}

func (s scene) start(script string, o Options) *Tree {
	s.Helper()
	return s.startCommand(s.sh(script), o)
}

func (s scene) startCommand(c Command, o Options) *Tree {
	s.Helper()
	tree, err := reaper.Start(c, o)
	s.check(err)
	s.Cleanup(func() {
		tree.Kill()
		s.await(tree.Empty(), "the tree to be killed")
	})
	return tree
}

// supervisor starts a separate supervisor. A nil attr gives it our stdio.
func (s scene) supervisor(manner, script string, attr *syscall.ProcAttr) *child {
	s.Helper()
	if attr == nil {
		attr = &syscall.ProcAttr{Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{}}
	}
	attr.Env, attr.Sys.Setsid = s.sh("").Env, true
	c, err := reaper.spawn(must(os.Executable()), []string{"test", "supervisor", manner, script}, attr)
	s.check(err)
	s.Cleanup(func() { reaper.signalGroup(c, syscall.SIGKILL) })
	return c
}

func (s scene) text() string { return string(must(os.ReadFile(s.log))) }

func (s scene) await(done <-chan struct{}, what string) {
	s.Helper()
	select {
	case <-done:
	case <-time.After(waitLimit):
		s.Fatalf("gave up waiting for %s; log:\n%s", what, s.text())
	}
}

func (s scene) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s; log:\n%s", what, s.text())
		}
	}
}

// see waits for a line that starts with prefix, and returns the rest of it.
func (s scene) see(prefix string) (rest string) {
	s.Helper()
	s.until(prefix, func() (found bool) {
		_, rest, found = strings.Cut("\n"+s.text(), "\n"+prefix)
		return found
	})
	rest, _, _ = strings.Cut(rest, "\n")
	return strings.TrimSpace(rest)
}

func (s scene) pid(name string) int {
	s.Helper()
	return must(strconv.Atoi(s.see(name + " pid")))
}

func (s scene) signal(name string, sig syscall.Signal) {
	s.Helper()
	s.check(syscall.Kill(s.pid(name), sig))
}

func (s scene) gone(name string) {
	s.Helper()
	pid := s.pid(name)
	s.until(name+" to be gone", func() bool { return !exists(pid) })
}

// terms checks how often a worker has had SIGTERM, once it has caught up on its signals.
func (s scene) terms(name string, want int) {
	s.Helper()
	pings := strings.Count(s.text(), name+" SIGUSR1")
	s.signal(name, syscall.SIGUSR1)
	s.until(name+" to answer", func() bool { return strings.Count(s.text(), name+" SIGUSR1") > pings })
	if got := strings.Count(s.text(), name+" SIGTERM"); got != want {
		s.Fatalf("%s had SIGTERM %d times, want %d", name, got, want)
	}
}

func (s scene) ends(tree *Tree, code int) {
	s.Helper()
	s.await(tree.Empty(), "an empty tree")
	if !isClosed(tree.Exited()) || tree.ExitCode() != code {
		s.Fatalf("exited %v with code %d, want %d; log:\n%s", isClosed(tree.Exited()), tree.ExitCode(), code, s.text())
	}
}

func (s scene) exits(c *child, code int) {
	s.Helper()
	s.await(c.done, "the supervisor to exit")
	if exitCode(c.status) != code {
		s.Fatalf("the supervisor %s, want %d; log:\n%s", describeStatus(c.status), code, s.text())
	}
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip(t.Name() + " needs root")
	}
}

// ProcessReaper is for the example, since a process can have only one.
func ProcessReaper() *Reaper { return reaper }
