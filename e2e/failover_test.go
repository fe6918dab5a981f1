package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// liveApp is the command line of an app of which only one may be active.
func liveApp(name string, flags ...string) []string {
	return append([]string{testApp, "live", "-name", name}, flags...)
}

// A turn is one app's time as the live one.
type turn struct {
	name, session string
	token         uint64
}

func (s stage) turns() (turns []turn) {
	for _, entry := range s.journal() {
		var next turn
		if _, err := fmt.Sscanf(entry, "%s is live %s %d", &next.name, &next.session, &next.token); err == nil {
			turns = append(turns, next)
		}
	}
	return turns
}

// waitTurn waits for the turn of that number, counted from 0, and wants it to be name's.
func (s stage) waitTurn(number int, name string) turn {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("turn ", number, ", of ", name), func() bool { return len(s.turns()) > number })
	got := s.turns()[number]
	equal(s.t, "the live app", got.name, name)
	return got
}

// wantOneAtATime checks that so many apps wrote to their file, none of them
// after the next had begun, and that the tokens rose from each to the next.
func (s stage) wantOneAtATime(apps int) {
	s.t.Helper()
	writers := slices.Compact(strings.Fields(readFile(s.t, filepath.Join(s.dir, "writes"))))
	if len(writers) != apps {
		s.t.Errorf("want %d apps to write in turn, got: %v", apps, writers)
	}
	turns := s.turns()
	for i := 1; i < len(turns); i++ {
		equal(s.t, fmt.Sprint("the token rises in turn ", i), turns[i].token > turns[i-1].token, true)
	}
}

// linger has the live app's worker ignore the stop signal, until undo is called.
func (s stage) linger() (undo func()) {
	s.release("linger")
	return func() { must(s.t, os.Remove(filepath.Join(s.dir, "linger.released"))) }
}

// A blow ends a live server's turn.
type blow struct {
	name string
	exit int  // the supervisor's code
	slow bool // the successor waits for a lease
}

var (
	stopped     = blow{"stop", 0, false}
	crashed     = blow{"app crash", 128 + int(syscall.SIGKILL), false}
	killed      = blow{"supervisor kill", -1, true}
	partitioned = blow{"partition", 123, true}
)

var manyRounds = flag.Bool("many", false, "run the take-overs and a member's stops 50 times or more, and not 10")

// rounds alternates stops and crashes, and spreads the slow blows among them.
func rounds(n int, slow ...blow) (blows []blow) {
	for i := range n {
		blows = append(blows, []blow{stopped, stopped, crashed, crashed}[i%4])
	}
	for i, b := range slow {
		blows[(i+1)*n/(len(slow)+1)] = b
	}
	return blows
}

func (s *supervisor) suffer(b blow) {
	s.t.Helper()
	switch b {
	case stopped:
		s.signal(syscall.SIGTERM)
	case killed:
		s.signal(syscall.SIGKILL)
	case crashed:
		pid := s.status().AppPID
		if pid <= 0 {
			s.t.Fatal("the live server has no app")
		}
		must(s.t, syscall.Kill(pid, syscall.SIGKILL))
	}
}

const standbyLease = 4 * time.Second

// A san is storage that servers share: for their standby file and their data folder.
type san struct {
	stage
	t       *testing.T
	file    string
	data    string
	program string
}

func newSAN(t *testing.T) san {
	t.Helper()
	long(t)
	dir := tempDir(t)
	return san{newStage(t), t, filepath.Join(dir, "standby"), filepath.Join(dir, "data"), raceBinary}
}

func (s san) begin(name string) *supervisor {
	s.t.Helper()
	server := prepare(s.t, spec{program: s.program, stage: s.stage, app: liveApp(name), flags: []string{
		"--name", name, "--standby-file", s.file, "--data-dir", s.data, "--lease", standbyLease.String(),
	}})
	server.launch()
	return server
}

func (s san) standBy(name string) *supervisor {
	s.t.Helper()
	server := s.begin(name)
	server.waitStatus("the wait for the lock", func(got status) bool {
		return got.State == "standby" && strings.Contains(got.WaitingFor.Text, "the lock on")
	})
	return server
}

// pair starts a as the live server, and b in standby.
func (s san) pair() (a, b *supervisor) {
	s.t.Helper()
	a = s.begin("a")
	s.waitTurn(0, "a")
	return a, s.standBy("b")
}
