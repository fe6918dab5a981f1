package node

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// The exit codes that are ours and not the app's.
const (
	ExitFenced        = 123
	ExitAbandoned     = 124
	ExitError         = 125
	exitNotExecutable = 126
	exitNotFound      = 127
)

// maxLogged bounds how many pieces of work the log names; the report has all.
const maxLogged = 50

// ExitCodeOf is the exit code for an error of our own.
func ExitCodeOf(err error) int {
	switch {
	case errors.Is(err, supervise.ErrNotFound):
		return exitNotFound
	case errors.Is(err, supervise.ErrNotExecutable):
		return exitNotExecutable
	default:
		return ExitError
	}
}

// Report is the outcome of a drain, resume or stop.
type Report struct {
	ExitCode int `json:"exit_code"`
	drain.Report
	Unsettled
	// Error says why a drain or restart was not carried out to its end.
	Error string `json:"error,omitempty"`
	// Members are the servers of a cluster's restart, in order.
	Members []MemberReport `json:"members,omitempty"`
	// WaitingFor is what still holds up a drain that outlasted its timeout.
	WaitingFor *drain.Waiting `json:"waiting_for,omitempty"`
}

// reportOf completes the life cycle's report.
func (n *node) reportOf(unwound drain.Report) Report {
	r := Report{Report: unwound, Unsettled: n.unsettled()}
	if !r.Clean() {
		r.ExitCode = ExitAbandoned
	}
	return r
}

func (n *node) emptyReport() Report {
	return n.reportOf(drain.Report{Hooks: []drain.HookReport{}, Abandoned: []drain.Work{}, Notes: []string{}})
}

func (n *node) finalReport(unwound drain.Report) Report {
	r := n.reportOf(unwound)
	if !n.Settings.Locator && !n.Settings.SeesWork() && !n.apiSeesWork.Load() {
		r.Notes = append(r.Notes, "nothing saw the app's work, so it is unknown whether any was lost; "+gateAdvice)
	}
	r.Notes = append(r.Notes, n.unmatchedNotes()...)
	failure := n.ownFailure()
	tree, requested := n.app.current(), n.app.stopWasRequested()
	switch {
	case n.lease.fencedBy() != nil:
		r.ExitCode = ExitFenced
		r.Notes = append(r.Notes, "fenced: "+n.lease.fencedBy().Error())
	case failure != nil:
		r.ExitCode = ExitCodeOf(failure)
		r.Notes = append(r.Notes, failure.Error())
	case tree == nil, requested && r.ExitCode != 0:
	case requested && tree.ExitCode() == 128+int(n.Settings.StopSignal):
	default:
		r.ExitCode = tree.ExitCode()
		if r.ExitCode != 0 || !requested {
			r.Notes = append(r.Notes, fmt.Sprintf("the app exited with code %d", r.ExitCode))
		}
		if r.ExitCode == 0 && len(r.Abandoned) > 0 && (n.casualties.wasSignalled() || slices.ContainsFunc(r.Abandoned, isOthers)) {
			r.ExitCode = ExitAbandoned
		}
	}
	return r
}

// isOthers tells work that somebody waited for from what an app may give up by
// choice, such as its own sessions and transactions.
func isOthers(w drain.Work) bool { return w.Kind == "request" || w.Kind == "job" }

// Summary says in a phrase what was saved and what was not.
func (r *Report) Summary() string {
	abandoned := "nothing"
	if len(r.Abandoned) > 0 {
		abandoned = drain.Summarize(r.Abandoned)
	}
	return fmt.Sprintf("finished %d, abandoned %s", r.Finished, abandoned)
}

func (n *node) logReport(r Report, what string) {
	for _, hook := range r.Hooks {
		n.Log.Info("hook", "name", hook.Name, "result", hook.Result, "seconds", hook.Seconds)
	}
	for _, work := range r.Abandoned[:min(len(r.Abandoned), maxLogged)] {
		n.Log.Warn("abandoned", "kind", work.Kind, "id", work.ID, "count", max(work.Count, 1))
	}
	n.logDoubts("left in doubt", r.InDoubt)
	n.logDoubts("left heuristic", r.Heuristic)
	for _, note := range r.Notes {
		n.Log.Warn(note)
	}
	n.Log.Info(what+": "+r.Summary(), "seconds", r.Seconds, "exit_code", r.ExitCode)
}

func (n *node) logDoubts(message string, doubts []Doubt) {
	for _, d := range doubts[:min(len(doubts), maxLogged)] {
		detail := slog.String("owner", d.Owner)
		if d.Error != "" {
			detail = slog.String("error", d.Error)
		} else if d.Count > 0 {
			detail = slog.Int("count", d.Count)
		}
		n.Log.Warn(message, "id", d.ID, detail)
	}
}
