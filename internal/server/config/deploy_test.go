package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachSlotHasItsOwnPlaceholders(t *testing.T) {
	s := mustLoad(t, `
x-admin: &admin http://127.0.0.1:900{slot}/pause
app-ports: [8081, 8082]
ready: {tcp: {port}}
hooks:
  - name: a
    suspend: {http: *admin}
    resume: {exec: [./resume, {port}, "{other}"]}`, nil, "gate=:8080=127.0.0.1:{port}", "stop-command=./stop {slot}")
	for slot, want := range []string{
		"127.0.0.1:8081 :8081 http://127.0.0.1:9000/pause [./resume 8081 {other}] [./stop 0]",
		"127.0.0.1:8082 :8082 http://127.0.0.1:9001/pause [./resume 8082 {other}] [./stop 1]",
	} {
		own := s.ForSlot(1 - slot).ForSlot(slot)
		if got := strings.TrimSpace(fmt.Sprintln(own.Gates[0].Upstream, own.Ready.TCP, own.Hooks[0].Suspend.HTTP.URL, own.Hooks[0].Resume.Exec, own.StopCommand)); got != want {
			t.Errorf("slot %d has %s, want %s", slot, got, want)
		}
	}
	if got := mustLoad(t, "", nil, "stop-command=./stop {port}").StopCommand[1]; got != "{port}" {
		t.Errorf("without --app-ports, {port} became %q", got)
	}
}

func TestSettingsThatWouldSpoilADeployAreRefused(t *testing.T) {
	const ports = "app-ports=8081,8082 "
	for flags, want := range map[string]string{
		"app-ports=8081":                           "two different ports",
		"app-ports=8081,8081":                      "two different ports",
		"app-ports=8081,0":                         "not a port",
		"gate=:8080={port}":                        "{port} needs --app-ports",
		ports + "gate=:8080=8081":                  "needs {port} or {slot}",
		ports + "gate=:{port}=900{slot}":           "where a gate listens",
		ports + "gate=:8082={port}":                "points at itself",
		ports + "ready-url=http://localhost:8081/": "the old app would answer for the new",
		ports + "foreground=true":                  "exclude each other",
		"ready-failures=0":                         "--ready-interval 0",
		"ready-interval=0 unhealthy-restart=1m":    "needs the checks",
	} {
		if _, err := load(t, "", nil, strings.Fields(flags)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %q", flags, err, want)
		}
	}
}
