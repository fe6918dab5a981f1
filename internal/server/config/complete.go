package config

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/certs"
)

const (
	cleanupTimeout          = 2 * time.Second
	kubernetesAnnounceDelay = 5 * time.Second
)

// complete fills in the defaults that depend on other settings or on the
// platform, and checks settings against each other.
func (s *Settings) complete(getenv func(string) string) error {
	if err := s.completeCluster(); err != nil {
		return err
	}
	if s.Name == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("cannot name this server after its host, so give --name: %w", err)
		}
		s.Name = s.Cluster.defaultName(host)
	}
	if s.DataDir == "" {
		s.DataDir = defaultDataDir(getenv)
	}
	s.sizeBudget(getenv("KUBERNETES_SERVICE_HOST") != "" && !s.Locator)
	return errors.Join(s.checkGates(), s.completeDeploys(), s.loadGateTLS(), s.checkReady(), checkOutput("--report", s.Report), s.checkAccessLog(), s.checkFailover(), s.completeUI(), s.completeMapLimit(), s.Java.complete())
}

func defaultDataDir(getenv func(string) string) string {
	if dirs := filepath.SplitList(getenv("STATE_DIRECTORY")); len(dirs) > 0 {
		return dirs[0]
	}
	switch state, home := getenv("XDG_STATE_HOME"), getenv("HOME"); {
	case os.Geteuid() == 0 || state == "" && home == "":
		return "/var/lib/fwdsupervisor"
	case state != "":
		return filepath.Join(state, "fwdsupervisor")
	default:
		return filepath.Join(home, ".local", "state", "fwdsupervisor")
	}
}

func (s *Settings) sizeBudget(kubernetes bool) {
	s.CleanupTimeout = cleanupTimeout
	if s.GracePeriod > 0 {
		s.fitGracePeriod()
	}
	if kubernetes && !s.Given("announce-delay") {
		s.AnnounceDelay = kubernetesAnnounceDelay
		if s.Timeout >= 0 {
			s.AnnounceDelay = min(s.AnnounceDelay, s.Timeout/2)
		}
	}
	if s.Timeout > 0 && s.AnnounceDelay >= s.Timeout {
		s.warn("--announce-delay %s takes all of the %s timeout, leaving no time to finish work", s.AnnounceDelay, s.Timeout)
	}
}

// fitGracePeriod makes a whole stop end before the platform's SIGKILL, which
// would leave no report and no clean leave.
func (s *Settings) fitGracePeriod() {
	grace := s.GracePeriod
	margin := min(grace/20, time.Second)
	s.CleanupTimeout = min(s.CleanupTimeout, grace/10)
	room := grace - s.CleanupTimeout - margin
	// The app's own exit is work too: a JVM saves its sessions then.
	fair, least := min(s.KillAfter, room/2), min(s.KillAfter, grace/5)
	if s.Given("kill-after") {
		if s.KillAfter > grace/2 {
			s.warn("--kill-after %s does not fit in --grace-period %s, so it is %s", s.KillAfter, grace, grace/2)
			s.KillAfter = grace / 2
		}
		fair, least = s.KillAfter, s.KillAfter
	}
	switch {
	case !s.Given("timeout"):
		s.Timeout = room - fair
	case s.Timeout < 0 || s.Timeout > room-least:
		s.warn("--timeout %s does not fit in --grace-period %s, so it is %s", s.Timeout, grace, room-fair)
		s.Timeout = room - fair
	case s.Timeout > room-fair:
		s.warn("--timeout %s leaves the app only %s of --grace-period %s to exit", s.Timeout, room-s.Timeout, grace)
	}
	if !s.Given("kill-after") {
		s.KillAfter = room - s.Timeout
	}
}

func (s *Settings) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// PassesGate tells whether --gate-pass names the whole gate.
func (s *Settings) PassesGate(spec gate.Spec) bool {
	return slices.ContainsFunc(s.GatePass, spec.Matches)
}

// PassPaths returns the path prefixes that --gate-pass names.
func (s *Settings) PassPaths() []string {
	return slices.DeleteFunc(slices.Clone(s.GatePass), func(pass string) bool { return !strings.HasPrefix(pass, "/") })
}

func (s *Settings) checkGates() error {
	if s.GateAcceptProxy && len(s.TrustedProxies) == 0 {
		return errors.New("--gate-accept-proxy needs --trusted-proxies, or any client could claim any address")
	}
	for _, spec := range s.Gates {
		if spec.Via != "unix" && s.listensAt(spec.Upstream) {
			return fmt.Errorf("--gate: the supervisor itself listens at %s, where the app should", spec.Upstream)
		}
	}
	for _, pass := range s.GatePass {
		if !strings.HasPrefix(pass, "/") && !slices.ContainsFunc(s.Gates, func(spec gate.Spec) bool { return spec.Matches(pass) }) {
			return fmt.Errorf("--gate-pass: %q is neither a path, which starts with /, nor the address of a gate", pass)
		}
	}
	return nil
}

func (s *Settings) listensAt(address string) bool {
	host, port, _ := net.SplitHostPort(address)
	own := []string{s.HTTP, s.UI}
	for _, spec := range s.Gates {
		own = append(own, spec.Listen)
	}
	return slices.ContainsFunc(own, func(listen string) bool {
		ownHost, ownPort, _ := net.SplitHostPort(listen)
		everywhere := ownHost == "" || net.ParseIP(ownHost).IsUnspecified()
		return ownPort == port && (ownHost == host || everywhere && !isRemote(address))
	})
}

func (s *Settings) loadGateTLS() (err error) {
	if s.GateCert == "" && s.GateKey == "" {
		if slices.ContainsFunc(s.Gates, func(spec gate.Spec) bool { return spec.Scheme == "https" }) {
			return errors.New("an https:// gate needs --gate-cert and --gate-key")
		}
		return nil
	}
	if s.GateCert == "" || s.GateKey == "" {
		return errors.New("--gate-cert and --gate-key must be given together")
	}
	if s.GateTLS, err = certs.Load(s.GateCert, s.GateKey); err != nil {
		return fmt.Errorf("cannot load --gate-cert and --gate-key: %w", err)
	}
	return nil
}

func (s *Settings) completeUI() error {
	if s.UI == "" {
		return nil
	}
	if s.UICancel && s.UIToken == "" {
		return errors.New("--ui-cancel needs --ui-token, or any account on this host could cancel work")
	}
	if isRemote(s.UI) && s.UIToken == "" {
		return fmt.Errorf("--ui %s is not on loopback, so it needs --ui-token: `fwdsupervisor keygen` makes one", s.UI)
	}
	bound, _, _ := net.SplitHostPort(s.UI)
	own, _ := os.Hostname() // without it, --ui-host does the same
	s.UIHosts = slices.DeleteFunc(append(s.UIHosts, bound, own), func(host string) bool { return host == "" })
	return nil
}

func (s *Settings) checkReady() error {
	if s.Given("ready-url") && s.Ready.Notify {
		return errors.New("--ready-url and --ready-notify exclude each other")
	}
	return nil
}

// checkOutput finds a wrong path now, not when a report is all that is left.
func checkOutput(flag, path string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s: %s is a folder", flag, path)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}
