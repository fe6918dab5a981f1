// Package metrics shows a supervisor to Prometheus. Every label takes its
// values from a fixed set or from the settings.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const prefix = "fwdsupervisor_"

// Sample is a supervisor at one moment. A nil field is not known or does not
// apply, and is left out, never shown as 0.
type Sample struct {
	Version string
	// State has 1 for the present state and 0 for each other.
	State map[string]float64
	Ready bool
	// Work and Abandoned are by kind, Transactions and Members by state.
	Work, Abandoned, Transactions, Members map[string]float64
	// Disk is of this member and MemberDisks of all, by the kind of trouble.
	Disk, MemberDisks map[string]float64
	// HookSeconds is of each hook's latest turn; HookFailures counts all turns.
	HookSeconds, HookFailures map[string]float64
	Finished, Restarts        float64
	Gates                     []Gate
	// DroppedLines is by log.
	DroppedLines map[string]float64

	Locks            *Locks
	CriticalMembers  *int
	LeaseLeft        *time.Duration
	DirectoryVersion *uint64
}

// Locks are the figures of one member's sessions.
type Locks struct {
	Held, Waiting                    int
	Waits, Deadlocks, ForcedReleases uint64
}

// Handler serves a fresh sample for each scrape.
func Handler(sample func() Sample) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collect(writer(out), sample()) }),
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}

const (
	gauge   = prometheus.GaugeValue
	counter = prometheus.CounterValue
)

func collect(w writer, s Sample) {
	ready := 0.0
	if s.Ready {
		ready = 1
	}
	w.by(gauge, "build_info", "Always 1; the label is the binary's version.", "version", map[string]float64{s.Version: 1})
	w.by(gauge, "state", "1 for the present state of the life cycle.", "state", s.State)
	w.one(gauge, "ready", "1 while the server takes work.", ready)
	w.by(gauge, "work", "Work under way.", "kind", s.Work)
	w.by(gauge, "hook_seconds", "How long each hook took in the latest drain or restart that reached it.", "hook", s.HookSeconds)
	w.by(counter, "hook_failures_total", "Hook actions that failed, timed out or were skipped.", "hook", s.HookFailures)
	w.one(counter, "finished_work_total", "Work that drains and restarts waited for.", s.Finished)
	w.by(counter, "abandoned_work_total", "Work that drains and restarts gave up on.", "kind", s.Abandoned)
	w.one(counter, "app_restarts_total", "Times that the app was started again.", s.Restarts)
	w.by(gauge, "transactions", "This member's active transactions, and all that need attention.", "state", s.Transactions)
	w.by(gauge, "members", "The cluster's members, as this one knows them.", "state", s.Members)
	w.by(gauge, "disk_trouble", "1 for what is wrong with the disk of this member's log.", "kind", s.Disk)
	w.by(gauge, "members_with_disk_trouble", "Members that say so of their disks, this one included.", "kind", s.MemberDisks)
	w.by(counter, "dropped_log_lines_total", "Lines that a log had no room for, or could not write.", "log", s.DroppedLines)
	collectGates(w, s.Gates)
	if l := s.Locks; l != nil {
		w.one(gauge, "locks_held", "Locks that this member's sessions hold.", float64(l.Held))
		w.one(gauge, "lock_waiters", "This member's sessions that wait for a lock.", float64(l.Waiting))
		w.one(counter, "lock_waits_total", "Acquires that had to wait.", float64(l.Waits))
		w.one(counter, "deadlocks_total", "Acquires refused because they would have deadlocked.", float64(l.Deadlocks))
		w.one(counter, "forced_releases_total", "Locks taken from this member's sessions by a pool's timeout or an administrator.", float64(l.ForcedReleases))
	}
	if s.CriticalMembers != nil {
		w.one(gauge, "critical_members", "Members whose loss alone would stop the cluster.", float64(*s.CriticalMembers))
	}
	if s.LeaseLeft != nil {
		w.one(gauge, "lease_left_seconds", "How long the app may live if the lease is not renewed.", s.LeaseLeft.Seconds())
	}
	if s.DirectoryVersion != nil {
		w.one(gauge, "directory_version", "The version of this node's copy of the directory.", float64(*s.DirectoryVersion))
	}
}

type writer chan<- prometheus.Metric

func (w writer) one(kind prometheus.ValueType, name, help string, value float64) {
	w <- prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+name, help, nil, nil), kind, value)
}

func (w writer) by(kind prometheus.ValueType, name, help, label string, values map[string]float64) {
	desc := prometheus.NewDesc(prefix+name, help, []string{label}, nil)
	for key, value := range values {
		// A label that is not UTF-8 is all that can be wrong, and must not end PID 1.
		if metric, err := prometheus.NewConstMetric(desc, kind, value, key); err == nil {
			w <- metric
		}
	}
}
