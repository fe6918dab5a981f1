package drain

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Result is how a hook ended. The values are public contract.
type Result string

// The results.
const (
	OK       Result = "ok"
	Failed   Result = "failed"
	TimedOut Result = "timeout"
	Skipped  Result = "skipped"
	Killed   Result = "killed"
	Pending  Result = "pending" // in the report of a drain that is still going on
)

func resultOf(err error) Result {
	switch {
	case err == nil:
		return OK
	case errors.Is(err, ErrKilled):
		return Killed
	case errors.Is(err, ErrAppExited):
		return Skipped
	case cutShort(err):
		return TimedOut
	default:
		return Failed
	}
}

// HookReport is one hook's part in a Report.
type HookReport struct {
	Name    string  `json:"name"`
	Result  Result  `json:"result"`
	Seconds float64 `json:"seconds"`
	Error   string  `json:"error,omitempty"`
}

// Report tells how a drain, resume or stop went.
type Report struct {
	// Hooks are in the order in which they ran.
	Hooks     []HookReport `json:"hooks"`
	Finished  int          `json:"finished"`
	Abandoned []Work       `json:"abandoned"`
	// Seconds is how long it took since it was last given a budget.
	Seconds float64 `json:"seconds"`
	// Timeout is that budget in seconds, or -1 for none.
	Timeout float64 `json:"timeout"`
	// Notes are things that the administrator should know, in sentences.
	Notes []string `json:"notes"`
}

// Clean tells whether every hook ran to its end and no work was abandoned.
func (r *Report) Clean() bool {
	return len(r.Abandoned) == 0 && !slices.ContainsFunc(r.Hooks, func(h HookReport) bool { return h.Result != OK })
}

// outcome is what an entry has gathered over the actions of one drain or resume.
type outcome struct {
	result    Result // the first that was not OK
	err       error
	took      time.Duration
	finished  int
	cancelled int
	abandoned []Work
}

func (o *outcome) note(result Result, err error) {
	if o.result == "" || o.result == OK {
		o.result, o.err = result, err
	}
}

// report covers entries in the given order. Those that have not reached phase
// done are Pending.
func (l *Lifecycle) report(entries []*entry, done phase) Report {
	r := Report{Hooks: []HookReport{}, Abandoned: []Work{}, Notes: []string{}, Timeout: -1}
	for _, e := range entries {
		hook := HookReport{Name: e.Name, Result: e.result, Seconds: seconds(e.took)}
		if l.action != nil && l.action.entry == e {
			hook.Seconds = seconds(e.took + time.Since(l.action.started))
		}
		if e.err != nil {
			hook.Error = e.err.Error()
		} else if e.phase != done {
			hook.Result = Pending
		} else if e.result == "" {
			hook.Result = OK
		}
		if running := l.action != nil && l.action.entry == e; e.OmitIdle && !running && e.err == nil && e.finished == 0 && len(e.abandoned) == 0 {
			continue
		}
		r.Hooks = append(r.Hooks, hook)
		r.Finished += e.finished
		r.Abandoned = append(r.Abandoned, e.abandoned...)
		if e.cancelled > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("hook %q: %s had been cancelled; the app was told, but was not seen to finish", e.Name, plural(e.cancelled, "request")))
		}
	}
	var took time.Duration
	if !l.began.IsZero() {
		took = time.Since(l.began)
	}
	r.Seconds = seconds(took)
	if l.granted.limited() {
		r.Timeout = seconds(l.granted.total)
	}
	if total := l.granted.total; total > 0 && took > total/2 && len(r.Hooks) > 0 {
		slowest := slices.MaxFunc(r.Hooks, func(a, b HookReport) int { return int((a.Seconds - b.Seconds) * 1000) })
		used := "most of"
		if took >= total {
			used = "all of"
		}
		r.Notes = append(r.Notes, fmt.Sprintf("used %s the %s budget; hook %q took the longest, %.1fs", used, total, slowest.Name, slowest.Seconds))
	}
	return r
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// A Turn is how one action of a hook went.
type Turn struct {
	Hook      string
	Layer     Layer
	Result    Result
	Finished  int
	Abandoned []Work
	// Unwound says that it was the hook's last in this drain, which Took in all.
	Unwound bool
	Took    time.Duration
}

func (l *Lifecycle) tally(e *entry, result Result, step *Step) {
	if l.config.Tally != nil {
		l.config.Tally(Turn{e.Name, e.Layer, result, step.finished, step.abandoned, e.phase == suspended, e.took})
	}
}

// Timeline is the report that a stop would give if it ended now: a hook that is
// not yet unwound is Pending.
func (l *Lifecycle) Timeline() Report {
	r := Report{Hooks: []HookReport{}, Abandoned: []Work{}}
	l.post(func() {
		r = l.report(l.unwinding(Last), suspended)
		if l.goal == serve || l.goal == staySuspended {
			// What the hooks have gathered is of a resume.
			for i, hook := range r.Hooks {
				r.Hooks[i] = HookReport{Name: hook.Name, Result: Pending}
			}
		}
	})
	return r
}
