package report

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/metrics"
)

// appHookLabel stands for all hooks that the app registers, whose names have no bound.
const appHookLabel = "registered by the app"

// Totals add up what hooks have done, over all drains and restarts.
type Totals struct {
	mu                           sync.Mutex
	seconds, failures, abandoned map[string]float64
	finished, starts             float64
}

// Expect starts at 0 the counters that are alerted on, so that their first rise shows.
func (t *Totals) Expect(hooks []drain.Hook) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seconds == nil {
		t.seconds, t.failures = map[string]float64{}, map[string]float64{appHookLabel: 0}
		t.abandoned = map[string]float64{"request": 0, "transaction": 0, "job": 0, "message": 0, "session": 0, "WebSocket": 0, "TCP connection": 0}
	}
	for _, hook := range hooks {
		t.failures[hook.Name] += 0
	}
}

// Add is drain.Config.Tally.
func (t *Totals) Add(turn drain.Turn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name := turn.Hook
	if _, known := t.failures[name]; !known && turn.Layer == drain.InFlight {
		name = appHookLabel
	}
	if turn.Unwound {
		t.seconds[name] = turn.Took.Seconds()
	}
	if turn.Result != drain.OK {
		t.failures[name]++
	}
	t.finished += float64(turn.Finished)
	for _, work := range turn.Abandoned {
		t.abandoned[work.Kind] += float64(max(work.Count, 1))
	}
}

// CountStart counts a start of the app.
func (t *Totals) CountStart() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.starts++
}

func (t *Totals) fill(s *metrics.Sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.HookSeconds, s.HookFailures, s.Abandoned = maps.Clone(t.seconds), maps.Clone(t.failures), maps.Clone(t.abandoned)
	s.Finished, s.Restarts = t.finished, max(t.starts-1, 0)
}

func (v *View) sample() metrics.Sample {
	status := v.Status()
	s := metrics.Sample{
		Version:   v.Version,
		Ready:     status.Ready,
		State:     map[string]float64{},
		LeaseLeft: (*time.Duration)(status.LeaseLeft),
		Work: map[string]float64{
			"request": float64(status.Active.Requests), "session": float64(status.Active.Sessions),
			"transaction": float64(status.Active.Transactions),
			"held":        float64(status.Active.Queued), "handed-over": float64(status.Active.HandedOver),
		},
	}
	for _, state := range []drain.State{drain.Starting, drain.Standby, drain.Running, drain.PreSuspend, drain.Suspending, drain.Suspended, drain.Stopping, drain.Fenced} {
		s.State[string(state)] = 0
	}
	s.State[string(status.State)] = 1
	v.Totals.fill(&s)
	s.Gates, s.DroppedLines = v.Gates.Traffic(), map[string]float64{"supervisor": float64(v.DroppedLines())}
	if log := v.Gates.AccessLog; log != nil {
		s.DroppedLines["access"] = float64(log.Dropped())
	}
	state, err := v.Shared.Get()
	if err != nil {
		return s
	}
	s.Locks = new(metrics.Locks(state.Store.Stats()))
	s.Transactions = transactionCounts(status)
	if state.Directory != nil {
		s.DirectoryVersion = new(state.Directory.Version())
	}
	if self := state.Member; self != nil {
		s.Members, s.CriticalMembers = map[string]float64{string(roster.Alive): 0, string(roster.Left): 0, string(roster.Failed): 0}, new(0)
		for _, m := range v.Members() {
			if s.Members[string(m.State)]++; m.Critical {
				*s.CriticalMembers++
			}
		}
		if self.Gossip != nil {
			s.Disk = countDisks(self.Consensus().Disk())
			s.MemberDisks = countDisks(slices.Collect(maps.Values(self.Gossip.Disks()))...)
		}
	}
	return s
}

// countDisks counts those in trouble, by its kind.
func countDisks(disks ...roster.Disk) map[string]float64 {
	counts := map[string]float64{}
	for trouble := roster.DiskSlow; trouble <= roster.DiskFailing; trouble++ {
		counts[trouble.String()] = 0
	}
	for _, disk := range disks {
		if disk != roster.DiskOK {
			counts[disk.String()]++
		}
	}
	return counts
}

func transactionCounts(status Status) map[string]float64 {
	counts := map[string]float64{
		"active": float64(status.Active.Transactions), "in-doubt": 0,
		"heuristic": float64(len(status.Heuristic)), "expired": float64(len(status.Expired)),
	}
	for _, doubt := range status.InDoubt {
		if doubt.Error != "" {
			delete(counts, "in-doubt") // a probe has failed, and unknown is not zero
			break
		}
		counts["in-doubt"] += float64(max(doubt.Count, 1))
	}
	return counts
}
