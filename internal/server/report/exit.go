package report

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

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

// An ending is how a supervisor came to stop.
type ending struct {
	fenced, failure error
	appCode         *int // nil if there was no app
	stopSignal      syscall.Signal
	stopDecides     bool // see app.Slot.StopDecidesExit
	signalled       bool // we got a stop signal, which the app may have got too
}

// setExitCode begins from the code that the hooks alone would give.
func (r *Report) setExitCode(end ending) {
	switch {
	case end.fenced != nil:
		r.ExitCode = ExitFenced
		r.Notes = append(r.Notes, "fenced: "+end.fenced.Error())
	case end.failure != nil:
		r.ExitCode = ExitCodeOf(end.failure)
		r.Notes = append(r.Notes, end.failure.Error())
	case end.appCode == nil, end.stopDecides && r.ExitCode != 0:
	case end.stopDecides && *end.appCode == 128+int(end.stopSignal):
	default:
		r.ExitCode = *end.appCode
		if r.ExitCode != 0 || !end.stopDecides {
			r.Notes = append(r.Notes, fmt.Sprintf("the app exited with code %d", r.ExitCode))
		}
		if r.ExitCode == 0 && len(r.Abandoned) > 0 && (end.signalled || slices.ContainsFunc(r.Abandoned, isAwaited)) {
			r.ExitCode = ExitAbandoned
		}
	}
}

// isAwaited tells work that somebody waited for from what an app may give up by
// choice, such as its own sessions and transactions.
func isAwaited(w drain.Work) bool { return w.Kind == "request" || w.Kind == "job" }
