package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"
)

func TestUnansweredRequestsRevealAFrozenAppAndASlowOneDoesNot(t *testing.T) {
	long(t)
	probes := freeAddr(t)
	s, url := startGated(t, spec{flags: []string{"--http", probes, "--ready-interval", "100ms", "--ready-failures", "4"}})
	slow := s.holdRequests(url+"/hold/report", 1)
	throughout(t, time.Second, "it is ready", func() bool { return get(t, "http://"+probes+"/readyz").code == http.StatusOK })
	s.release("report")
	equal(t, "slow requests", slow.completed(), 1)

	must(t, syscall.Kill(s.pidOf("app"), syscall.SIGSTOP))
	waiting := send(t, url, 1)
	s.await("/readyz to fail", func() bool { return get(t, "http://"+probes+"/readyz").body == "unhealthy\n" })
	equal(t, "/livez", get(t, "http://"+probes+"/livez").code, http.StatusOK)
	contains(t, "health", s.cli("health").wantExit(1).stdout(), "unhealthy", "no answer within 4s")
	s.waitLog("the app is unhealthy")
	late := send(t, url, 1)
	s.waitRequests(2)

	must(t, syscall.Kill(s.pidOf("app"), syscall.SIGCONT))
	equal(t, "requests that nobody else could take", waiting.completed()+late.completed(), 2)
	s.waitLog("the app is healthy again")
	s.cli("health").wantExit(0)
}

func TestAgentSeesAFrozenJVMWhichIsRestartedAfterAThreadDump(t *testing.T) {
	long(t)
	s := start(t, spec{app: plainApp(t, "Servlets", "jetty", portOf(freeAddr(t))), flags: agentFlags(t, "--ready-interval", "500ms", "--unhealthy-restart", "100ms")})
	frozen := s.status().AppPID
	must(t, syscall.Kill(frozen, syscall.SIGSTOP))
	s.waitLog("asked the JVM for a thread dump")
	contains(t, "the log", s.stderr(), "does not answer")
	must(t, syscall.Kill(frozen, syscall.SIGCONT))
	s.waitStatus("another JVM", func(got status) bool { return got.Ready && got.AppPID != frozen })
	contains(t, "the JVM's output", s.stdout(), "Full thread dump")
}
