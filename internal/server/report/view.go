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
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/check"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/jvm"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/polls"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/work"
)

// A View reads the parts of a server, and changes none.
type View struct {
	Settings *config.Settings
	Version  string
	Life     *drain.Lifecycle
	Serving  *serving.Controller
	App      *app.Slot
	Gates    *gates.Set
	Work     *work.Ledgers
	Shared   *shared.Opener
	Polls    *polls.Set
	Java     *jvm.Set
	Progress *progress.Board
	Totals   *Totals
}

// Status is the reply to GET /v1/status.
func (v *View) Status() Status {
	w, java := v.Work, v.Java.Status()
	s := Status{
		Status:  v.Life.Status(),
		Name:    v.name(),
		Version: v.Version,
		PID:     os.Getpid(),
		Active: Active{
			Requests:     max(w.Requests.Len()+w.StickyRequests.Len(), java.Count("request")), // a gate's are in both
			Sessions:     w.Sessions.Len(),
			Transactions: w.Transactions.Len() + java.Count("transaction"),
			Queued:       v.Gates.Queued(),
			HandedOver:   w.HandedOver.Len() + w.HandedOverSessions.Len(),
		},
		Java:      java,
		Unsettled: v.unsettled(),
	}
	s.Ready = s.State == drain.Running
	member := v.Shared.Member()
	if member != nil || v.Settings.StandbyFile != "" {
		s.LeaseLeft = new(wire.Duration(max(time.Until(v.Serving.State().Deadline), 0)))
	}
	if member != nil {
		s.ClusterVersion = member.Version()
	}
	if text := member.JoinWait(); text != "" && s.WaitingFor == nil {
		s.WaitingFor = &drain.Waiting{Hook: "cluster", Count: 1, Text: text}
	}
	s.WaitingFor = cmp.Or(s.WaitingFor, v.Progress.Current())
	if run := v.App.Current(); run != nil && !wait.Closed(run.Empty()) {
		s.AppPID = run.PID()
	}
	return s
}

// name may change once the directory has said whether there is a cluster.
func (v *View) name() string {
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
	inDoubt, heuristic := v.Java.Doubts()
	for state, doubts := range map[string][]jvm.Doubt{"in-doubt": inDoubt, "heuristic": heuristic} {
		for _, d := range doubts {
			*lists[state] = append(*lists[state], Doubt{ID: d.ID, Owner: d.Owner, Age: d.Age})
		}
	}
	for _, poll := range v.Polls.InDoubt {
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
func (v *View) FinalReport(unwound drain.Report) Report {
	r, s := v.Report(unwound), v.Settings
	if !s.Locator && !s.SeesWork() && !v.Work.SeenByAPI.Load() {
		r.Notes = append(r.Notes, "nothing saw the app's work, so it is unknown whether any was lost; "+check.GateAdvice)
	}
	r.Notes = append(append(r.Notes, v.Polls.Notes()...), v.Java.Notes()...)
	state := v.Serving.State()
	end := ending{fenced: state.Fenced, failure: state.Failure, stopSignal: s.StopSignal, stopDecides: v.App.StopDecidesExit(), signalled: v.Work.Casualties.WasSignalled()}
	if run := v.App.Current(); run != nil {
		end.appCode = new(run.ExitCode())
	}
	r.setExitCode(end)
	return r
}
