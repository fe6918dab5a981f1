package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A service is the generated unit "shop" under a real systemd of its own.
type service struct {
	stage
	api
	t       *testing.T
	initPID string // the first process of that systemd's namespaces
	workDir string
}

// installService installs the unit with the arguments of run, then adds overrides to its [Service].
func installService(t *testing.T, overrides []string, args ...string) *service {
	t.Helper()
	needRoot(t)
	needCommand(t, "systemctl")
	s := &service{t: t, stage: newStage(t), workDir: tempDir(t), initPID: startSystemd(t)}
	s.api = api{t, s.outside("/run/u/fwdsupervisor-shop/fwdsupervisor.sock")}

	install := []string{raceBinary, "systemd", "install", "--name", "shop", "--user-unit", "--unit-dir", "/run/u/units"}
	s.inside(append(install, args...)...).wantExit(0)
	log := writeFile(t, s.workDir, "log", "")
	must(t, os.Chmod(log, 0o666))
	s.writeUnit("shop.service.d/test.conf", append([]string{
		"[Service]", "Restart=no", "StandardOutput=append:" + log, "Environment=GORACE=atexit_sleep_ms=0 " + s.env(),
	}, overrides...)...)
	t.Cleanup(func() {
		if text := readFile(t, log); t.Failed() || strings.Contains(text, "DATA RACE") {
			t.Errorf("the service's log:\n%s", text)
		}
	})
	return s
}

// launchSystemd runs a script that prints once its systemd is up, and ends with its input.
func launchSystemd(t *testing.T, argv ...string) *process {
	t.Helper()
	script := newProcess(t, nil, argv...)
	input, err := script.cmd.StdinPipe()
	must(t, err)
	script.launch()
	t.Cleanup(func() {
		_ = input.Close() // Ends cat, and the namespaces with it.
		script.wait()
	})
	script.await("systemd to start", func() bool { return script.stdout() != "" })
	return script
}

func startSystemd(t *testing.T) (initPID string) {
	t.Helper()
	script := launchSystemd(t, "../scripts/with-systemd", "sh", "-c", "echo up; exec cat")
	childOf := func(pid string) string {
		return strings.TrimSpace(newProcess(t, nil, "pgrep", "-P", pid).launch().wantExit(0).stdout())
	}
	return childOf(childOf(fmt.Sprint(script.cmd.Process.Pid)))
}

func (s *service) outside(path string) string { return filepath.Join("/proc", s.initPID, "root", path) }

func (s *service) writeUnit(name string, lines ...string) {
	s.t.Helper()
	writeFile(s.t, s.outside("/run/u/units"), name, strings.Join(lines, "\n")+"\n")
	s.systemctl("daemon-reload").wantExit(0)
}

// nsenterArgs run a command as the user of that systemd.
func (s *service) nsenterArgs(argv ...string) []string {
	return append([]string{
		"-t", s.initPID, "-m", "-p", "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
		"env", "-i", "-C", s.workDir, "PATH=/usr/bin:/bin", "HOME=/run/u", "XDG_RUNTIME_DIR=/run/u", "GORACE=atexit_sleep_ms=0",
	}, argv...)
}

func (s *service) inside(argv ...string) *process {
	s.t.Helper()
	return newProcess(s.t, nil, append([]string{"nsenter"}, s.nsenterArgs(argv...)...)...).launch()
}

func (s *service) systemctl(args ...string) *process {
	s.t.Helper()
	return s.inside(append([]string{"systemctl", "--user"}, args...)...)
}

// property is polled, so it keeps out of a failed test's output.
func (s *service) property(name string) string {
	s.t.Helper()
	value, err := exec.Command("nsenter", s.nsenterArgs("systemctl", "--user", "show", "--value", "-p", name, "shop")...).Output()
	must(s.t, err)
	return strings.TrimSpace(string(value))
}

func (s *service) waitProperty(name, part string) {
	s.t.Helper()
	eventually(s.t, part+" in "+name, func() bool { return strings.Contains(s.property(name), part) })
}

func (s *service) staysIn(subState string, period time.Duration) {
	s.t.Helper()
	throughout(s.t, period, "the unit is in "+subState, func() bool { return s.property("SubState") == subState })
}

func (s *service) wantCleanEnd() {
	s.t.Helper()
	eventually(s.t, "the unit to end", func() bool { return s.property("MainPID") == "0" })
	equal(s.t, "the unit's result", s.property("Result"), "success")
}

func TestSystemctlStopOutlastsItsTimeoutForTomcatsRequests(t *testing.T) {
	long(t)
	needRoot(t)
	tomcat, gate := newLeanTomcat(t), freeAddr(t)
	newProcess(t, nil, "chown", "-R", "nobody", tomcat.base).launch().wantExit(0)
	overrides := []string{"TimeoutStopSec=2"}
	for _, variable := range tomcat.env {
		overrides = append(overrides, fmt.Sprintf("Environment=%q", variable))
	}
	s := installService(t, overrides, append([]string{"--timeout", "-1", "--gate", gate + "=" + tomcat.addr, "--"}, tomcat.command...)...)
	s.systemctl("start", "shop").wantExit(0)
	sent := send(t, "http://"+gate+"/hold.jsp?name=order", 20)
	eventually(t, "Tomcat to have the requests", func() bool { return s.timesNoted("order began") == 20 })

	stop := s.systemctl("stop", "shop")
	s.waitProperty("StatusText", "20 requests")
	s.staysIn("stop-sigterm", 4*time.Second)
	s.release("order")
	equal(t, "requests completed", sent.completed(), 20)
	stop.wantExit(0)
	s.wantCleanEnd()
}

func TestSlowAppOutlastsTheStartTimeoutAndReportsItsOwnReadiness(t *testing.T) {
	long(t)
	script := `"$0" hold start-up && systemd-notify --ready && exec "$0" serve`
	s := installService(t, []string{"TimeoutStartSec=3"}, "--ready-notify", "--", "sh", "-c", script, testApp)
	starting := s.systemctl("start", "shop")
	s.waitNoted("start-up began")
	s.staysIn("start", 4*time.Second)
	s.release("start-up")
	starting.wantExit(0)
	equal(t, "ready", s.status().Ready, true)
	s.waitNoted("app started")
	s.systemctl("stop", "shop").wantExit(0)
	s.wantCleanEnd()
}

func TestSystemdSeesADrainAsRunningAndAStopAsStopping(t *testing.T) {
	long(t)
	gate, upstream := freeAddr(t), freeAddr(t)
	s := installService(t, []string{"WatchdogSec=3", "TimeoutStopSec=1"},
		append([]string{"--timeout", "-1", "--gate", gate + "=" + upstream, "--"}, serve("-listen", upstream)...)...)
	s.systemctl("start", "shop").wantExit(0)
	sent := send(t, "http://"+gate+"/hold/order", 1)
	s.waitNoted("order began")

	s.inside(binary, "drain")
	s.waitProperty("StatusText", "1 request")
	s.staysIn("running", 4*time.Second)

	stop := s.inside(binary, "stop")
	s.waitProperty("ActiveState", "deactivating")
	s.staysIn("stop-sigterm", 4*time.Second)
	s.release("order")
	equal(t, "requests completed", sent.completed(), 1)
	stop.wantExit(0)
	s.wantCleanEnd()
	equal(t, "stop signals", s.timesNoted("app got SIGTERM"), 1)
}

func TestActivatedSocketsGoToTheirGateAndTheRestToTheApp(t *testing.T) {
	long(t)
	const app = `
import http.server, os, socket
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        env = os.environ
        self.wfile.write(f"{env['LISTEN_PID'] == str(os.getpid())} {env['LISTEN_FDS']} {env['LISTEN_FDNAMES']} {env.get('WATCHDOG_USEC')}".encode())
server = http.server.HTTPServer(None, Handler, bind_and_activate=False)
server.socket = socket.socket(fileno=3)
server.serve_forever()
`
	gate, upstream := freeAddr(t), freeAddr(t)
	s := installService(t, nil, "--gate", gate+"="+upstream, "--", needCommand(t, "/usr/bin/python3"), "-c", app)
	s.writeUnit("shop.socket", "[Socket]", "ListenStream="+gate, "ListenStream="+upstream, "FileDescriptorName=web")
	s.systemctl("start", "shop.socket").wantExit(0)

	got := get(t, "http://"+gate) // Starts the service.
	must(t, got.err)
	equal(t, "what the app was given", got.body, "True 1 web None")
	s.systemctl("stop", "shop.socket", "shop").wantExit(0)
	s.wantCleanEnd()
}

func TestUnitDeliversEveryArgumentAsItWasGiven(t *testing.T) {
	long(t)
	words := []string{"two words", "", ";", `\;`, `"it's"`, "%n 100%", "$HOME", "${HOME}", "$$", `back\`, "a\nUser=root\r", "#", "é\u00a0\x01\xff"}
	script := `printf '%s\0' "$PWD" "$@" >"$TESTAPP_STAGE/words"; exec "$0" serve`
	s := installService(t, nil, append([]string{"--", "sh", "-c", script, testApp}, words...)...)
	s.systemctl("start", "shop").wantExit(0)
	s.waitNoted("app started")
	got := strings.Split(readFile(t, filepath.Join(s.dir, "words")), "\x00")
	equal(t, "folder and arguments", got, slices.Concat([]string{s.workDir}, words, []string{""}))
}

func TestUnitsPassSystemdAnalyzeVerify(t *testing.T) {
	long(t)
	analyze := needCommand(t, "systemd-analyze")
	for _, scope := range []string{"--system", "--user"} {
		dir := tempDir(t)
		install := newProcess(t, nil, binary, "systemd", "install", fmt.Sprint("--user-unit=", scope == "--user"),
			"--unit-dir", dir, "--timeout", "-1", "--gate", ":8080=127.0.0.1:8081", "--", "sh", "-c", `echo "100% $HOME"; true`)
		install.launch().wantExit(0)
		env := []string{"XDG_RUNTIME_DIR=" + tempDir(t), "HOME=" + tempDir(t)}
		verify := newProcess(t, env, analyze, scope, "verify", filepath.Join(dir, "fwdsupervisor.service")).launch().wantExit(0)
		if strings.Contains(verify.stderr(), "fwdsupervisor") {
			t.Errorf("%s unit: %s", scope, verify.stderr())
		}
	}
}
