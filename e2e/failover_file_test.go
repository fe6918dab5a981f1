package e2e

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

func TestFailoverFileNeverHasTwoAppsActive(t *testing.T) {
	s := newSAN(t)
	s.program = binary
	blows := rounds(10, killed, killed)
	if *manyRounds {
		blows = rounds(52, killed, killed, killed, killed, killed)
	}
	live := s.begin("a")
	s.waitTurn(0, "a")
	for i, b := range blows {
		name := []string{"b", "a"}[i%2]
		next := s.standBy(name)
		began := time.Now()
		live.suffer(b)
		s.waitTurn(i+1, name)
		live.wantExit(b.exit)
		if b.slow {
			notBefore(t, "the take-over after a "+b.name, began, standbyLease)
		}
		live = next
	}
	s.wantOneAtATime(len(blows) + 1)
}

func TestFailoverFileNeedsNoWaitAfterACleanRelease(t *testing.T) {
	s := newSAN(t)
	a := s.begin("a")
	s.waitTurn(0, "a")
	// Its wait for silence would outlast the test.
	b := prepare(t, spec{stage: s.stage, app: liveApp("b"), flags: []string{"--standby-file", s.file, "--lease=10m"}})
	b.launch()
	b.waitState("standby")
	equal(t, "ready in standby", b.status().Ready, false)
	a.suffer(crashed)
	s.waitTurn(1, "b")
}

func TestFailoverFileStaysLockedUntilTheTreeIsDead(t *testing.T) {
	s := newSAN(t)
	a := s.begin("a")
	s.waitTurn(0, "a")
	app := a.status().AppPID
	file := ok(os.Open(s.file))(t)
	defer file.Close()
	a.suffer(killed)
	must(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	equal(t, "the app lives once the lock is free", alive(app), false)
	writes := func() string { return readFile(t, filepath.Join(s.dir, "writes")) }
	last := writes()
	throughout(t, 200*time.Millisecond, "its worker writes no more", func() bool { return writes() == last })
}

func TestFailoverFileFencesWhenItIsTamperedWith(t *testing.T) {
	for name, tamper := range map[string]func(path string) error{
		"deleted": os.Remove,
		"replaced by a copy": func(path string) error {
			text, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path+".new", text, 0o600), os.Rename(path+".new", path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSAN(t)
			a, _ := s.pair()
			s.linger()
			must(t, tamper(s.file))
			a.wantExit(123)
			contains(t, "log", a.stderr(), "fenced", "removed or replaced")
			s.waitTurn(1, "b")
			s.wantOneAtATime(2)
		})
	}
}

func TestFailoverFileFencesAFrozenSupervisor(t *testing.T) {
	s := newSAN(t)
	a, _ := s.pair()
	app := a.status().AppPID
	a.signal(syscall.SIGSTOP)
	eventually(t, "the guard to kill the app", func() bool { return !alive(app) })
	a.signal(syscall.SIGCONT)
	a.wantExit(123)
	s.waitTurn(1, "b")
	s.wantOneAtATime(2)
}

func TestFailoverFileHandsOverTheDataFolder(t *testing.T) {
	s := newSAN(t)
	a, b := s.pair()
	a.call("map/put", object{"map": "m", "key": "k", "value": "kept"})
	session := a.call("session/open", object{"durable": true})["session"]
	a.call("tx/begin", object{"session": session, "id": "doubt"})
	a.call("lock/acquire", object{"session": session, "key": "row"})
	a.call("tx/prepare", object{"tx": "doubt"})
	a.call("tx/begin", object{"session": session, "id": "active"})
	wantRefusal(t, b.post("map/get", object{"map": "m", "key": "k"}), http.StatusServiceUnavailable, "unavailable")

	a.suffer(killed)
	s.waitTurn(1, "b")
	equal(t, "the map's value", b.call("map/get", object{"map": "m", "key": "k"})["value"], "kept")
	wantRefusal(t, b.post("session/keepalive", object{"session": session}), http.StatusNotFound, "not_found")
	wantRefusal(t, b.post("tx/commit", object{"tx": "active"}), http.StatusNotFound, "not_found")
	acquire := object{"session": b.openSession(), "key": "row", "wait": 0}
	wantRefusal(t, b.post("lock/acquire", acquire), http.StatusConflict, "locked")
	b.call("tx/commit", object{"tx": "doubt"})
	b.call("lock/acquire", acquire)
}

// countDials returns a socket that leads to another, and how often it was dialled.
func countDials(t *testing.T, socket string) (string, *atomic.Int32) {
	path, dials := filepath.Join(tempDir(t), "counted.sock"), new(atomic.Int32)
	listener := ok(net.Listen("unix", path))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			dials.Add(1)
			if far, err := net.Dial("unix", socket); err == nil {
				for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
					go func() {
						_, _ = io.Copy(ends[0], ends[1])
						_ = ends[0].Close()
					}()
				}
			}
		}
	}()
	return path, dials
}

func TestFailoverFileGoClientWaitsForTheTakeOver(t *testing.T) {
	s := newSAN(t)
	s.program = binary
	a, b := s.pair()
	socket, dials := countDials(t, b.socket)
	ctx, dialled := bounded(t), make(chan error, 1)
	go func() {
		c, err := client.Dial(ctx, socket)
		if err == nil {
			err = c.Close()
		}
		dialled <- err
	}()
	eventually(t, "the client to try again", func() bool { return dials.Load() > 2 })
	a.suffer(stopped)
	must(t, <-dialled)
}

func TestFailoverFileJavaClientWaitsForTheTakeOver(t *testing.T) {
	s := newSAN(t)
	s.program = binary
	example := javaApp(t, "Example")
	a, b := s.pair()
	socket, dials := countDials(t, b.socket)
	java := newProcess(t, []string{"FWDSUPERVISOR_SOCKET=" + socket}, example...).launch()
	java.await("the client to try again", func() bool { return dials.Load() > 2 })
	a.suffer(stopped)
	java.wantExit(0)
}
