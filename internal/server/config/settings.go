// Package config turns flags, the environment and a YAML file into checked
// Settings.
package config

import (
	"log/slog"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/certs"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// Settings is everything that a supervisor was told. The option table says
// what each field means.
type Settings struct {
	// Locator says that there is no app, and that its settings were not read.
	Locator bool

	Name    string
	Socket  string // empty for the default
	DataDir string
	HTTP    string
	Report  string

	UI, UIToken string
	UIHosts     []string
	UICancel    bool

	LogFormat string
	LogLevel  slog.Level

	Timeout        time.Duration
	KillAfter      time.Duration
	CleanupTimeout time.Duration
	GracePeriod    time.Duration
	AnnounceDelay  time.Duration
	SessionTimeout time.Duration
	StartSuspended bool

	StopSignal  syscall.Signal
	StopCommand []string
	StopTree    bool
	Forking     bool
	Foreground  bool
	User        *supervise.User
	Java        Java

	Gates    []gate.Spec
	GatePass []string
	GateCert string
	GateKey  string
	GateTLS  *certs.Pair
	// GateTimeout is 0 for none.
	GateTimeout     time.Duration
	TrustedProxies  []netip.Prefix
	GateAcceptProxy bool

	AccessLog     string
	AccessLogJSON bool

	StickyCookie string
	StickyIdle   time.Duration
	HoldLimit    int
	HoldTimeout  time.Duration

	RestartOnFailure bool
	RestartLimit     int
	StartTimeout     time.Duration
	MinReady         int

	// AppDir has its links. Gates, Ready, Hooks and StopCommand are as they are for Slot.
	AppDir    string
	AppPorts  []int
	Slot      int
	VerifyFor time.Duration

	ReadyInterval, UnhealthyRestart time.Duration
	ReadyFailures                   int

	Ready Ready
	Hooks []Hook

	WaitForInDoubt bool
	LockPools      map[string]time.Duration
	TablesOff      []string
	MapLimit       uint64
	// AppDatabases are URLs, which may hold passwords.
	AppDatabases []string

	Cluster Cluster
	// Directory has only what the user says of it.
	Directory   directory.Config
	StandbyFile string
	StandbyWarm bool

	// Warnings are about settings that work but may not do what was meant.
	Warnings []string

	given     map[string]bool
	otherSlot *Settings
	paths     []string
	sources   Sources
	doc       *document
	// said has each setting's value as text, and overridden the file's where that does not count.
	said, overridden map[string]string
	lineage          *lineage
	clusterMode      bool
	// awaitsDirectory says that the directory may yet make this server a member.
	awaitsDirectory bool
}

// Given tells whether the user set the named option, by any means.
func (s *Settings) Given(name string) bool { return s.given[name] }

// Ready says how to tell that the app can take work. At most one field is set.
type Ready struct {
	HTTP   *probe.Request
	TCP    string
	Exec   []string
	Notify bool
}

// Polled tells whether there is a check to run.
func (r Ready) Polled() bool { return r.HTTP != nil || r.TCP != "" || r.Exec != nil }

// Hook is one of the user's hooks.
type Hook struct {
	Name                        string
	Timeout                     time.Duration // 0 for none
	PreSuspend, Suspend, Resume *Action
	Wait                        *Wait
}

// Action is a command or an HTTP request.
type Action struct {
	Exec []string
	HTTP *probe.Request
}

// Wait is a probe. It has Exec, which needs the reaper, or else Count.
type Wait struct {
	Exec     []string
	Count    probe.Counter
	Interval time.Duration // 0 for the default
	Timeout  time.Duration // of one poll
	InDoubt  bool
	// Unmatched, if not nil, says whether what Count selects has never been seen.
	Unmatched func() error
}

// SeesWork tells whether anything but the app's own API calls would notice
// work under way.
func (s *Settings) SeesWork() bool {
	watched := func(spec gate.Spec) bool { return !s.PassesGate(spec) }
	waits := func(hook Hook) bool { return hook.Suspend != nil || hook.Wait != nil }
	return s.Java.Agent || slices.ContainsFunc(s.Gates, watched) || slices.ContainsFunc(s.Hooks, waits)
}

// LongestStop is how long a whole stop can take, or negative for no limit.
func (s *Settings) LongestStop() time.Duration {
	if s.Timeout < 0 {
		return s.Timeout
	}
	return s.Timeout + s.KillAfter + s.CleanupTimeout
}

// Commands returns every command that may be run beside the app.
func (s *Settings) Commands() [][]string {
	commands := [][]string{s.StopCommand, s.Ready.Exec}
	for _, hook := range s.Hooks {
		for _, action := range []*Action{hook.PreSuspend, hook.Suspend, hook.Resume} {
			if action != nil {
				commands = append(commands, action.Exec)
			}
		}
		if hook.Wait != nil {
			commands = append(commands, hook.Wait.Exec)
		}
	}
	return slices.DeleteFunc(commands, func(command []string) bool { return len(command) == 0 })
}

// WaitsToOpen tells whether the shared state depends on something that may not
// be there yet.
func (s *Settings) WaitsToOpen() bool {
	return s.StandbyFile != "" || s.Cluster.Database != "" || s.Directory.Redis != ""
}

// AppUID is the account that --user names, or -1.
func (s *Settings) AppUID() int {
	if s.User == nil {
		return -1
	}
	return int(s.User.UID)
}

// IsHTTP tells whether spec's gate knows requests, and can hand them over.
func IsHTTP(spec gate.Spec) bool { return spec.Scheme != "tcp" }

// HasHTTPGate is false if all gates are for TCP, or there is none.
func (s *Settings) HasHTTPGate() bool { return slices.ContainsFunc(s.Gates, IsHTTP) }
