package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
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

func TestHooksUnwindInOrder(t *testing.T) {
	t.Parallel()
	s, _ := startGated(t, spec{yaml: heldHooks("A", "B", "C")})
	s.signal(syscall.SIGTERM)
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

func TestProbesHoldTheStopUntilTheirJobsAreGone(t *testing.T) {
	long(t)
	dir := tempDir(t)
	metrics := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		entries, _ := os.ReadDir(filepath.Join(dir, "metric"))
		_, _ = fmt.Fprintf(w, "jobs_running_total 9\njobs_running %d\n", len(entries)-1)
	}))
	t.Cleanup(metrics.Close)
	hooks := []string{"exec", "files", "metric"}
	for _, hook := range hooks {
		for _, name := range []string{"1", "2", "folder.keep"} {
			writeFile(t, filepath.Join(dir, hook), name, "")
		}
	}
	s := start(t, spec{flags: []string{"--timeout", "-1"}, yaml: strings.NewReplacer("JOBS", dir, "URL", metrics.URL).Replace(`
hooks:
  - {name: metric, wait: {interval: 50ms, http: {url: "URL", metric: jobs_running}}}
  - {name: files, wait: {interval: 50ms, files: {glob: "JOBS/files/*", exclude: "*.keep"}}}
  - {name: exec, wait: {interval: 50ms, exec: [sh, -c, "ls JOBS/exec | grep -v keep | wc -l"]}}
`)})
	s.signal(syscall.SIGTERM)
	for _, hook := range hooks {
		for jobs := 2; jobs > 0; jobs-- {
			s.waitStatus("the count of "+hook, func(got status) bool { return got.WaitingFor.Hook == hook && got.WaitingFor.Count == jobs })
			s.wantJournal("app started")
			must(t, os.Remove(filepath.Join(dir, hook, strconv.Itoa(jobs))))
		}
	}
	s.wantExit(0)
}

func TestJobsLeftByAProbeAreAbandoned(t *testing.T) {
	long(t)
	s := start(t, spec{yaml: `hooks: [{name: imports, wait: {exec: [echo, "5"], interval: 50ms}}]`})
	s.cli("drain")
	s.waitStatus("the count", func(got status) bool { return got.WaitingFor.Count == 5 })
	s.cli("stop", "--timeout", "0").wantExit(124)
	equal(t, "abandoned", fmt.Sprint(s.report().Abandoned), "[{job imports 5}]")
}
