// Package rollout starts the app, and starts it again: after a crash, on request, as
// a new release, and on each server of a cluster in turn.
package rollout

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/app"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/serving"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/shared"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

// Config is what a Rollout acts on.
type Config struct {
	Settings *config.Settings
	Apps     *instance.Pair
	Serving  *serving.Controller
	Gates    *gates.Set
	Shared   *shared.Opener
	View     *report.View
	Progress *progress.Board
	Notifier *systemd.Notifier
	Log      *slog.Logger
	// NewInstance returns one that has its hooks and is suspended, with no run yet.
	NewInstance func(slot int, release app.Release) (*instance.Instance, error)
}

// A Rollout owns the succession of one server's apps.
type Rollout struct {
	Config
	// lifetime ends with the supervisor.
	lifetime context.Context
	runners  [2]atomic.Pointer[runner] // by slot
	rolling  atomic.Bool

	mu        sync.Mutex
	deploying bool
	// decided is nil unless a deploy has yet to decide which app is live, and is closed when it has.
	decided chan struct{}
	history history
}

// New starts nothing yet.
func New(lifetime context.Context, c Config) *Rollout {
	r := &Rollout{Config: c, lifetime: lifetime}
	r.newRunner(c.Apps.Live())
	return r
}

func (r *Rollout) live() *runner { return r.runners[r.Apps.Live().Settings.Slot].Load() }

// Run takes a server whose shared state is open from its join to the end of its first instance.
func (r *Rollout) Run(state *shared.State) error {
	if member := state.Member; member != nil {
		if !member.AwaitJoin(r.lifetime) || !member.AwaitColdStart() {
			return nil
		}
		defer member.YieldToBackup(r.lifetime) // a group's server has no second instance
	}
	if r.Settings.Locator {
		r.Apps.Live().Life.AppReady()
		r.Notifier.Ready()
		return nil
	}
	return r.live().run(state.Store, &order{start: newStart()})
}

func (r *Rollout) isDeploying() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.deploying
}

// undecided is nil unless a deploy may yet replace the live app. It is closed when that is over.
func (r *Rollout) undecided() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.decided
}
