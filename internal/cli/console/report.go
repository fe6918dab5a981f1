package console

import (
	"fmt"
	"io"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/check"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

// maxListed bounds a list for people; --json has all of it.
const maxListed = 50

// PrintReport tells how the operation op went.
func PrintReport(out io.Writer, op string, r report.Report) {
	hooks := newTable(out)
	for _, hook := range r.Hooks {
		hooks.row(hook.Name, hook.Result, fmt.Sprintf("%.2fs", hook.Seconds), hook.Error)
	}
	for _, m := range r.Members {
		if m.RolledBack {
			m.Result = "rolled back"
		}
		hooks.row(m.Name, m.Result, fmt.Sprintf("%.2fs", m.Seconds), m.Error)
	}
	hooks.print()
	left := newTable(out)
	for _, work := range r.Abandoned[:min(len(r.Abandoned), maxListed)] {
		left.row("abandoned", work.Kind, work.ID)
	}
	listUnsettled(left, r.Unsettled)
	left.print()
	for _, note := range r.Notes {
		fmt.Fprintln(out, "note:", printable(note))
	}
	switch {
	case r.Error != "":
		fmt.Fprintf(out, "%s failed: %s; exit code %d\n", op, printable(r.Error), r.ExitCode)
	case r.WaitingFor != nil:
		fmt.Fprintf(out, "the timeout has passed, and the drain goes on: %s\n", printable(r.WaitingFor.Text))
	case op == "resume":
		fmt.Fprintf(out, "resumed in %.2fs\n", r.Seconds)
	default:
		fmt.Fprintf(out, "%s took %.2fs: %s; exit code %d\n", op, r.Seconds, r.Summary(), r.ExitCode)
	}
}

// PrintStatus shows a server at one moment.
func PrintStatus(out io.Writer, s report.Status) {
	t := newTable(out)
	t.row("state", s.State)
	if s.Unhealthy != "" {
		t.row("unhealthy", s.Unhealthy)
	}
	if s.DrainReason != "" {
		t.row("reason", s.DrainReason)
	}
	t.row("name", s.Name)
	if s.AppPID != 0 {
		t.row("app pid", s.AppPID)
	}
	for i, app := range s.Apps {
		what := fmt.Sprintf("%s in %s", app.Program, app.Folder)
		if app.Port != 0 {
			what += fmt.Sprintf(", slot %d, port %d", app.Slot, app.Port)
		}
		if i == 0 {
			t.row("app", what)
		} else {
			t.row("other app", fmt.Sprintf("%s, pid %d, %s", what, app.PID, app.State))
		}
	}
	if c := s.Crashes; c != nil {
		text := fmt.Sprintf("%d in a row, the last with exit code %d", c.Count, c.LastExitCode)
		if c.NextStartIn != nil {
			text += fmt.Sprint("; next try in ", age(*c.NextStartIn))
		}
		t.row("crashes", text)
	}
	t.row("under way", fmt.Sprintf("requests %d, long-lived sessions %d, transactions %d", s.Active.Requests, s.Active.Sessions, s.Active.Transactions))
	if a := s.Active; a.Queued+a.HandedOver > 0 {
		t.row("elsewhere", fmt.Sprintf("held %d, handed over %d", a.Queued, a.HandedOver))
	}
	if java := s.Java; java != nil {
		for _, w := range java.Work[:min(len(java.Work), maxListed)] {
			t.row(w.Kind, fmt.Sprintf("%s, for %s", w.ID, age(w.Age)))
		}
		if java.Unknown != "" {
			t.row("unknown", java.Unknown)
		}
	}
	if s.LeaseLeft != nil {
		t.row("lease left", age(*s.LeaseLeft))
	}
	if w := s.WaitingFor; w != nil {
		t.row("hook", w.Hook+": "+w.Text)
	}
	listUnsettled(t, s.Unsettled)
	t.print()
}

func listUnsettled(t table, u report.Unsettled) {
	list := func(state string, doubts []report.Doubt) {
		for _, d := range doubts[:min(len(doubts), maxListed)] {
			switch {
			case d.Error != "":
				t.row(state, fmt.Sprintf("unknown, as %q failed: %s", d.ID, d.Error))
			case d.Count > 0:
				t.row(state, fmt.Sprintf("%d in %q", d.Count, d.ID))
			default:
				t.row(state, fmt.Sprintf("%s, %s old, of %s", d.ID, age(d.Age), d.Owner))
			}
		}
		if len(doubts) > maxListed {
			t.row(state, fmt.Sprintf("and %d more", len(doubts)-maxListed))
		}
	}
	list("in-doubt", u.InDoubt)
	list("heuristic", u.Heuristic)
	list("expired", u.Expired)
}

// PrintPlan shows what check found.
func PrintPlan(out io.Writer, plan check.Plan) {
	fmt.Fprintln(out, "the settings are valid")
	t := newTable(out)
	t.row("a stop runs", strings.Join(plan.Hooks, ", "))
	t.row("timeout", limit(plan.Timeout))
	t.row("announce delay", limit(plan.AnnounceDelay))
	t.row("kill after", limit(plan.KillAfter))
	t.row("longest stop", limit(plan.Longest))
	if plan.AppVersion != "" {
		t.row("app version", plan.AppVersion)
	}
	t.print()
	for _, warning := range plan.Warnings {
		fmt.Fprintln(out, "warning:", printable(warning))
	}
}
