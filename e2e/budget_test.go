package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"
)

func TestZeroTimeoutDoesNotWait(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{flags: []string{"--timeout", "0"}, yaml: heldHooks("queue")})
	s.holdRequests(url+"/hold/slow", 2)
	s.begin()
	s.signal(syscall.SIGTERM)

	s.wantExit(124)
	equal(t, "abandoned", s.report().lost(), map[string]int{"request": 2, "transaction": 1})
	equal(t, "result of the hook", s.report().hook("queue").Result, "skipped")
	equal(t, "hook ran", s.noted("queue began"), false)
	equal(t, "app had time to exit", s.noted("app exited"), true)
}

func TestZeroTimeoutWithNothingToLoseIsClean(t *testing.T) {
	long(t)
	s, _ := startGated(t, spec{flags: []string{"--timeout", "0"}})
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
}

func TestGracePeriodEndsAStuckStopBeforeThePlatformWould(t *testing.T) {
	long(t)
	const grace = 12 * time.Second // The defaults would take 25s here.
	s, url := startGated(t, spec{program: binary, app: serve("-cleanup"), flags: []string{"--grace-period", grace.String()}})
	s.holdRequests(url+"/hold/slow", 1)
	began := time.Now()
	s.signal(syscall.SIGTERM)

	s.wantExit(124)
	if took := time.Since(began); took > grace || took < grace/2 {
		t.Errorf("the stop took %s, want most of %s", took, grace)
	}
	equal(t, "app had its signal", s.noted("app got SIGTERM"), true)
	equal(t, "result of the app", s.report().hook("app").Result, "killed")
}

func TestSecondRequestToStop(t *testing.T) {
	long(t)
	waiting := func(t *testing.T, first syscall.Signal) (*supervisor, requests) {
		t.Parallel()
		s, url := startGated(t, spec{flags: []string{"--timeout", "-1"}})
		sent := s.holdRequests(url+"/hold/slow", 1)
		s.signal(first)
		s.waitHook("gates")
		return s, sent
	}
	t.Run("SIGTERM changes nothing", func(t *testing.T) {
		s, sent := waiting(t, syscall.SIGTERM)
		s.signal(syscall.SIGTERM)
		throughout(t, time.Second, "the stop waits", func() bool { return s.status().WaitingFor.Hook == "gates" })
		s.release("slow")
		equal(t, "requests completed", sent.completed(), 1)
		s.wantExit(0)
	})
	t.Run("SIGINT ends the wait", func(t *testing.T) {
		s, _ := waiting(t, syscall.SIGINT)
		s.signal(syscall.SIGINT)
		s.wantExit(124)
		equal(t, "abandoned", s.report().lost(), map[string]int{"request": 1})
	})
	t.Run("stop --timeout 0 ends the wait", func(t *testing.T) {
		s, _ := waiting(t, syscall.SIGTERM)
		s.cli("stop", "--timeout", "0").wantExit(124)
		equal(t, "abandoned", s.report().lost(), map[string]int{"request": 1})
	})
}

func TestAnnounceDelayKeepsServing(t *testing.T) {
	long(t)
	t.Run("with an empty PATH", func(t *testing.T) { testAnnounceDelay(t, nil) })
	t.Run("and no shell", func(t *testing.T) {
		needRoot(t)
		hideShell := needCommand(t, "mount") + ` --bind /dev/null /bin/sh && exec "$@"`
		testAnnounceDelay(t, []string{needCommand(t, "unshare"), "--mount", "--propagation", "private", "/bin/sh", "-c", hideShell, "sh"})
	})
}

func testAnnounceDelay(t *testing.T, wrapper []string) {
	t.Parallel()
	const delay = 3 * time.Second
	probes := freeAddr(t)
	s, url := startGated(t, spec{
		wrapper: wrapper, env: []string{"PATH="},
		flags: []string{"--announce-delay", delay.String(), "--http", probes},
	})
	equal(t, "/readyz before", get(t, "http://"+probes+"/readyz").code, http.StatusOK)
	began := time.Now()
	s.signal(syscall.SIGTERM)
	s.waitState("pre-suspend")

	for {
		ready, served, journal := get(t, "http://"+probes+"/readyz"), get(t, url), s.journal()
		if time.Since(began) >= delay {
			break
		}
		equal(t, "/readyz", ready.code, http.StatusServiceUnavailable)
		equal(t, "request", served.code, http.StatusOK)
		equal(t, "journal", journal, []string{"app started"})
		time.Sleep(50 * time.Millisecond)
	}
	s.wantExit(0)
}
