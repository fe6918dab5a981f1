package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"
)

func (s *supervisor) wantAppLeftAlone(period time.Duration) {
	s.t.Helper()
	throughout(s.t, period, "the app has no signal", func() bool { return s.running() && !s.noted("app got SIGTERM") })
}

func TestCommitInProgressHoldsAStopByDefault(t *testing.T) {
	t.Parallel()
	stopInDoubt := func(t *testing.T) (s *supervisor, session, tx object) {
		t.Parallel()
		s = start(t, spec{flags: []string{"--timeout", "-1"}})
		session = s.call("session/open", object{})
		tx = s.call("tx/begin", session)
		s.signal(syscall.SIGTERM)
		s.waitHook("transactions")
		s.call("tx/prepare", tx)
		return s, session, tx
	}
	t.Run("until it is committed", func(t *testing.T) {
		s, _, tx := stopInDoubt(t)
		s.wantAppLeftAlone(300 * time.Millisecond)
		s.call("tx/commit", tx)
		s.wantExit(0)
		equal(t, "finished", s.report().Finished, 1)
		equal(t, "in doubt", len(s.unsettledAtExit().InDoubt), 0)
	})
	t.Run("or its session has gone", func(t *testing.T) {
		s, session, _ := stopInDoubt(t)
		s.post("session/close", session)
		s.wantExit(0)
		equal(t, "finished", s.report().Finished, 0)
		equal(t, "in doubt", len(s.unsettledAtExit().InDoubt), 1)
	})
	t.Run("or it is logged as in doubt", func(t *testing.T) {
		began := time.Now()
		s, _, _ := stopInDoubt(t)
		s.wantExit(0)
		notBefore(t, "the exit", began, 3*time.Second)
		equal(t, "finished", s.report().Finished, 0)
		equal(t, "in doubt", len(s.unsettledAtExit().InDoubt), 1)
	})
}

func TestCommitThatAProbeSeesHoldsAStopByDefault(t *testing.T) {
	t.Parallel()
	dir := tempDir(t)
	count := writeFile(t, dir, "count", "0")
	s := start(t, spec{yaml: "hooks: [{name: prepared, wait: {exec: [cat, " + count + "], counts: in-doubt}}]"})
	writeFile(t, dir, "count", "1")
	s.signal(syscall.SIGTERM)
	s.wantAppLeftAlone(300 * time.Millisecond)
	writeFile(t, dir, "count", "0")
	s.wantExit(0)
	equal(t, "in doubt", len(s.unsettledAtExit().InDoubt), 0)
}

func TestSessionTimeoutCutsNoTransaction(t *testing.T) {
	t.Parallel()
	drainBusy := func(t *testing.T) (s *supervisor, busy, tx object, drained <-chan reply) {
		t.Parallel()
		s = start(t, spec{flags: []string{"--timeout", "-1", "--session-timeout", "100ms"}})
		s.call("session/open", object{"interactive": true, "name": "idle"})
		busy = s.call("session/open", object{"interactive": true, "name": "busy"})
		tx = s.call("tx/begin", busy)
		drained = s.postLater("drain", object{})
		s.waitHook("transactions")
		s.wantRows("connection", "name", "busy")
		return s, busy, tx, drained
	}
	t.Run("the session is closed at its end", func(t *testing.T) {
		s, busy, tx, drained := drainBusy(t)
		s.call("tx/prepare", tx)
		s.call("session/keepalive", busy)
		s.call("tx/commit", tx)
		got := decode[report](t, (<-drained).body)
		equal(t, "exit code and work finished", []int{got.ExitCode, got.Finished}, []int{0, 1})
		wantRefusal(t, s.post("session/keepalive", busy), http.StatusNotFound, "not_found")
	})
	t.Run("unless the server is resumed", func(t *testing.T) {
		s, busy, tx, _ := drainBusy(t)
		s.call("resume", object{})
		s.call("tx/commit", tx)
		s.call("tx/commit", s.call("tx/begin", busy))
	})
}
