package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// heldHooks configures hooks that note their pre-suspend and resume actions,
// and whose suspend action is held under the hook's name.
func heldHooks(names ...string) string {
	var yaml strings.Builder
	yaml.WriteString("hooks:\n")
	for _, name := range names {
		yaml.WriteString(strings.ReplaceAll(`  - name: NAME
    pre-suspend: {exec: [TESTAPP, note, announce NAME]}
    suspend: {exec: [TESTAPP, hold, NAME]}
    resume: {exec: [TESTAPP, note, resume NAME]}
`, "NAME", name))
	}
	return yaml.String()
}

func TestHooksUnwindInOrderHoweverTheStopIsAskedFor(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*supervisor){
		"TERM": func(s *supervisor) { s.signal(syscall.SIGTERM) },
		"INT":  func(s *supervisor) { s.signal(syscall.SIGINT) },
		"CLI":  func(s *supervisor) { s.cli("stop") },
		"API":  func(s *supervisor) { s.postLater("stop", object{}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := startGated(t, spec{yaml: heldHooks("A", "B", "C")})
			stop(s)
			for _, hook := range []string{"C", "B", "A"} {
				s.waitHook(hook)
				s.waitNoted(hook + " began")
				s.release(hook)
			}
			s.wantExit(0)
			s.wantJournal("app started", "announce C", "announce B", "announce A",
				"C began", "C ended", "B began", "B ended", "A began", "A ended", "app got SIGTERM", "app exited")

			var results []string
			for _, hook := range s.report().Hooks {
				results = append(results, hook.Name+" "+hook.Result)
			}
			equal(t, "hooks", results, []string{"gates ok", "C ok", "B ok", "A ok", "sessions ok", "transactions ok", "app ok", "locks ok"})
		})
	}
}

func TestResumeRunsHooksFromTheBottom(t *testing.T) {
	long(t)
	s := start(t, spec{yaml: heldHooks("A", "B", "C")})
	for _, hook := range []string{"A", "B", "C"} {
		s.release(hook)
	}
	s.cli("drain").wantExit(0)
	drained := len(s.journal())
	s.cli("resume").wantExit(0)
	equal(t, "journal of the resume", s.journal()[drained:], []string{"resume A", "resume B", "resume C"})
}

func TestFailedHooksAreReportedAndTheRestStillRun(t *testing.T) {
	long(t)
	refuser := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(refuser.Close)
	s := start(t, spec{yaml: fmt.Sprintf(`
hooks:
  - {name: last, suspend: {exec: [TESTAPP, note, last ran]}}
  - {name: hangs, timeout: 100ms, suspend: {exec: [sleep, "600"]}}
  - {name: refused, suspend: {http: {url: %q}}}
  - {name: absent, suspend: {exec: [/nonexistent/hook]}}
  - {name: fails, suspend: {exec: ["false"]}}
`, refuser.URL)})
	s.signal(syscall.SIGTERM)
	s.wantExit(124)
	s.wantJournal("app started", "last ran", "app got SIGTERM", "app exited")
	for hook, want := range map[string]string{"fails": "failed", "absent": "failed", "refused": "failed", "hangs": "timeout", "last": "ok"} {
		equal(t, "result of "+hook, s.report().hook(hook).Result, want)
	}
}

func TestHooksAreToldTheTimeLeft(t *testing.T) {
	long(t)
	for timeout, want := range map[string]struct{ least, most int }{"10m": {540, 600}, "-1": {-1, -1}} {
		t.Run(timeout, func(t *testing.T) {
			t.Parallel()
			told := make(chan string, 1)
			endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				equal(t, "method", r.Method, http.MethodPut)
				told <- r.Header.Get("Fwdsupervisor-Time-Left")
			}))
			t.Cleanup(endpoint.Close)
			s := start(t, spec{flags: []string{"--timeout", timeout}, yaml: fmt.Sprintf(`
hooks:
  - {name: command, suspend: {exec: [sh, -c, 'TESTAPP note "$FWDSUPERVISOR_TIME_LEFT"']}}
  - {name: request, suspend: {http: {url: %q, method: PUT}}}
`, endpoint.URL)})
			s.cli("stop").wantExit(0)
			if len(told) == 0 {
				t.Fatal("the HTTP hook was not called")
			}
			for kind, text := range map[string]string{"exec": s.journal()[1], "HTTP": <-told} {
				if left, err := strconv.Atoi(text); err != nil || left < want.least || left > want.most {
					t.Errorf("the %s hook was told %q, want %d to %d", kind, text, want.least, want.most)
				}
			}
		})
	}
}

func TestFailedPollIsNeverZero(t *testing.T) {
	long(t)
	on := newStage(t)
	answer := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(code)
			_, _ = fmt.Fprint(w, body)
		}
	}
	answers := []http.HandlerFunc{
		answer(200, `{"jobs": 5}`),
		func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		answer(500, `{"jobs": 0}`),
		answer(200, `garbage`),
		answer(200, `{"jobs": null}`),
		answer(200, `{"jobs": 5}`),
		answer(200, `{"jobs": 0}`),
	}
	var polls atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, "app signalled before the 0", on.noted("app got SIGTERM"), false)
		answers[min(int(polls.Add(1)), len(answers))-1](w, r)
	}))
	t.Cleanup(endpoint.Close)

	s := start(t, spec{stage: on, yaml: fmt.Sprintf(`
hooks:
  - name: jobs
    wait: {http: {url: %q, pointer: /jobs}, interval: 50ms, timeout: 1s}
`, endpoint.URL)})
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
	if got := int(polls.Load()); got < len(answers) {
		t.Errorf("stopped after %d polls, but the first 0 was answer %d", got, len(answers))
	}
}

func TestProbesHoldTheStopUntilTheirJobsAreGone(t *testing.T) {
	long(t)
	for name, probe := range map[string]string{
		"exec":   `exec: [sh, -c, "ls JOBS | grep -v keep | wc -l"]`,
		"files":  `files: {glob: "JOBS/*", exclude: "*.keep"}`,
		"metric": `http: {url: "URL", metric: jobs_running}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := tempDir(t)
			jobs := []string{writeFile(t, dir, "1", ""), writeFile(t, dir, "2", "")}
			writeFile(t, dir, "folder.keep", "")
			metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				entries, _ := os.ReadDir(dir)
				_, _ = fmt.Fprintf(w, "jobs_running_total 9\njobs_running %d\n", len(entries)-1)
			}))
			t.Cleanup(metrics.Close)
			probe = strings.NewReplacer("JOBS", dir, "URL", metrics.URL).Replace(probe)

			s := start(t, spec{yaml: "hooks: [{name: jobs, wait: {interval: 50ms, " + probe + "}}]"})
			s.signal(syscall.SIGTERM)
			for i, job := range slices.Backward(jobs) {
				s.waitStatus("the count", func(got status) bool { return got.WaitingFor.Hook == "jobs" && got.WaitingFor.Count == i+1 })
				s.wantJournal("app started")
				must(t, os.Remove(job))
			}
			s.wantExit(0)
		})
	}
}

func TestJobsLeftByAProbeAreAbandoned(t *testing.T) {
	long(t)
	s := start(t, spec{yaml: `hooks: [{name: imports, wait: {exec: [echo, "5"], interval: 50ms}}]`})
	s.cli("drain")
	s.waitStatus("the count", func(got status) bool { return got.WaitingFor.Count == 5 })
	s.cli("stop", "--timeout", "0").wantExit(124)
	equal(t, "abandoned", fmt.Sprint(s.report().Abandoned), "[{job imports 5}]")
}

func TestStopThatUsedMostOfItsBudgetSaysWhere(t *testing.T) {
	long(t)
	const budget, used = 20 * time.Second, 15 * time.Second // the default budget
	s := start(t, spec{yaml: heldHooks("quick", "sluggish")})
	s.release("quick")
	s.signal(syscall.SIGTERM)
	s.waitNoted("sluggish began")
	throughout(t, used, "the stop waits", s.running)
	s.release("sluggish")

	s.wantExit(0)
	if got := s.report().hook("sluggish").Seconds; got < used.Seconds() || got > budget.Seconds() {
		t.Errorf("the hook took %.1fs by the report, want %s to %s", got, used, budget)
	}
	if !slices.ContainsFunc(strings.Split(s.stderr(), "\n"), func(line string) bool {
		return strings.Contains(line, "most of") && strings.Contains(line, "sluggish")
	}) {
		t.Error("no line says that most of the budget went to the hook")
	}
}
