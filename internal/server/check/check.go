// Package check says what a stop would do under some settings, and what in them
// may lose work.
package check

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/hooks"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// Plan is what a stop would do under some settings.
type Plan struct {
	Timeout       wire.Duration `json:"timeout"`
	AnnounceDelay wire.Duration `json:"announce_delay"`
	KillAfter     wire.Duration `json:"kill_after"`
	// Longest is how long a whole stop can take; negative for no limit.
	Longest wire.Duration `json:"longest_stop"`
	// AppVersion is what other servers must have, or accept.
	AppVersion string `json:"app_version,omitempty"`
	// Hooks are in the order of unwinding.
	Hooks    []string `json:"hooks"`
	Warnings []string `json:"warnings"`
}

// Run opens and starts nothing. command may be empty.
func Run(s *config.Settings, command []string) (Plan, error) {
	if len(command) > 0 {
		if _, err := supervise.LookPath(command[0]); err != nil {
			return Plan{}, err
		}
	}
	if file := s.Directory.File; file != "" {
		// With Redis this is only the copy, and there may be none yet.
		if lookup, err := directory.ReadSettings(file); err == nil {
			if s, err = s.WithDirectory(lookup); err != nil {
				return Plan{}, err
			}
		}
	}
	plan := Plan{
		Timeout:       wire.Duration(s.Timeout),
		AnnounceDelay: wire.Duration(s.AnnounceDelay),
		KillAfter:     wire.Duration(s.KillAfter),
		Longest:       wire.Duration(s.LongestStop()),
		AppVersion:    s.Cluster.AppVersion,
		Hooks:         hooks.Names(s),
		Warnings:      append(warnings(s), slices.Concat(readinessAdvice(s), AgentAdvice(s, command))...),
	}
	return plan, nil
}

// GateAdvice is for an app whose work nothing sees.
const GateAdvice = "move the app to another port and put a gate on its old one, as in --gate :8080=127.0.0.1:8081"

// warnings says what in s will or may lose work.
func warnings(s *config.Settings) []string {
	found := append([]string{}, s.Warnings...)
	if !s.SeesWork() && !s.Locator {
		found = append(found, "nothing sees this app's work unless it calls the API, so a stop cannot wait for it; "+GateAdvice)
	}
	countsInDoubt := s.Java.Agent || slices.ContainsFunc(s.Hooks, func(h config.Hook) bool { return h.Wait != nil && h.Wait.InDoubt })
	if s.WaitForInDoubt && !countsInDoubt {
		found = append(found, "transactions-recovery-graceful-shutdown is wait, but no probe has \"counts: in-doubt\": only transactions that the app prepares through the API are waited for")
	}
	if c := s.Cluster; c.Locking == "raft" && len(c.Locators) < 2 {
		found = append(found, "the cluster has one locator: until it has three members, the loss of one can stop it; two locators and a server survive any one loss")
	}
	if file := s.StandbyFile; file != "" {
		if _, err := os.Stat(filepath.Dir(file)); err != nil {
			found = append(found, fmt.Sprintf("--standby-file cannot be made: %v", err))
		}
	}
	return append(found, MissingCommands(s)...)
}

// MissingCommands may be installed later, so they are no error; but a stop is a bad time to learn of a typo.
func MissingCommands(s *config.Settings) (found []string) {
	for _, command := range s.Commands() {
		if _, err := supervise.LookPath(command[0]); err != nil {
			found = append(found, fmt.Sprintf("a hook or probe will fail: %v", err))
		}
	}
	return found
}

// readinessAdvice is for settings that rely on restarts or deploys, and cannot tell a good start from a bad one.
func readinessAdvice(s *config.Settings) []string {
	restarts := s.RestartOnFailure || s.AppPorts != nil || s.MinReady > 0 || s.UnhealthyRestart > 0 || s.Clustered() && len(s.Gates) > 0
	if !restarts || s.Ready.Polled() || s.Ready.Notify || s.Java.Agent {
		return nil
	}
	when := "as soon as it has started"
	if s.HasHTTPGate() {
		when = "once it answers at all, even with 404"
	} else if len(s.Gates) > 0 {
		when = "once its port accepts"
	}
	return []string{"restarts and deploys have no readiness check, so a new app gets the work " + when + ": give --ready-url"}
}

// Advise logs, once, what the user would otherwise learn from a bad stop.
func Advise(s *config.Settings, pid int, log *slog.Logger) {
	for _, warning := range warnings(s) {
		log.Warn(warning)
	}
	if pid == 1 && s.GracePeriod == 0 {
		need := "has no time limit"
		if longest := s.LongestStop(); longest >= 0 {
			need = fmt.Sprintf("may take %s", longest)
		}
		log.Warn("a stop " + need + ", but Docker allows only 10s and Kubernetes 30s unless told otherwise; give the platform's limit as --grace-period")
	}
}
