package console

import (
	"fmt"
	"io"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
)

// PrintWork lists the work under way.
func PrintWork(out io.Writer, all []report.Work) {
	if len(all) == 0 {
		fmt.Fprintln(out, "no work is under way")
		return
	}
	t := newTable(out)
	t.row("ID", "KIND", "AGE", "WORK")
	for _, w := range all {
		if w.Place != "" {
			w.Text += " on " + w.Place
		}
		if w.Count > 0 {
			w.Text += fmt.Sprintf(" (%d)", w.Count)
		}
		if w.Cancelled {
			w.Text += " (cancelled)"
		}
		t.row(w.ID, w.Kind, age(w.Age), w.Text)
	}
	t.print()
}

// PrintChanges says what a reload has done.
func PrintChanges(out io.Writer, changes config.Changes) {
	if len(changes.Applied) == 0 {
		changes.Applied = []string{"nothing"}
	}
	fmt.Fprintln(out, "applied:", strings.Join(changes.Applied, ", "))
	if len(changes.NeedsRestart) > 0 {
		fmt.Fprintln(out, "needs a restart of the supervisor:", strings.Join(changes.NeedsRestart, ", "))
	}
	for _, note := range changes.Notes {
		fmt.Fprintln(out, "note:", printable(note))
	}
}
