package e2e

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A spec says how to run a supervisor. Later flags override the harness's own.
type spec struct {
	flags   []string
	yaml    string // the configuration file, in which TESTAPP stands for the test app's path
	env     []string
	app     []string // default: serve()
	stage   stage    // default: a new one
	program string   // default: raceBinary
	wrapper []string // a command that execs the supervisor
}

// backdrop is for a supervisor that only serves the client or the command under test.
func backdrop() spec { return spec{program: binary} }

// A supervisor is one `fwdsupervisor run` with its own socket, data folder and stage.
type supervisor struct {
	*process
	stage
	api
	t    *testing.T
	home string
}

// start returns once the supervisor is running, and the default app with it.
func start(t *testing.T, spec spec) *supervisor {
	t.Helper()
	s := prepare(t, spec)
	s.launch()
	s.waitState("running")
	if spec.app == nil || spec.app[0] == testApp {
		s.waitNoted("app started")
	}
	return s
}

// startGated starts the test app behind an HTTP gate, and returns the gate's URL too.
func startGated(t *testing.T, spec spec) (*supervisor, string) {
	t.Helper()
	gate, upstream := freeAddr(t), freeAddr(t)
	if spec.app == nil {
		spec.app = serve()
	}
	spec.app = slices.Concat(spec.app, []string{"-listen", upstream})
	spec.flags = slices.Concat(spec.flags, []string{"--gate", gate + "=" + upstream})
	return start(t, spec), "http://" + gate
}

// prepare leaves it to the caller to launch the supervisor.
func prepare(t *testing.T, spec spec) *supervisor {
	t.Helper()
	if spec.stage == (stage{}) {
		spec.stage = newStage(t)
	}
	s := &supervisor{t: t, home: tempDir(t), stage: spec.stage}
	s.api = api{t, filepath.Join(s.home, "api.sock")}
	argv := []string{
		cmp.Or(spec.program, raceBinary), "run", "--socket", s.socket,
		"--data-dir", filepath.Join(s.home, "data"), "--report", filepath.Join(s.home, "report.json"),
	}
	if spec.yaml != "" {
		argv = append(argv, "--config", writeFile(t, s.home, "config.yaml", strings.ReplaceAll(spec.yaml, "TESTAPP", testApp)))
	}
	if spec.app == nil {
		spec.app = serve()
	}
	env := append([]string{s.env()}, spec.env...)
	s.process = newProcess(t, env, slices.Concat(spec.wrapper, argv, spec.flags, []string{"--"}, spec.app)...)
	return s
}

// command prepares a command of the CLI that talks to this supervisor.
func (s *supervisor) command(args ...string) *process {
	s.t.Helper()
	program := binary
	if args[0] == "lock" {
		program = raceBinary
	}
	return newProcess(s.t, []string{"FWDSUPERVISOR_SOCKET=" + s.socket}, append([]string{program}, args...)...)
}

// cli launches such a command and does not wait for it.
func (s *supervisor) cli(args ...string) *process {
	s.t.Helper()
	return s.command(args...).launch()
}

// waitStatus returns the first status of which holds is true.
func (s *supervisor) waitStatus(what string, holds func(status) bool) (got status) {
	s.t.Helper()
	s.await(what, func() bool {
		var err error
		got, err = s.tryStatus()
		return err == nil && holds(got)
	})
	return got
}

func (s *supervisor) waitState(state string) {
	s.t.Helper()
	s.waitStatus("state "+state, func(got status) bool { return got.State == state })
}

// waitHook returns once a drain is waiting in the named hook.
func (s *supervisor) waitHook(name string) status {
	s.t.Helper()
	return s.waitStatus("hook "+name, func(got status) bool { return got.WaitingFor.Hook == name })
}

// holdRequests sends n requests and returns once the gate counts them, and no others.
func (s *supervisor) holdRequests(url string, n int) requests {
	s.t.Helper()
	s.waitRequests(0) // A client can have its reply before the gate has counted it out.
	sent := send(s.t, url, n)
	s.waitRequests(n)
	return sent
}

func (s *supervisor) waitRequests(n int) {
	s.t.Helper()
	s.waitStatus(strconv.Itoa(n)+" requests to be under way", func(got status) bool { return got.Active.Requests == n })
}

// report waits for the exit and reads the final report.
func (s *supervisor) report() report {
	s.t.Helper()
	code := s.wait()
	got := decode[report](s.t, readFile(s.t, filepath.Join(s.home, "report.json")))
	equal(s.t, "exit code in the report", got.ExitCode, code)
	return got
}

type report struct {
	ExitCode  int `json:"exit_code"`
	Hooks     []hookReport
	Finished  int
	Abandoned []struct {
		Kind, ID string
		Count    int
	}
}

type hookReport struct {
	Name, Result string
	Seconds      float64
}

// hook has the result "" if the report does not list it.
func (r report) hook(name string) hookReport {
	if i := slices.IndexFunc(r.Hooks, func(h hookReport) bool { return h.Name == name }); i >= 0 {
		return r.Hooks[i]
	}
	return hookReport{}
}

// lost counts the abandoned work by kind.
func (r report) lost() map[string]int {
	lost := map[string]int{}
	for _, work := range r.Abandoned {
		lost[work.Kind] += max(work.Count, 1)
	}
	return lost
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("cannot decode %q: %v", text, err)
	}
	return value
}
