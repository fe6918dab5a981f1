package e2e

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func TestADeploySwitchesAtOnceWhileTheOldAppFinishesItsOwnWork(t *testing.T) {
	long(t)
	s := startSite(t, spec{app: releaseOf("v1", "-cleanup"), flags: []string{"--session-timeout", "2m"}, yaml: `
hooks:
  - name: file
    suspend: {exec: [TESTAPP, note, "suspend {slot}"]}
    resume: {exec: [sh, -c, 'TESTAPP note "resume $FWDSUPERVISOR_APP_SLOT"; test $FWDSUPERVISOR_APP_PORT = $0', {port}]}`})
	traffic := s.withOrders()
	for _, path := range []string{"/lock/old", "/tx/payment", "/hook"} {
		equal(t, path, s.get(path).body, "v1")
	}
	oldState := "http://127.0.0.1:" + decode[struct{ Apps []struct{ Port json.Number } }](t, s.read("status").body).Apps[0].Port.String() + "/state"
	slow := s.getLater("/hold/report")
	s.waitNoted("report began")
	socket, _, err := websocket.Dial(bounded(t), "ws://"+s.gate+"/echo", nil)
	must(t, err)

	deploy := s.deploy(releaseOf("v2", "-held"))
	s.waitNoted("v2-start began")
	s.wantServedBy("v1")
	contains(t, "a restart", s.cli("restart").wantExit(125).stderr(), "a deploy is under way")
	s.release("v2-start")
	traffic.waitServedBy("v2")
	s.waitHook("gates")
	equal(t, "the server is ready", s.status().Ready, true)
	equal(t, "the state that each app is told", []string{get(t, oldState).body, s.get("/state").body}, []string{"suspending v1", "running v2"})

	s.release("report")
	equal(t, "the long request", (<-slow).body, "v1")
	s.waitHook("sessions")
	must(t, socket.Write(bounded(t), websocket.MessageText, []byte("still here")))
	_, echoed, err := socket.Read(bounded(t))
	equal(t, "the echo", []any{string(echoed), err}, []any{"still here", nil})
	must(t, socket.Close(websocket.StatusNormalClosure, ""))

	s.waitHook("transactions")
	for _, path := range []string{"/lock/new", "/tx/never-ends", "/hook"} {
		equal(t, path, s.get(path).body, "v2")
	}
	s.release("payment")
	s.waitNoted("v1-cleanup began")
	contains(t, "the old app's lock, while it lives", s.get("/lock/old").body, "is held by")
	s.release("v1-cleanup")
	deploy.wantExit(0)
	contains(t, "the report", deploy.stdout(), "abandoned nothing", "a supervisor that is started again")
	equal(t, "the old app's lock, once it has gone", s.get("/lock/old").body, "v2")
	contains(t, "the new app's lock", s.get("/lock/new").body, "is held by")
	equal(t, "hooks that ran", []bool{s.noted("v1 suspended"), s.noted("suspend 0"), s.noted("resume 1"), s.noted("v2 suspended"), s.noted("suspend 1")},
		[]bool{true, true, true, false, false})
	traffic.wantEachRunOnce()

	s.release("never-ends")
	s.signal(syscall.SIGTERM)
	equal(t, "the stop ends with the server's own hooks", s.report().hook("locks").Result, "ok")
	s.wantExit(0)
}

func TestADeployThatFailsLeavesTheOldAppUntouched(t *testing.T) {
	long(t)
	s := startSite(t, spec{})
	traffic := s.withOrders()
	equal(t, "a lock", s.get("/lock/old").body, "v1")
	contains(t, "a rollback", s.cli("rollback").wantExit(125).stderr(), "nothing to go back to")
	s.release("crashing-exit")
	s.release("ill-ill")
	for reason, deploy := range map[string]func() *process{
		"exited with code 3 before it was ready": func() *process { return s.deploy(releaseOf("crashing")) },
		"not ready 1s after its start":           func() *process { return s.deploy(releaseOf("ill"), "--start-timeout", "1s") },
		"command not found":                      func() *process { return s.deploy([]string{"./no-such-server"}) },
		"no #! line":                             func() *process { return s.deploy(garbageProgram(t)) },
		"another process listens": func() *process {
			flags := s.cmd.Args
			_, port, _ := strings.Cut(flags[slices.Index(flags, "--app-ports")+1], ",")
			stranger := ok(net.Listen("tcp", "127.0.0.1:"+port))(t)
			defer stranger.Close()
			return s.deploy(releaseOf("v2")).wantExit(124)
		},
	} {
		contains(t, "the report", deploy().wantExit(124).stdout(), reason)
	}
	traffic.wantEachRunOnce()
	equal(t, "who served", len(traffic.servedBy), 1)
	contains(t, "its lock", s.get("/lock/old").body, "is held by")
	equal(t, "it was signalled", s.noted("v1 got SIGTERM"), false)
	s.deploy(releaseOf("v2")).wantExit(0)
	s.wantServedBy("v2")
}

func TestVerifyForGoesBackToTheOldApp(t *testing.T) {
	long(t)
	s := startSite(t, spec{flags: []string{"--ready-interval", "1s", "--ready-failures", "5"}})
	for fault, reason := range map[string]string{"exit": "exited with code 3", "ill": "unhealthy"} {
		name := "v2-" + fault
		deploy := s.deploy(releaseOf(name), "--verify-for", "1h")
		s.waitServedBy(name)
		s.waitHook("verify")
		s.release(name + "-" + fault)
		contains(t, "the report", deploy.wantExit(124).stdout(), reason, "the old app has the work again")
		s.wantServedBy("v1")
		equal(t, "a transaction", s.get("/tx/short").body, "v1")
		s.release("short")
	}
	equal(t, "starts of the old app", s.timesNoted("v1 started"), 1)
	began := time.Now()
	s.deploy(releaseOf("v3"), "--verify-for", "500ms").wantExit(0)
	notBefore(t, "the end of a good deploy", began, 500*time.Millisecond)
	equal(t, "the old app has gone", s.noted("v1 exited"), true)
}

func TestADeploySavesAServerWhoseOldAppDiesMeanwhile(t *testing.T) {
	long(t)
	probes := freeAddr(t)
	s := startSite(t, spec{flags: []string{"--http", probes}})
	deploy := s.deploy(releaseOf("v2", "-held"))
	s.waitNoted("v2-start began")
	s.release("v1-exit")
	s.waitStatus("the old app to have gone", func(got status) bool { return got.AppPID == 0 && !got.Ready })
	equal(t, "/readyz", get(t, "http://"+probes+"/readyz").code, http.StatusServiceUnavailable)
	s.release("v2-start")
	s.waitServedBy("v2")
	deploy.wait()
	equal(t, "the server is ready", s.status().Ready, true)
}

func TestWhateverEndsTheSupervisorInADeployEndsBothApps(t *testing.T) {
	long(t)
	for _, moment := range []string{"before the switch", "after the switch", "while it verifies"} {
		for _, end := range []string{"SIGTERM", "SIGKILL", "drain"} {
			t.Run(moment+"/"+end, func(t *testing.T) {
				s := startSite(t, spec{})
				slow := s.getLater("/hold/report")
				s.waitNoted("report began")
				deploy := s.deploy(releaseOf("v2", "-held"), "--verify-for", map[bool]string{true: "1h", false: "0"}[moment == "while it verifies"])
				apps := []int{s.pidOf("v1"), s.pidOf("v2")}
				if moment != "before the switch" {
					s.release("v2-start")
					s.waitServedBy("v2")
				}
				switch end {
				case "SIGKILL":
					s.signal(syscall.SIGKILL)
					eventually(t, "both apps to die", func() bool { return !slices.ContainsFunc(apps, alive) })
					return
				case "drain":
					drain := s.cli("drain")
					s.await("the gate to refuse", func() bool { return s.get("/").code == http.StatusServiceUnavailable })
					equal(t, "the drain waits for the old app's request", drain.running(), true)
					s.release("report")
					drain.wantExit(0)
					deploy.wantExit(map[bool]int{true: 125, false: 0}[moment == "before the switch"])
					equal(t, "which apps live", []bool{alive(apps[0]), alive(apps[1])}, []bool{moment == "before the switch", moment != "before the switch"})
					s.signal(syscall.SIGTERM)
				default:
					s.signal(syscall.SIGTERM)
					s.waitNoted("v2 exited")
					s.release("report")
				}
				equal(t, "the long request", (<-slow).body, "v1")
				s.wantExit(0)
				equal(t, "an app lives", slices.ContainsFunc(apps, alive), false)
			})
		}
	}
}

func TestAStopReportsWhatTheOldAppOfADeployAbandons(t *testing.T) {
	long(t)
	s := startSite(t, spec{})
	s.getLater("/hold/report")
	s.waitNoted("report began")
	s.deploy(releaseOf("v2"), "--timeout", "-1")
	s.waitServedBy("v2")
	s.cli("stop", "--timeout", "500ms").wantExit(124)
	equal(t, "lost", s.report().lost(), map[string]int{"request": 1})
}

func TestADeployInPlaceHoldsRequestsAndStartsTheOldCommandAgain(t *testing.T) {
	long(t)
	gate, port := freeAddr(t), portOf(freeAddr(t))
	at := func(name string, flags ...string) []string { return releaseOf(name, append(flags, "-port", port)...) }
	standby := filepath.Join(memoryDir(t), "standby")
	flags := []string{"--standby-file", standby, "--lease", "20s", "--hold-timeout", "2m"}
	s := site{prepare(t, spec{app: at("v1", "-cleanup"), flags: append(flags, "--gate", gate+"="+port)}), gate}
	s.launch()
	s.waitState("running")
	backup := prepare(t, spec{stage: s.stage, app: serve("-name", "backup"), flags: append(flags, "--name", "backup")})
	backup.launch()
	backup.waitState("standby")
	traffic := s.withOrders()

	s.release("v2-exit")
	deploy := s.deploy(at("v2"))
	s.waitNoted("v1-cleanup began")
	equal(t, "the new app has started beside the old", s.noted("v2 started"), false)
	s.release("v1-cleanup")
	contains(t, "the report", deploy.wantExit(124).stdout(), "exited with code 3", "the old app was started again")
	traffic.waitServedBy("v1")
	contains(t, "the report", s.deploy(at("v3", "-held"), "--start-timeout", "3s").wantExit(124).stdout(), "not ready 3s after its start")
	contains(t, "the report", s.deploy(garbageProgram(t)).wantExit(124).stdout(), "no #! line")
	s.deploy(at("v4")).wantExit(0)
	traffic.waitServedBy("v4")
	s.cli("rollback").wantExit(0)
	traffic.waitServedBy("v1")
	traffic.wantEachRunOnce()
	equal(t, "the backup's state", backup.status().State, "standby")

	backup.deploy(serve("-name", "next-backup")).wantExit(0)
	s.signal(syscall.SIGTERM)
	s.waitNoted("next-backup started")
}

func TestReleasesBehindALink(t *testing.T) {
	long(t)
	current, gate := filepath.Join(tempDir(t), "current"), freeAddr(t)
	pointAt(t, current, "v1")
	s := site{prepare(t, spec{
		app: releaseOf(""), flags: append(siteFlags(t, gate), "--restart", "on-failure"), env: []string{"PWD=" + current},
		yaml: `hooks: [{name: where, suspend: {exec: [sh, -c, 'TESTAPP note "hook in $(cat name) $(basename "$PWD")"']}}]`,
	}), gate}
	s.cmd.Dir = current
	s.launch()
	s.waitState("running")
	for _, step := range []struct{ link, command, want string }{
		{"v2", "restart", "v2"},
		{"v3", "deploy", "v3"},
		{"v3", "deploy", "v3"},
		{"v3", "rollback", "v2"},
		{"v3", "restart", "v2"},
		{"v3", "rollback", "v3"},
		{"v4", "deploy", "v4"},
	} {
		pointAt(t, current, step.link)
		s.cli(step.command).wantExit(0)
		s.wantServedBy(step.want)
	}
	equal(t, "the hooks ran in their own release", []bool{s.noted("hook in v1 v1"), s.noted("hook in v3 v3")}, []bool{true, true})

	pointAt(t, current, "v5")
	must(t, syscall.Kill(s.status().AppPID, syscall.SIGKILL))
	s.await("the same release to start after a crash", func() bool { return s.timesNoted("v4 started") == 2 })
}

func TestARestartEndsTheBackOffAndReportsWhatWasRefused(t *testing.T) {
	long(t)
	s := startSite(t, spec{app: releaseOf("v1", "-held"), stage: released(t, "v1-start"), flags: []string{"--restart", "on-failure", "--restart-limit", "100", "--hold-timeout", "100ms"}})
	s.release("v1-exit")
	var crashes crashStatus
	s.await("a long back-off", func() bool {
		crashes = decode[struct{ Crashes crashStatus }](t, s.read("status").body).Crashes
		return crashes.NextStartIn > 2
	})
	equal(t, "the last exit code", crashes.LastExitCode, 3)
	contains(t, "status", s.cli("status").wantExit(0).stdout(), "in a row, the last with exit code 3")
	for _, name := range []string{"v1-exit", "v1-start"} {
		must(t, os.Remove(filepath.Join(s.dir, name+".released")))
	}
	restart := s.cli("restart", "--json")
	s.waitLog(`reason="asked through the API"`)
	equal(t, "a request that was held too long", s.get("/").code, http.StatusServiceUnavailable)
	s.release("v1-start")
	equal(t, "refused", decode[struct{ Refused int }](t, restart.wantExit(0).stdout()).Refused, 1)
}

type crashStatus struct {
	Count        int
	LastExitCode int     `json:"last_exit_code"`
	NextStartIn  float64 `json:"next_start_in"`
}

func released(t *testing.T, name string) stage {
	on := newStage(t)
	on.release(name)
	return on
}
