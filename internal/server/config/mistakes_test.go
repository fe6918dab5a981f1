package config

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func wantNamed(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestABadFlagIsNamedWithItsValue(t *testing.T) {
	for flag, parts := range map[string][]string{
		"timeout=soon":                {"timeout", "soon"},
		"stop-signal=TREM":            {"TREM"},
		"user=no-such-user":           {"no-such-user"},
		"gate=eighty":                 {"gate", "eighty"},
		"log-format=xml":              {"log-format", "xml"},
		"stop-command=stop 'unclosed": {"stop-command"},
	} {
		_, err := load(t, "", nil, flag)
		wantNamed(t, err, parts...)
	}
}

func TestABadVariableOrAMissingFileIsNamed(t *testing.T) {
	_, err := load(t, "", map[string]string{"FWDSUPERVISOR_KILL_AFTER": "soon"})
	wantNamed(t, err, "KILL_AFTER", "soon")
	_, err = Load(Sources{File: "/nonexistent/config.yaml", Getenv: func(string) string { return "" }})
	wantNamed(t, err, "/nonexistent/config.yaml")
}

func TestABadPostgresProbeIsNamedWithoutItsPassword(t *testing.T) {
	const url = "postgres://shop:s3cret@127.0.0.1"
	for settings, want := range map[string]string{
		`{url: "` + url + `:port/db", gid-prefix: a}`:                 "cannot read the url",
		`{url: "` + url + `/db?currentSchema=a", gid-prefix: a}`:      `"currentSchema" is not supported`,
		`{url: "` + url + `/db"}`:                                     "exactly one of",
		`{url: "` + url + `/db", gid-prefix: }`:                       `write ""`,
		`{url: "` + url + `/db", gid-prefix: a, application-name: b}`: "exactly one of",
		`"` + url + `/db"`:                                            "expected keys",
	} {
		_, err := load(t, "hooks:\n  - name: xa\n    wait: {postgres: "+settings+"}\n", nil)
		wantNamed(t, err, "line 3", want)
		if strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("the password is in %v", err)
		}
	}
}

func TestTheStopSignalComesFromTheHighestSource(t *testing.T) {
	const yaml = "stop-signal: QUIT\n"
	env := map[string]string{"FWDSUPERVISOR_STOP_SIGNAL": "INT"}
	for want, s := range map[syscall.Signal]*Settings{
		syscall.SIGQUIT: mustLoad(t, yaml, nil),
		syscall.SIGINT:  mustLoad(t, yaml, env),
		syscall.SIGTERM: mustLoad(t, yaml, env, "stop-signal=TERM"),
	} {
		if s.StopSignal != want {
			t.Errorf("got %v, want %v", s.StopSignal, want)
		}
	}
}
