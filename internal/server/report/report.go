package report

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// MaxLogged bounds how many pieces of work the log names; the report has all.
const MaxLogged = 50

// Report is the outcome of a drain, resume or stop.
type Report struct {
	ExitCode int `json:"exit_code"`
	drain.Report
	Unsettled
	// Error says why a drain or restart was not carried out to its end.
	Error string `json:"error,omitempty"`
	// Refused counts the requests and connections that a gate's queue turned away.
	Refused int     `json:"refused,omitempty"`
	Deploy  *Deploy `json:"deploy,omitempty"`
	// Members are the servers of a cluster's restart or deploy, in order, and Missing those that it left out.
	Members []MemberReport `json:"members,omitempty"`
	Missing []Missing      `json:"missing,omitempty"`
	// WaitingFor is what still blocks a drain that outlasted its timeout.
	WaitingFor *drain.Waiting `json:"waiting_for,omitempty"`
}

// Deploy says where a deploy has left one server.
type Deploy struct {
	// Live says that the new release has the work.
	Live bool `json:"live"`
	// Changed says that it differs from the old in command, folder or version.
	Changed bool `json:"changed"`
}

// Missing is a server that has failed, has left or is stopping.
type Missing struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

// MemberReport is one server's part in a cluster's restart or deploy.
type MemberReport struct {
	Name    string       `json:"name"`
	Result  drain.Result `json:"result"`
	Seconds float64      `json:"seconds"`
	Error   string       `json:"error,omitempty"`
	// RolledBack says that its deploy was undone, since another server's failed.
	RolledBack bool `json:"rolled_back,omitempty"`
}

// Complete adds how long it took, and how much the gates' queues turned away meanwhile.
func (r *Report) Complete(began time.Time, refused int) {
	r.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	r.noteRefused(refused)
}

func (r *Report) noteRefused(count int) {
	if r.Refused = count; count > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("the gates refused %d of the requests and connections that they were to hold, before any app had seen them", count))
	}
}

// AddMember adds one server's restart or deploy to that of a cluster.
func (r *Report) AddMember(name string, one Report) {
	member := MemberReport{Name: name, Result: drain.OK, Seconds: one.Seconds, Error: one.Error}
	if one.Error != "" && one.Deploy != nil {
		member.Result, r.Error = drain.Failed, fmt.Sprintf("on %s, %s", name, one.Error)
	} else if one.Error != "" {
		member.Result, r.Error = drain.Failed, fmt.Sprintf("%s did not come back: %s", name, one.Error)
	} else if one.ExitCode != 0 {
		member.Result, member.Error = drain.TimedOut, "it is back, but its stop was not clean: "+one.Summary()
	}
	r.Members = append(r.Members, member)
	r.addWork(one)
}

// AddUndo adds the rollback of the server at position.
func (r *Report) AddUndo(position int, one Report) {
	member := &r.Members[position]
	if member.RolledBack = one.Deploy != nil && one.Deploy.Live; !member.RolledBack {
		r.Error += fmt.Sprintf("; and %s could not be rolled back: %s", member.Name, one.Error)
	}
	r.addWork(one)
}

func (r *Report) addWork(one Report) {
	r.Finished, r.Refused = r.Finished+one.Finished, r.Refused+one.Refused
	r.Abandoned = append(r.Abandoned, one.Abandoned...)
	r.ExitCode = max(r.ExitCode, one.ExitCode)
}

// Summary says in a phrase what was saved and what was not.
func (r *Report) Summary() string {
	abandoned := "nothing"
	if len(r.Abandoned) > 0 {
		abandoned = drain.Summarize(r.Abandoned)
	}
	return fmt.Sprintf("finished %d, abandoned %s", r.Finished, abandoned)
}

// Log ends with a line that begins with what.
func (r Report) Log(log *slog.Logger, what string) {
	for _, hook := range r.Hooks {
		log.Info("hook", "name", hook.Name, "result", hook.Result, "seconds", hook.Seconds)
	}
	for _, work := range r.Abandoned[:min(len(r.Abandoned), MaxLogged)] {
		log.Warn("abandoned", "kind", work.Kind, "id", work.ID, "count", max(work.Count, 1))
	}
	logDoubts(log, "left in doubt", r.InDoubt)
	logDoubts(log, "left heuristic", r.Heuristic)
	for _, note := range r.Notes {
		log.Warn(note)
	}
	log.Info(what+": "+r.Summary(), "seconds", r.Seconds, "exit_code", r.ExitCode)
}

func logDoubts(log *slog.Logger, message string, doubts []Doubt) {
	for _, d := range doubts[:min(len(doubts), MaxLogged)] {
		detail := slog.String("owner", d.Owner)
		if d.Error != "" {
			detail = slog.String("error", d.Error)
		} else if d.Count > 0 {
			detail = slog.Int("count", d.Count)
		}
		log.Warn(message, "id", d.ID, detail)
	}
}
