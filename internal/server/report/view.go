// Package report shows a server to others: its status, its members, its metrics
// and the outcome of a drain or stop.
package report

import (
	"cmp"
	"os"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/check"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/jvm"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
)

// A View reads the parts of a server, and changes none.
type View struct {
	Settings *config.Settings
	Version  string
	// Command is the one that the supervisor was started with.
	Command  []string
	Apps     *instance.Pair
	Serving  *serving.Controller
	Gates    *gates.Set
	Shared   *shared.Opener
	Progress *progress.Board
	Totals   *Totals
	// DroppedLines counts those of the supervisor's own log.
	DroppedLines func() int64
}

// Status is the reply to GET /v1/status.
func (v *View) Status() Status { return v.StatusFor(nil) }

// StatusFor is Status with the state of the instance that asks, unless that is nil.
func (v *View) StatusFor(asker *instance.Instance) Status {
	all := v.Apps.All()
	asker = cmp.Or(asker, all[0])
	s := Status{
		Status:    asker.Life.Status(),
		Name:      v.Name(),
		Version:   v.Version,
		PID:       os.Getpid(),
		AppPID:    describeApp(asker).PID,
		Crashes:   describeCrashes(v.Serving.State()),
		Active:    Active{Queued: v.Gates.Queued(), HandedOver: v.Gates.HandedOver.Len() + v.Gates.HandedOverSessions.Len()},
		Unsettled: v.unsettled(),
	}
	if why := asker.Illness(); why != nil && s.State == drain.Running {
		s.Unhealthy = why.Error()
	}
	s.Ready = s.State == drain.Running && s.Unhealthy == ""
	s.DrainReason = v.Serving.DrainReason()
	for _, in := range all {
		s.add(in)
	}
	member := v.Shared.Member()
	if member != nil || v.Settings.StandbyFile != "" {
		s.LeaseLeft = new(wire.Duration(max(time.Until(v.Serving.State().Deadline), 0)))
	}
	if member != nil {
		s.ClusterVersion = member.Version()
	}
	if state := v.Serving.State(); state.Rejoining && state.MayServe() { // the app does not wait for the cluster
		s.WaitingFor = cmp.Or(s.WaitingFor, v.Progress.Current())
	}
	if text := member.JoinWait(); text != "" && s.WaitingFor == nil {
		s.WaitingFor = &drain.Waiting{Hook: "cluster", Count: 1, Text: text}
	}
	s.WaitingFor = cmp.Or(s.WaitingFor, v.Progress.Current())
	return s
}

func (s *Status) add(in *instance.Instance) {
	w, java := in.Work, in.Java.Status()
	s.Active.Requests += max(w.Requests.Len()+w.StickyRequests.Len(), java.Count("request")) // a gate's are in both
	s.Active.Sessions += w.Sessions.Len()
	s.Active.Transactions += w.Transactions.Len() + java.Count("transaction")
	if s.Java == nil {
		s.Java = java
	} else {
		s.Java.Work, s.Java.Unknown = append(s.Java.Work, java.Work...), cmp.Or(s.Java.Unknown, java.Unknown)
	}
	if s.WaitingFor == nil {
		s.WaitingFor = in.Life.Status().WaitingFor
	}
	if !in.Settings.Locator {
		s.Apps = append(s.Apps, describeApp(in))
	}
}

func describeApp(in *instance.Instance) App {
	s, release := in.Settings, in.App.Release()
	app := App{State: in.Life.State(), Folder: release.Folder, Slot: s.Slot}
	if !s.Locator {
		app.Program = s.Expand(release.Command[0])
	}
	if s.AppPorts != nil {
		app.Port = s.AppPorts[s.Slot]
	}
	if run := in.App.Current(); run != nil && !wait.Closed(run.Empty()) {
		app.PID = run.PID()
	}
	return app
}

func describeCrashes(state serving.State) *Crashes {
	if state.Crashes == 0 {
		return nil
	}
	crashes := &Crashes{Count: state.Crashes, LastExitCode: state.LastExitCode}
	if !state.NextStart.IsZero() {
		crashes.NextStartIn = new(wire.Duration(max(time.Until(state.NextStart), 0).Round(time.Millisecond)))
	}
	return crashes
}

// Name may change once the directory has said whether there is a cluster.
func (v *View) Name() string {
	if state, err := v.Shared.Get(); err == nil {
		return state.Settings.Name
	}
	return v.Settings.Name
}

func (v *View) unsettled() Unsettled {
	u := Unsettled{InDoubt: []Doubt{}, Heuristic: []Doubt{}, Expired: []Doubt{}}
	state, err := v.Shared.Get()
	if err != nil {
		return u
	}
	lists := map[string]*[]Doubt{"in-doubt": &u.InDoubt, "heuristic": &u.Heuristic, "expired": &u.Expired}
	txs, _ := state.Store.Unsettled()
	for _, tx := range txs {
		list := lists[tx.State]
		*list = append(*list, Doubt{ID: tx.ID, Owner: tx.Owner, Member: tx.Member, Age: tx.Age})
	}
	for _, in := range v.Apps.All() {
		inDoubt, heuristic := in.Java.Doubts()
		for state, doubts := range map[string][]jvm.Doubt{"in-doubt": inDoubt, "heuristic": heuristic} {
			for _, d := range doubts {
				*lists[state] = append(*lists[state], Doubt{ID: d.ID, Owner: d.Owner, Age: d.Age})
			}
		}
	}
	for _, poll := range v.Apps.Live().Polls.InDoubt() {
		if count, err := poll.Last(); err != nil {
			u.InDoubt = append(u.InDoubt, Doubt{ID: poll.Hook.Name, Count: count, Error: err.Error()})
		} else if count > 0 {
			u.InDoubt = append(u.InDoubt, Doubt{ID: poll.Hook.Name, Count: count})
		}
	}
	return u
}

// Report completes the life cycle's.
func (v *View) Report(unwound drain.Report) Report {
	r := Report{Report: unwound, Unsettled: v.unsettled()}
	if !r.Clean() {
		r.ExitCode = ExitAbandoned
	}
	return r
}

// EmptyReport is that of a request that has run no hook.
func (v *View) EmptyReport() Report {
	return v.Report(drain.Report{Hooks: []drain.HookReport{}, Abandoned: []drain.Work{}, Notes: []string{}})
}

// Unfinished makes a report of a timeout, and passes any other error on.
func (v *View) Unfinished(err error) (Report, error) {
	if wire.AsError(err).Code != wire.Timeout {
		return Report{}, err
	}
	r := v.EmptyReport()
	r.ExitCode, r.Error = ExitAbandoned, err.Error()
	return r, nil
}

// FinalReport is that of the stop, with the supervisor's exit code.
func (v *View) FinalReport() Report {
	live := v.Apps.Live()
	r, s := v.Report(live.Report()), v.Settings.Now()
	r.noteRefused(v.Gates.Refused())
	if !s.Locator && !s.SeesWork() && !live.Work.SeenByAPI.Load() {
		r.Notes = append(r.Notes, "nothing saw the app's work, so it is unknown whether any was lost; "+check.GateAdvice)
	}
	r.Notes = append(append(r.Notes, live.Polls.Notes()...), live.Java.Notes()...)
	state := v.Serving.State()
	end := ending{fenced: state.Fenced, failure: state.Failure, stopSignal: s.StopSignal, stopDecides: live.App.StopDecidesExit(), signalled: live.Work.Casualties.WasSignalled()}
	if run := live.App.Current(); run != nil {
		end.appCode = new(run.ExitCode())
	}
	r.setExitCode(end)
	return r
}
