package e2e

import (
	"bufio"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestProbesAnswerThroughoutADrainAndAreNotWork(t *testing.T) {
	long(t)
	addr := freeAddr(t)
	s, url := startGated(t, spec{flags: []string{"--http", addr, "--timeout", "1m"}})
	sent := s.holdRequests(url+"/hold/slow", 1)
	s.signal(syscall.SIGTERM)
	s.waitHook("gates")

	throughout(t, time.Second, "the probes answer", func() bool {
		equal(t, "/livez", get(t, "http://"+addr+"/livez").code, http.StatusOK)
		equal(t, "/readyz", get(t, "http://"+addr+"/readyz").code, http.StatusServiceUnavailable)
		must(t, get(t, "http://"+addr+"/metrics").err)
		equal(t, "requests waited for", s.status().WaitingFor.Count, 1)
		return !t.Failed()
	})
	contains(t, "status", s.cli("status").wantExit(0).stdout(), "1 request")
	equal(t, "the API on --http", get(t, "http://"+addr+"/v1/status").code, http.StatusNotFound)

	s.release("slow")
	equal(t, "requests completed", sent.completed(), 1)
	s.wantExit(0)
	equal(t, "finished", s.report().Finished, 1)
}

func TestResumeSparesTheWorkThatADrainWaitedFor(t *testing.T) {
	long(t)
	const timer = 4 * time.Second
	// Each block makes a drain stay in its hook, and returns what lets the next drain pass.
	for hook, phase := range map[string]struct {
		flags []string
		block func(s *supervisor, url string) (unblock func())
	}{
		"gates": {block: func(s *supervisor, url string) func() {
			sent := s.holdRequests(url+"/hold/slow", 1)
			return func() {
				s.release("slow")
				equal(s.t, "requests completed", sent.completed(), 1)
			}
		}},
		"sessions": {[]string{"--session-timeout", timer.String()}, func(s *supervisor, url string) func() {
			socket := dialEcho(s.t, url)
			return func() {
				must(s.t, socket.echo())
				socket.close()
			}
		}},
	} {
		t.Run(hook, func(t *testing.T) {
			t.Parallel()
			s, url := startGated(t, spec{flags: phase.flags, yaml: heldHooks("A", "B")})
			s.release("A")
			s.release("B")
			unblock := phase.block(s, url)
			drain := s.postLater("drain", object{"timeout": (timer + time.Second).String()})
			equal(t, "state", s.waitHook(hook).State, "suspending")
			s.call("resume", object{})
			wantRefusal(t, <-drain, http.StatusConflict, "conflict")
			resumes := slices.DeleteFunc(s.journal(), func(entry string) bool { return !strings.HasPrefix(entry, "resume") })
			equal(t, "journal of the resume", resumes, []string{"resume A", "resume B"})
			throughout(t, timer+2*time.Second, "ready, with no old timer firing", func() bool {
				got := s.status()
				return got.State == "running" && got.Ready && get(t, url).code == http.StatusOK
			})
			s.call("tx/rollback", object{"tx": s.begin()})

			unblock()
			before := len(s.journal())
			s.cli("drain").wantExit(0)
			equal(t, "journal of the next drain", s.journal()[before:],
				[]string{"announce B", "announce A", "B began", "B ended", "A began", "A ended"})
		})
	}
}

func TestStartSuspended(t *testing.T) {
	long(t)
	gate, upstream := freeAddr(t), freeAddr(t)
	s := prepare(t, spec{
		app: serve("-listen", upstream), yaml: heldHooks("A"),
		flags: []string{"--start-suspended", "--gate", gate + "=" + upstream},
	})
	s.launch()
	s.waitState("suspended")
	s.waitNoted("app started")
	s.cli("health").wantExit(1)
	equal(t, "request while suspended", get(t, "http://"+gate).code, http.StatusServiceUnavailable)
	wantRefusal(t, s.post("tx/begin", object{"session": s.openSession()}), http.StatusServiceUnavailable, "suspended")

	s.cli("resume").wantExit(0)
	s.cli("health").wantExit(0)
	equal(t, "request once resumed", get(t, "http://"+gate).code, http.StatusOK)
	s.wantJournal("app started", "resume A")
}

func TestAdmittedRequestMayStillBeginATransaction(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{})
	s.holdRequests(url+"/hold/slow", 1)
	s.signal(syscall.SIGTERM)
	s.waitHook("gates")
	tx := s.begin()

	s.release("slow")
	s.waitHook("transactions")
	wantRefusal(t, s.post("tx/begin", object{"session": s.openSession()}), http.StatusServiceUnavailable, "suspended")
	s.call("tx/rollback", object{"tx": tx})
	s.wantExit(0)
}

func TestLockIsHeldThroughTheAppsShutdownCode(t *testing.T) {
	long(t)
	s := start(t, spec{app: serve("-cleanup")})
	holder := s.call("session/open", object{"pid": s.pidOf("app")})["session"]
	s.call("lock/acquire", object{"session": holder, "key": "ledger"})
	s.signal(syscall.SIGTERM)
	s.waitNoted("app-cleanup began")

	wantRefusal(t, s.post("lock/acquire", object{"session": s.openSession(), "key": "ledger", "wait": 0}), http.StatusConflict, "locked")
	s.call("lock/acquire", object{"session": holder, "key": "taken while shutting down"})
	s.release("app-cleanup")
	s.wantExit(0)
	equal(t, "result of the locks", s.report().hook("locks").Result, "ok")
}

func TestEventsTellEveryChangeOfState(t *testing.T) {
	long(t)
	s := start(t, spec{})
	stream, err := s.client().Get("http://localhost/v1/events")
	must(t, err)
	defer func() { _ = stream.Body.Close() }()
	contains(t, "content type", stream.Header.Get("Content-Type"), "text/event-stream")
	s.call("drain", object{})
	s.call("resume", object{})
	s.call("drain", object{})
	equal(t, "exit code in the reply", s.call("stop", object{})["exit_code"], any(0.0))

	states := []string{"running"}
	for lines := bufio.NewScanner(stream.Body); lines.Scan(); {
		if data, ok := strings.CutPrefix(lines.Text(), "data:"); ok {
			if state := decode[struct{ State string }](t, data).State; state != "" {
				states = append(states, state)
			}
		}
	}
	equal(t, "states", slices.Compact(states), []string{
		"running", "pre-suspend", "suspending", "suspended",
		"running", "pre-suspend", "suspending", "suspended", "stopping",
	})
	s.wantExit(0)
}

func TestOnlyAStopTellsSystemdStopping(t *testing.T) {
	long(t)
	path := filepath.Join(tempDir(t), "notify")
	manager, err := net.ListenPacket("unixgram", path)
	must(t, err)
	t.Cleanup(func() { _ = manager.Close() })
	must(t, manager.SetDeadline(time.Now().Add(waitLimit)))
	readUntil := func(text string) (all string) {
		for buffer := make([]byte, 4096); !strings.Contains(all, text); {
			n, _, err := manager.ReadFrom(buffer)
			if err != nil {
				t.Fatalf("%v while waiting for %q after:\n%s", err, text, all)
			}
			all += string(buffer[:n]) + "\n"
		}
		return all
	}

	s := start(t, spec{env: []string{"NOTIFY_SOCKET=" + path}})
	readUntil("READY=1")
	drain := s.cli("drain")
	equal(t, "STOPPING on a drain", strings.Contains(readUntil("STATUS=suspended"), "STOPPING=1"), false)
	drain.wantExit(0)
	s.cli("resume").wantExit(0)
	equal(t, "STOPPING while suspended", strings.Contains(readUntil("STATUS=running"), "STOPPING=1"), false)
	s.signal(syscall.SIGTERM)
	readUntil("STOPPING=1")
	s.wantExit(0)
}
