package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func load(t *testing.T, yaml string, env map[string]string, flags ...string) (*Settings, error) {
	t.Helper()
	sources := Sources{Flags: map[string][]string{}, Getenv: func(name string) string { return env[name] }, File: filepath.Join(t.TempDir(), "f.yaml")}
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		sources.Flags[name] = append(sources.Flags[name], value)
	}
	if err := os.WriteFile(sources.File, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(sources)
}

func mustLoad(t *testing.T, yaml string, env map[string]string, flags ...string) *Settings {
	t.Helper()
	s, err := load(t, yaml, env, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func meanTheSame(a, b *Settings) bool {
	meaning := func(s Settings) Settings {
		s.sources, s.doc, s.said, s.lineage = Sources{}, nil, nil, nil
		return s
	}
	return reflect.DeepEqual(meaning(*a), meaning(*b))
}

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	s := mustLoad(t, "timeout: 1\nkill-after: 1\nannounce-delay: 1\ngate: [1=2, 3=4]\nready: {tcp: 9}",
		map[string]string{"FWDSUPERVISOR_TIMEOUT": "2", "FWDSUPERVISOR_KILL_AFTER": "2", "FWDSUPERVISOR_GATE": "5=6, 7=8"},
		"timeout=3m", "ready-url=http://localhost/up")
	if s.Timeout != 3*time.Minute || s.KillAfter != 2*time.Second || s.AnnounceDelay != time.Second {
		t.Errorf("got %s, %s, %s", s.Timeout, s.KillAfter, s.AnnounceDelay)
	}
	if len(s.Gates) != 2 || s.Gates[1].Listen != ":7" || s.Ready.TCP != "" || s.Ready.HTTP == nil {
		t.Errorf("got gates %+v and readiness %+v", s.Gates, s.Ready)
	}
}

const sample = `timeout: -1
stop-signal: QUIT
stop-tree: true
stop-command: catalina.sh stop "a b"
transactions-recovery-graceful-shutdown: wait
lock-table: false
gate: ["0.0.0.0:8080=127.0.0.1:8081", "tcp://0.0.0.0:3333=127.0.0.1:3334"]
hooks:
  - name: order queue
    suspend: {http: {url: "http://127.0.0.1:8081/pause", method: POST}}
    resume: {exec: [/app/bin/unpause, 1]}
  - name: jobs
    wait: {exec: [/app/bin/count], interval: 2, counts: in-doubt}
lock-pools: {Instances: {timeout: 2m}}
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := mustLoad(t, sample, nil)
	if want.Timeout >= 0 || want.StopSignal != syscall.SIGQUIT || !slices.Equal(want.StopCommand, []string{"catalina.sh", "stop", "a b"}) ||
		!want.WaitForInDoubt || !slices.Equal(want.TablesOff, []string{"lock"}) || want.LockPools["Instances"] != 2*time.Minute ||
		!want.Hooks[1].Wait.InDoubt || want.Hooks[1].Wait.Interval != 2*time.Second {
		t.Fatalf("the clean file gave %+v", want)
	}
	for name, text := range map[string]string{
		"BOM":         "\ufeff" + sample,
		"CRLF":        strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":      inUTF16(sample),
		"blank lines": "\n\n" + strings.ReplaceAll(sample, "\n", "  \n\n"),
		"markers":     "# ours\n---\n" + sample + "---\n",
		"letter case": strings.NewReplacer("timeout", "Timeout", "true", "YES", "false", "False", "QUIT", "sigquit", ": wait", ": WAIT", "hooks", "HOOKS").Replace(sample),
	} {
		if got := mustLoad(t, text, nil); !meanTheSame(got, want) {
			t.Errorf("%s gave %+v", name, got)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for yaml, want := range map[string]string{
		"name: a\ntimout: 5":                               `line 2: unknown key "timout"; the nearest known key is "timeout"`,
		"hooks:\n- name: a\n  suspnd: {exec: x}":           `line 3: unknown key "suspnd"; the nearest known key is "suspend"`,
		"timeout: 1\nTimeout: 2":                           `line 2: key "Timeout" is already set on line 1`,
		"\ntimeout: soon":                                  `line 2: timeout: "soon" is not a duration`,
		"timeout: 1e300":                                   "not a duration",
		"timeout: [1]":                                     "line 1: timeout: expected a single value",
		"kill-after: -1":                                   "must not be negative",
		"stop-signal: TREM":                                "TREM",
		"stop-command: a && b":                             "sh -c",
		"hooks: [{name: a}]":                               `hook "a": it does nothing`,
		"hooks: [{wait: {exec: x, files: {glob: /x}}}]":    "exactly one",
		"hooks: [{suspend: {exec: []}}]":                   "the command is empty",
		"hooks: [&a {name: a, suspend: {exec: x}}, *a]":    "another hook has this name",
		"gate: 1=2\ngate-pass: recovery":                   `"recovery" is neither a path`,
		"access-log: '-'\ngate: tcp://1=2":                 "needs an HTTP gate",
		"access-log: /no/such/access.log\ngate: 1=2":       "--access-log: stat /no/such",
		"gate-cert: /c":                                    "together",
		"name: a\n---\nname: b":                            "line 3: a second document",
		"- timeout":                                        "expected keys with values",
		"report: /no/such/folder/report.json":              "/no/such/folder",
		"transactions-recovery-graceful-shutdown: perhaps": "ignore, wait",
	} {
		if _, err := load(t, yaml, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", yaml, err, want)
		}
	}
}

func TestGracePeriodSizesTheBudget(t *testing.T) {
	kubernetes := map[string]string{"KUBERNETES_SERVICE_HOST": "x"}
	for yaml, want := range map[string]struct {
		timeout, delay time.Duration
		warnings       int
	}{
		"":                                 {20 * time.Second, 5 * time.Second, 0},
		"grace-period: 30":                 {22 * time.Second, 5 * time.Second, 0},
		"grace-period: 10":                 {4250 * time.Millisecond, 2125 * time.Millisecond, 0},
		"grace-period: 60\ntimeout: 15":    {15 * time.Second, 5 * time.Second, 0},
		"grace-period: 30\ntimeout: -1":    {22 * time.Second, 5 * time.Second, 1},
		"grace-period: 30\nkill-after: 40": {12 * time.Second, 5 * time.Second, 1},
	} {
		s := mustLoad(t, yaml, kubernetes)
		if s.Timeout != want.timeout || s.AnnounceDelay != want.delay || len(s.Warnings) != want.warnings {
			t.Errorf("%q gave timeout %s, delay %s and warnings %q", yaml, s.Timeout, s.AnnounceDelay, s.Warnings)
		}
		if s.GracePeriod > 0 && s.LongestStop() >= s.GracePeriod {
			t.Errorf("%q lets a stop take %s", yaml, s.LongestStop())
		}
	}
}
