package config

import (
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// Shape is what kind of value an option takes.
type Shape int

// The shapes.
const (
	Text    Shape = iota
	Switch        // true or false
	List          // repeated, or separated by commas
	Command       // shell words, or a YAML list
)

// An Option is a setting with one name as a flag, in the environment and in
// the file.
type Option struct {
	Name  string
	Shape Shape
	// Usage marks the value's placeholder with back quotes.
	Usage string
	// Default is parsed like a user's value, if there is one.
	Default string
	Group   string
	// ForLocator says that it also applies where there is no app.
	ForLocator bool
	// InDirectory says that the directory can have it, under its name.
	InDirectory bool

	// set takes the value, or each value of a List, or each word of a Command.
	set func(s *Settings, value string) error
}

// Options returns every option.
func Options() []Option {
	return notingPaths(slices.Concat(
		grouped("Server", forLocators(serverOptions())),
		grouped("Stopping", forLocators(budgetOptions())),
		grouped("Stopping", drainOptions()),
		grouped("The app", appOptions()),
		grouped("Java", javaOptions()),
		grouped("Gates and readiness", gateOptions()),
		grouped("Restarts", restartOptions()),
		grouped("Transactions and locks", stateOptions()),
		grouped("Cluster", forLocators(clusterOptions())),
		grouped("Cluster", admissionOptions()),
		grouped("Failover", failoverOptions()),
		grouped("Directory", directoryOptions()),
	))
}

func grouped(group string, options []Option) []Option {
	for i := range options {
		options[i].Group = group
	}
	return options
}

func forLocators(options []Option) []Option {
	for i := range options {
		options[i].ForLocator = true
	}
	return options
}

func serverOptions() []Option {
	return []Option{
		{Name: "name", Usage: "this server's `NAME` (default: the host name)",
			set: func(s *Settings, v string) error { return parseName(&s.Name, v, maxName) }},
		{Name: "socket", Usage: "`PATH` of the API socket (default: in the first writable runtime folder)",
			set: func(s *Settings, v string) error { return parsePath(&s.Socket, v) }},
		{Name: "data-dir", Usage: "`FOLDER` for durable state (default: $STATE_DIRECTORY, /var/lib/fwdsupervisor or the XDG state folder)",
			set: func(s *Settings, v string) error { return parsePath(&s.DataDir, v) }},
		{Name: "http", Usage: "serve /livez, /readyz and /metrics on `ADDRESS`",
			set: func(s *Settings, v string) error { return parseAddress(&s.HTTP, v) }},
		{Name: "ui", Usage: "serve the read-only status page on `ADDRESS`; a bare port is on loopback",
			set: func(s *Settings, v string) error {
				if !strings.Contains(v, ":") {
					v = "127.0.0.1:" + v
				}
				return parseAddress(&s.UI, v)
			}},
		{Name: "ui-token", Usage: "the `SECRET` that the page asks for; required off loopback",
			set: func(s *Settings, v string) error { s.UIToken = v; return nil }},
		{Name: "ui-host", Shape: List, Usage: "another host `NAME` under which the page is reached",
			set: func(s *Settings, v string) error { s.UIHosts = append(s.UIHosts, v); return nil }},
		{Name: "report", Usage: "write the final report to `FILE` as JSON",
			set: func(s *Settings, v string) error { return parsePath(&s.Report, v) }},
		{Name: "log-format", Default: "text", Usage: "`FORMAT` of the log: text or json",
			set: func(s *Settings, v string) error { return parseChoice(&s.LogFormat, v, "text", "json") }},
		{Name: "log-level", Default: "info", Usage: "lowest `LEVEL` to log: debug, info, warn or error",
			set: func(s *Settings, v string) error { return (*slog.Level).UnmarshalText(&s.LogLevel, []byte(v)) }},
	}
}

func budgetOptions() []Option {
	return []Option{
		{Name: "timeout", Default: "20s", Usage: "`DURATION` for all of a drain and the app's exit; negative waits for ever, 0 does not wait",
			set: func(s *Settings, v string) error { return parseDuration(&s.Timeout, v) }},
		{Name: "kill-after", Default: "5s", Usage: "`DURATION` from the end of the timeout to SIGKILL",
			set: func(s *Settings, v string) error { return parseNonNegative(&s.KillAfter, v) }},
		{Name: "grace-period", Usage: "the `DURATION` that the platform allows a stop; the other times are sized to fit",
			set: func(s *Settings, v string) error { return parsePositive(&s.GracePeriod, v) }},
	}
}

func drainOptions() []Option {
	return []Option{
		{Name: "announce-delay", Usage: "`DURATION` to keep serving after readiness fails (default: 5s under Kubernetes, else 0)",
			set: func(s *Settings, v string) error { return parseNonNegative(&s.AnnounceDelay, v) }},
		{Name: "session-timeout", Usage: "`DURATION` to wait for long-lived sessions before closing them (default: half of what is left)",
			set: func(s *Settings, v string) error { return parseDuration(&s.SessionTimeout, v) }},
		{Name: "start-suspended", Shape: Switch, Usage: "take no work until resumed",
			set: func(s *Settings, v string) error { return parseSwitch(&s.StartSuspended, v) }},
	}
}

func appOptions() []Option {
	return []Option{
		{Name: "stop-signal", Default: "TERM", Usage: "the `SIGNAL` that asks the app to exit",
			set: func(s *Settings, v string) (err error) { s.StopSignal, err = supervise.ParseSignal(v); return err }},
		{Name: "stop-command", Shape: Command, Usage: "run `COMMAND` to stop the app; the signal follows if it fails or time runs out",
			set: func(s *Settings, v string) error { s.StopCommand = append(s.StopCommand, v); return nil }},
		{Name: "stop-tree", Shape: Switch, Usage: "send the stop signal to all of the app's processes at once",
			set: func(s *Settings, v string) error { return parseSwitch(&s.StopTree, v) }},
		{Name: "forking", Shape: Switch, Usage: "the command starts a daemon and exits",
			set: func(s *Settings, v string) error { return parseSwitch(&s.Forking, v) }},
		{Name: "foreground", Shape: Switch, Usage: "give the app the terminal: Ctrl-C then goes to it and starts no drain",
			set: func(s *Settings, v string) error { return parseSwitch(&s.Foreground, v) }},
		{Name: "user", Usage: "run the app and hooks as `USER[:GROUP]`",
			set: func(s *Settings, v string) (err error) { s.User, err = supervise.LookupUser(v); return err }},
	}
}

func gateOptions() []Option {
	return []Option{
		{Name: "gate", Shape: List, Usage: "watch the work that passes from `[tcp://]LISTEN=UPSTREAM`",
			set: func(s *Settings, v string) error {
				spec, err := gate.Parse(v)
				s.Gates = append(s.Gates, spec)
				return err
			}},
		{Name: "gate-pass", Shape: List, Usage: "a `PATH_OR_GATE` that stays open, uncounted, until the app stops",
			set: func(s *Settings, v string) error { s.GatePass = append(s.GatePass, v); return nil }},
		{Name: "gate-cert", Usage: "PEM certificate `FILE` for TLS on HTTP gates",
			set: func(s *Settings, v string) error { return parsePath(&s.GateCert, v) }},
		{Name: "gate-key", Usage: "PEM key `FILE` for the certificate",
			set: func(s *Settings, v string) error { return parsePath(&s.GateKey, v) }},
		{Name: "sticky-cookie", Usage: "the `NAME` of the cookie whose sessions stay on the server that began them",
			set: func(s *Settings, v string) error {
				s.StickyCookie = v
				return (&http.Cookie{Name: v}).Valid()
			}},
		{Name: "sticky-idle", Default: "5s", Usage: "`DURATION` without a request after which a drain lets such a session go",
			set: func(s *Settings, v string) error { return parsePositive(&s.StickyIdle, v) }},
		{Name: "ready-url", Usage: "the app is ready once `URL` answers 2xx (default: once the gates' upstreams accept)",
			set: func(s *Settings, v string) error {
				s.Ready = Ready{HTTP: &probe.Request{URL: v}}
				return s.Ready.HTTP.Validate()
			}},
		{Name: "ready-notify", Shape: Switch, Usage: "the app is ready once it sends READY=1 by sd_notify",
			set: func(s *Settings, v string) error {
				err := parseSwitch(&s.Ready.Notify, v)
				if s.Ready.Notify {
					s.Ready = Ready{Notify: true}
				}
				return err
			}},
	}
}

func restartOptions() []Option {
	return []Option{
		{Name: "restart", Default: "no", Usage: "`WHEN` to start the app again by itself: no or on-failure",
			set: func(s *Settings, v string) error {
				var when string
				err := parseChoice(&when, v, "no", "on-failure")
				s.RestartOnFailure = when == "on-failure"
				return err
			}},
		{Name: "restart-limit", Default: "10", Usage: "give up after this `NUMBER` of failures in a row",
			set: func(s *Settings, v string) error { return parseCount(&s.RestartLimit, v, math.MaxInt32) }},
		{Name: "start-timeout", Default: "60s", Usage: "`DURATION` that a restart waits for the app to be ready; negative waits for ever",
			set: func(s *Settings, v string) error { return parseLimit(&s.StartTimeout, v) }},
		{Name: "hold-timeout", Default: "30s", Usage: "`DURATION` that a gate holds a request or connection during a restart",
			set: func(s *Settings, v string) error { return parsePositive(&s.HoldTimeout, v) }},
		{Name: "hold-limit", Default: "1000", Usage: "the `NUMBER` that each gate holds at most",
			set: func(s *Settings, v string) error { return parseCount(&s.HoldLimit, v, math.MaxInt32) }},
		{Name: "min-ready", Usage: "a drain or restart waits until this `NUMBER` of other servers are ready",
			set: func(s *Settings, v string) error { return parseCount(&s.MinReady, v, math.MaxInt32) }},
	}
}

// MetaTables are the views that each have a switch.
var MetaTables = []struct{ Table, Switch string }{
	{"lock", "lock-table"},
	{"connection", "connection-table"},
	{"transaction", "transaction-table"},
	{"user-table-stat", "user-table-stat"},
	{"tenant", "tenant-table"},
}

func stateOptions() []Option {
	options := []Option{
		{Name: "transactions-recovery-graceful-shutdown", Default: "ignore", Usage: "`MODE` for in-doubt transactions in a drain: ignore or wait",
			set: func(s *Settings, v string) error {
				var mode string
				err := parseChoice(&mode, v, "ignore", "wait")
				s.WaitForInDoubt = mode == "wait"
				return err
			}},
		{Name: "map-limit", Usage: "the `SIZE` past which the maps may not grow (default: 1GiB, or 512MiB with --database)",
			set: func(s *Settings, v string) error { return parseSize(&s.MapLimit, v) }},
	}
	for _, meta := range MetaTables {
		options = append(options, Option{Name: meta.Switch, Shape: Switch, InDirectory: true, Default: "true", Usage: "keep the " + meta.Table + " meta table",
			set: func(s *Settings, v string) error {
				var on bool
				err := parseSwitch(&on, v)
				if !on {
					s.TablesOff = append(s.TablesOff, meta.Table)
				}
				return err
			}})
	}
	return options
}
