package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestStatusAndHealthFollowTheState(t *testing.T) {
	t.Parallel()
	s := start(t, spec{})
	s.begin()
	got := decode[status](t, s.cli("status", "--json").wantExit(0).stdout())
	want := status{State: "running", Ready: true, PID: s.cmd.Process.Pid, AppPID: s.pidOf("app")}
	want.Active.Transactions = 1
	want.InDoubt, want.Heuristic = []struct{ ID string }{}, []struct{ ID string }{}
	equal(t, "status", got, want)
	s.cli("health").wantExit(0)

	s.cli("drain")
	s.waitHook("transactions")
	s.cli("health").wantExit(1)
	contains(t, "status", s.cli("status").wantExit(0).stdout(), "suspending", "1 transaction")
}

func TestCommandsWithNoSupervisorExit125(t *testing.T) {
	t.Parallel()
	s := prepare(t, spec{})
	for _, command := range []string{"status", "health", "drain", "resume", "stop"} {
		contains(t, "error of "+command, s.cli(command).wantExit(125).stderr(), s.socket)
	}
}

func TestAppInheritsTheSocket(t *testing.T) {
	long(t)
	s := prepare(t, spec{app: []string{binary, "status", "--json"}})
	equal(t, "pid", decode[status](t, s.launch().wantExit(0).stdout()).PID, s.cmd.Process.Pid)
}

func TestStopPrintsTheReportAsJSON(t *testing.T) {
	long(t)
	s := start(t, spec{})
	s.call("tx/begin", object{"session": s.openSession(), "id": "order-17"})
	printed := decode[report](t, s.cli("stop", "--json", "--timeout", "0").wantExit(124).stdout())
	equal(t, "report", printed, s.report())
	equal(t, "abandoned", printed.lost(), map[string]int{"transaction": 1})
	contains(t, "log", s.stderr(), "order-17")
}

func TestCheckJudgesAConfigurationWithoutRunningIt(t *testing.T) {
	t.Parallel()
	s := prepare(t, spec{})
	good := writeFile(t, s.home, "good.yaml", "\ufefftimeout: -1\r\n\r\ngate: [\""+freeAddr(t)+"="+freeAddr(t)+"\"]\r\n")
	s.cli("check", "--config", good).wantExit(0)
	bad := writeFile(t, s.home, "bad.yaml", "timeuot: 5\n")
	contains(t, "error", s.cli("check", "--config", bad).wantExit(125).stderr(), "timeuot", "timeout")
	contains(t, "error", s.cli("check", "--stop-signal", "TREM").wantExit(125).stderr(), "TREM")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	contains(t, "version", newProcess(t, nil, binary, "--version").launch().wantExit(0).stdout(), "fwdsupervisor")
}

func TestEveryLogLineIsJSON(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{flags: []string{"--log-format", "json", "--timeout", "-1"}})
	s.holdRequests(url+"/hold/slow", 2)
	s.signal(syscall.SIGTERM)
	s.waitLog("waiting for 2 requests")
	s.cli("stop", "--timeout", "0").wantExit(124)
	s.wantExit(124)
	for line := range strings.Lines(s.stderr()) {
		if got := decode[struct{ Time, Level, Msg string }](t, line); got.Time == "" || got.Level == "" || got.Msg == "" {
			t.Errorf("line lacks time, level or msg: %s", line)
		}
	}
}

func TestUnseenWorkIsPointedOutAtStartAndInTheReport(t *testing.T) {
	long(t)
	s := start(t, spec{})
	s.waitLog("--gate")
	atStart := strings.Count(s.stderr(), "--gate")
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
	equal(t, "said again at the end", strings.Count(s.stderr(), "--gate") > atStart, true)
}
