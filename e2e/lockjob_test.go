package e2e

import (
	"syscall"
	"testing"
)

// runJob returns once a job that is held as name runs under the lock of that name.
func (s *supervisor) runJob(name string, flags ...string) *process {
	s.t.Helper()
	job := s.command(append(append([]string{"lock"}, flags...), name, "--", testApp, "hold", name)...)
	job.cmd.Env = append(job.cmd.Env, s.env())
	job.launch().await("the job", func() bool { return s.noted(name + " began") })
	return job
}

func TestStopWaitsForALockJobAndRefusesNewOnes(t *testing.T) {
	t.Parallel()
	s, url := startGated(t, spec{flags: []string{"--timeout", "-1"}})
	job, sent := s.runJob("nightly"), s.holdRequests(url+"/hold/slow", 1)
	s.signal(syscall.SIGTERM)
	s.waitHook("gates")
	contains(t, "stderr", s.cli("lock", "other", "--", "true").wantExit(124).stderr(), "was not run", "draining")
	s.release("slow")
	equal(t, "requests completed", sent.completed(), 1)
	contains(t, "wait", s.waitHook("lock jobs").WaitingFor.Text, "1 job")
	s.cli("lock", "nightly", "--", "true").wantExit(124)
	s.call("tx/commit", object{"tx": s.begin()}) // as a job may need to

	s.release("nightly")
	job.wantExit(0)
	s.wantExit(0)
	equal(t, "finished", s.report().Finished, 3)
}

func TestLockJobThatIsCutShortIsReported(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		timeout string
		cut     func(s *supervisor, job *process)
	}{
		"by the timeout": {"100ms", func(*supervisor, *process) {}},
		"by a signal":    {"-1", func(s *supervisor, job *process) { s.waitHook("lock jobs"); job.signal(syscall.SIGTERM) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, spec{flags: []string{"--timeout", c.timeout}})
			job := s.runJob("nightly")
			s.signal(syscall.SIGTERM)
			c.cut(s, job)
			s.wantExit(124)
			equal(t, "abandoned", s.report().lost(), map[string]int{"job": 1})
			contains(t, "its name", s.report().Abandoned[0].ID, `testapp under lock "nightly"`)
		})
	}
}

func TestJobsAreRefusedOnlyUntilAResume(t *testing.T) {
	t.Parallel()
	s := start(t, spec{})
	s.cli("drain").wantExit(0)
	s.cli("lock", "k", "--", "true").wantExit(124)
	s.cli("resume").wantExit(0)
	s.cli("lock", "k", "--", "true").wantExit(0)
}

func TestJobOfTheAppIsWaitedForWithTheLocksThatItTakes(t *testing.T) {
	t.Parallel()
	script := `"$0" lock outer -- sh -c '"$1" hold job && "$0" lock inner -- "$1" note inner' "$0" "$1" & exec "$1" serve`
	s := start(t, spec{flags: []string{"--timeout", "-1"}, app: []string{"sh", "-c", script, binary, testApp}})
	s.waitNoted("job began")
	s.signal(syscall.SIGTERM)
	s.waitHook("lock jobs")
	s.release("job")
	s.wantExit(0)
	equal(t, "the inner job ran", s.noted("inner"), true)
}

func TestLockThatIsNoJob(t *testing.T) {
	t.Parallel()
	lock := func(key string, command ...string) []string {
		return append([]string{binary, "lock", key, "--"}, command...)
	}
	onTerm := writeFile(t, tempDir(t), "app", "#!/bin/sh\ntrap '"+binary+" lock k -- "+testApp+" note locked; exit' TERM\n"+
		testApp+" note 'app started'\nwhile sleep .1; do :; done\n")
	for name, c := range map[string]struct {
		spec spec
		want string
	}{
		"the app's command":       {spec{app: lock("k", serve()...)}, "app got SIGTERM"},
		"the app under two locks": {spec{app: lock("a", lock("b", serve()...)...)}, "app got SIGTERM"},
		"the app's shutdown code": {spec{app: []string{onTerm}}, "locked"},
		"a hook":                  {spec{yaml: "hooks: [{name: h, suspend: {exec: [" + binary + ", lock, k, --, TESTAPP, note, locked]}}]"}, "locked"},
		"the stop command":        {spec{flags: []string{"--stop-command", `sh -c '` + binary + ` lock k -- ` + testApp + ` note locked && kill $FWDSUPERVISOR_APP_PID'`}}, "locked"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.spec.flags = append(c.spec.flags, "--timeout", "-1")
			s := start(t, c.spec)
			s.waitNoted("app started")
			s.signal(syscall.SIGTERM)
			s.wantExit(0)
			equal(t, c.want, s.noted(c.want), true)
		})
	}
	t.Run("--daemon", func(t *testing.T) {
		t.Parallel()
		s := start(t, spec{flags: []string{"--timeout", "-1"}})
		daemon := s.runJob("leader", "--daemon")
		s.signal(syscall.SIGTERM)
		s.wantExit(0)
		daemon.wantExit(123)
	})
}
