package config

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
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

	// isPath says that the value is a file or a folder, for Paths.
	isPath bool
	// perSlot says that it belongs to one of the two apps of --app-ports.
	perSlot bool
	// hasCommas says that only lines part the values of a List.
	hasCommas bool
	// set takes the value, or each value of a List, or each word of a Command.
	set func(value string) error
}

// option makes an Option that parses its value into one field.
func option[T any](name, byDefault string, into *T, parse func(*T, string) error, usage string) Option {
	return Option{Name: name, Default: byDefault, Usage: usage, set: func(v string) error { return parse(into, v) }}
}

func switchOption(name, byDefault string, into *bool, usage string) Option {
	return Option{Name: name, Shape: Switch, Default: byDefault, Usage: usage, set: func(v string) error { return parseSwitch(into, v) }}
}

func pathOption(name string, into *string, usage string) Option {
	return Option{Name: name, isPath: true, Usage: usage, set: func(v string) error { return parsePath(into, v) }}
}

func listOption(name string, into *[]string, usage string) Option {
	return Option{Name: name, Shape: List, Usage: usage, set: func(v string) error { *into = append(*into, v); return nil }}
}

// Options returns every option.
func Options() []Option { return new(Settings).options() }

// options returns every option, each of which sets a part of s.
func (s *Settings) options() []Option {
	return slices.Concat(
		grouped("Server", forLocators(s.serverOptions())),
		grouped("Stopping", forLocators(s.budgetOptions())),
		grouped("Stopping", s.drainOptions()),
		grouped("The app", s.appOptions()),
		grouped("Java", s.javaOptions()),
		grouped("Gates and readiness", s.gateOptions()),
		grouped("Gates and readiness", s.accessLogOptions()),
		grouped("Gates and readiness", s.healthOptions()),
		grouped("Restarts", s.restartOptions()),
		grouped("Deploys", s.deployOptions()),
		grouped("Transactions and locks", s.stateOptions()),
		grouped("Cluster", forLocators(s.clusterOptions())),
		grouped("Cluster", s.admissionOptions()),
		grouped("Failover", s.failoverOptions()),
		grouped("Directory", s.directoryOptions()),
	)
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

func (s *Settings) serverOptions() []Option {
	return []Option{
		option("name", "", &s.Name, parseName(maxName), "this server's `NAME` (default: the host name)"),
		pathOption("socket", &s.Socket, "`PATH` of the API socket (default: in the first writable runtime folder)"),
		pathOption("data-dir", &s.DataDir, "`FOLDER` for durable state (default: $STATE_DIRECTORY, /var/lib/fwdsupervisor or the XDG state folder)"),
		option("http", "", &s.HTTP, parseAddress, "serve /livez, /readyz and /metrics on `ADDRESS`"),
		{Name: "ui", Usage: "serve the status page on `ADDRESS`; a bare port is on loopback",
			set: func(v string) error {
				if !strings.Contains(v, ":") {
					v = "127.0.0.1:" + v
				}
				return parseAddress(&s.UI, v)
			}},
		option("ui-token", "", &s.UIToken, parseText, "the `SECRET` that the page asks for; required off loopback"),
		listOption("ui-host", &s.UIHosts, "another host `NAME` under which the page is reached"),
		switchOption("ui-cancel", "", &s.UICancel, "let those who have the --ui-token cancel work on the page"),
		pathOption("report", &s.Report, "write the final report to `FILE` as JSON"),
		option("log-format", "text", &s.LogFormat, parseChoice("text", "json"), "`FORMAT` of the log: text or json"),
		{Name: "log-level", Default: "info", Usage: "lowest `LEVEL` to log: debug, info, warn or error",
			set: func(v string) error { return s.LogLevel.UnmarshalText([]byte(v)) }},
	}
}

func (s *Settings) budgetOptions() []Option {
	return []Option{
		option("timeout", "20s", &s.Timeout, parseDuration, "`DURATION` for all of a drain and the app's exit; negative waits for ever, 0 does not wait"),
		option("kill-after", "5s", &s.KillAfter, parseNonNegative, "`DURATION` from the end of the timeout to SIGKILL"),
		option("grace-period", "", &s.GracePeriod, parsePositive, "the `DURATION` that the platform allows a stop; the other times are sized to fit"),
	}
}

func (s *Settings) drainOptions() []Option {
	return []Option{
		option("announce-delay", "", &s.AnnounceDelay, parseNonNegative, "`DURATION` to keep serving after readiness fails (default: 5s under Kubernetes, else 0)"),
		option("session-timeout", "", &s.SessionTimeout, parseDuration, "`DURATION` to wait for long-lived sessions before closing them (default: half of what is left)"),
		switchOption("start-suspended", "", &s.StartSuspended, "take no work until resumed"),
	}
}

func (s *Settings) appOptions() []Option {
	return []Option{
		{Name: "stop-signal", Default: "TERM", Usage: "the `SIGNAL` that asks the app to exit",
			set: func(v string) (err error) { s.StopSignal, err = supervise.ParseSignal(v); return err }},
		{Name: "stop-command", perSlot: true, Shape: Command, Usage: "run `COMMAND` to stop the app; the signal follows if it fails or time runs out",
			set: func(v string) error { s.StopCommand = append(s.StopCommand, v); return nil }},
		switchOption("stop-tree", "", &s.StopTree, "send the stop signal to all of the app's processes at once"),
		switchOption("forking", "", &s.Forking, "the command starts a daemon and exits"),
		switchOption("foreground", "", &s.Foreground, "give the app the terminal: Ctrl-C then goes to it and starts no drain"),
		{Name: "user", Usage: "run the app and hooks as `USER[:GROUP]`",
			set: func(v string) (err error) { s.User, err = supervise.LookupUser(v); return err }},
	}
}

func (s *Settings) gateOptions() []Option {
	return []Option{
		{Name: "gate", perSlot: true, Shape: List, Usage: "watch the work that passes from `[tcp://]LISTEN=UPSTREAM`",
			set: func(v string) error {
				spec, err := gate.Parse(v)
				s.Gates = append(s.Gates, spec)
				return err
			}},
		listOption("gate-pass", &s.GatePass, "a `PATH_OR_GATE` that stays open, uncounted, until the app stops"),
		pathOption("gate-cert", &s.GateCert, "PEM certificate `FILE` for TLS on HTTP gates"),
		pathOption("gate-key", &s.GateKey, "PEM key `FILE` for the certificate"),
		option("gate-timeout", "", &s.GateTimeout, parsePositive, "`DURATION` after which a request that the app has not begun to answer gets 504 (default: none)"),
		{Name: "trusted-proxies", Shape: List, Usage: "keep forwarding headers only from this `CIDR` or address (default: from anyone)",
			set: func(v string) error { return parseNetworks(&s.TrustedProxies, v) }},
		switchOption("gate-accept-proxy", "", &s.GateAcceptProxy, "the trusted proxies begin each connection with the PROXY protocol"),
		{Name: "sticky-cookie", Usage: "the `NAME` of the cookie whose sessions a drain or deploy leaves with their app until they are idle",
			set: func(v string) error {
				s.StickyCookie = v
				return (&http.Cookie{Name: v}).Valid()
			}},
		option("sticky-idle", "5s", &s.StickyIdle, parsePositive, "`DURATION` without a request after which a drain lets such a session go"),
		{Name: "ready-url", perSlot: true, Usage: "the app is ready while `URL` answers 2xx (default: while it answers behind the gates)",
			set: func(v string) error {
				s.Ready = Ready{HTTP: &probe.Request{URL: v}}
				return s.Ready.HTTP.Validate()
			}},
		{Name: "ready-notify", perSlot: true, Shape: Switch, Usage: "the app is ready once it sends READY=1 by sd_notify",
			set: func(v string) error {
				err := parseSwitch(&s.Ready.Notify, v)
				if s.Ready.Notify {
					s.Ready = Ready{Notify: true}
				}
				return err
			}},
	}
}

func (s *Settings) restartOptions() []Option {
	return []Option{
		option("restart", "no", &s.RestartOnFailure, parseEither("no", "on-failure"), "`WHEN` to start the app again by itself: no or on-failure"),
		option("restart-limit", "10", &s.RestartLimit, parseCount(math.MaxInt32), "give up after this `NUMBER` of failures in a row"),
		option("start-timeout", "60s", &s.StartTimeout, parseLimit, "`DURATION` that a restart or deploy waits for the app to be ready; negative waits for ever"),
		option("hold-timeout", "30s", &s.HoldTimeout, parsePositive, "`DURATION` that a gate holds a request or connection during a restart"),
		option("hold-limit", "1000", &s.HoldLimit, parseCount(math.MaxInt32), "the `NUMBER` that each gate holds at most"),
		option("min-ready", "", &s.MinReady, parseCount(math.MaxInt32), "a drain or restart waits until this `NUMBER` of other servers are ready"),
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

func (s *Settings) stateOptions() []Option {
	options := []Option{
		option("transactions-recovery-graceful-shutdown", "ignore", &s.WaitForInDoubt, parseEither("ignore", "wait"), "`MODE` for in-doubt transactions in a drain: ignore or wait"),
		option("map-limit", "", &s.MapLimit, parseSize, "the `SIZE` past which the maps may not grow (default: 1GiB, or 512MiB with --database)"),
		{Name: "app-database", Shape: List, hasCommas: true, Usage: "ask the PostgreSQL server at `URL` whether a one-phase commit that is left in doubt has ended",
			set: func(v string) error {
				s.AppDatabases = append(s.AppDatabases, v)
				_, err := pgurl.Parse(v)
				return err
			}},
	}
	for _, meta := range MetaTables {
		options = append(options, Option{Name: meta.Switch, Shape: Switch, InDirectory: true, Default: "true", Usage: "keep the " + meta.Table + " meta table",
			set: func(v string) error {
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
