package rollout

import (
	"cmp"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
)

// These notes are about the release that is live at the end of a report.
const (
	noteNotLasting = "a supervisor that is started again runs the command and version that it is given, in the folder that " +
		"its links then lead to, and that is not the live release: change those too"
	notePinned = "the links lead to another release, which only a deploy will start: the last one failed or was rolled back"
)

// history has the releases that were live before the present one.
type history struct {
	previous *app.Release
	// earlier is what previous was, for when a cluster's deploy is undone.
	earlier *app.Release
}

// choose returns the release that a asks for.
func (r *Rollout) choose(a Assignment, last app.Release) (next app.Release, err error) {
	if a.Rollback || a.Undo {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.history.previous == nil {
			return next, wire.Errorf(wire.Conflict, "there is nothing to go back to: no other command or folder has been live since this supervisor started")
		}
		return r.history.previous.Pin(), nil
	}
	command := last.Command
	if len(a.Command) > 0 {
		command = a.Command
	}
	if next, err = app.NewRelease(command, r.Settings.AppDir); err != nil {
		return next, setback{err}
	}
	if next.Version = a.AppVersion; next.Version == "" {
		if next.Version, err = r.Settings.Cluster.DigestIn(next.Folder); err != nil {
			return next, setback{err}
		}
	}
	next.Version, next.Accepts = cmp.Or(next.Version, last.Version), slices.Concat(r.Settings.Cluster.Accepts, a.Accepts)
	if next.Version == last.Version && len(a.Accepts) == 0 {
		next.Accepts = last.Accepts
	}
	return next, nil
}

func (r *Rollout) record(a Assignment, last, next app.Release) {
	r.Serving.Handle(serving.Deployed{})
	if !a.Undo {
		r.noteChange(last, next)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = history{previous: r.history.earlier}
}

// noteChange records that next has followed last as the live release.
func (r *Rollout) noteChange(last, next app.Release) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !last.Is(next) {
		r.history = history{previous: &last, earlier: r.history.previous}
	}
}

// refreshed is last, where its links lead now.
func (r *Rollout) refreshed(last app.Release) app.Release {
	next, err := app.NewRelease(last.Command, r.Settings.AppDir)
	if err != nil {
		return last
	}
	next.Version, next.Accepts = last.Version, last.Accepts
	return next
}

// lasts tells whether a supervisor that was started now, as this one was, would run live.
func (r *Rollout) lasts(live app.Release) bool {
	first, err := app.NewRelease(r.View.Command, r.Settings.AppDir)
	if err != nil {
		return false
	}
	digest, err := r.Settings.Cluster.DigestIn(first.Folder)
	first.Version = cmp.Or(digest, r.Settings.Cluster.AppVersion)
	return err == nil && first.Is(live)
}
