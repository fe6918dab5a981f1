package serving

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/gates"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/instance"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

// ErrNotRenewed is the usual reason for fencing.
var ErrNotRenewed = errors.New("the lease was not renewed in time, so this server cannot prove that it may act")

// Config is what a Controller acts on.
type Config struct {
	Settings *config.Settings
	Apps     *instance.Pair
	Gates    *gates.Set
	Notifier *systemd.Notifier
	Log      *slog.Logger
}

// Cluster is what a Controller needs of a server's membership.
type Cluster interface {
	SetStatus(roster.Status)
	SetDetail(roster.Detail)
	// Resign gives the lease up, and tells the app's sessions.
	Resign()
	// LogJoinWait says what keeps the member out, until ctx ends.
	LogJoinWait(ctx context.Context)
}

// A Controller keeps a server's State, and carries out what each step asks for.
type Controller struct {
	config                    Config
	rules                     Rules
	review                    chan struct{}
	joined, started, wasReady chan struct{}
	onStart, onReady          func()
	untilStop                 context.Context
	beginStop                 context.CancelFunc
	cluster                   atomic.Pointer[Cluster]
	publishing                sync.Mutex
	drainReason               atomic.Pointer[string]

	mu    sync.Mutex
	state State
}

// New returns the Controller of a server that has yet to start.
func New(config Config) *Controller {
	s := config.Settings
	c := &Controller{
		config: config,
		rules: Rules{Lease: s.Cluster.Lease, WarmStandby: s.StandbyWarm, RestartOnFailure: s.RestartOnFailure, RestartLimit: s.RestartLimit,
			ServeWithoutQuorum: s.Cluster.OnQuorumLoss == "serve"},
		state:  State{Backup: s.Cluster.Group != ""},
		review: make(chan struct{}, 1), joined: make(chan struct{}), started: make(chan struct{}), wasReady: make(chan struct{}),
	}
	c.onStart, c.onReady = sync.OnceFunc(func() { close(c.started) }), sync.OnceFunc(func() { close(c.wasReady) })
	c.untilStop, c.beginStop = context.WithCancel(context.Background())
	return c
}

// SetCluster is called once, if the server has one.
func (c *Controller) SetCluster(cluster Cluster) { c.cluster.Store(&cluster) }

// State returns the present state.
func (c *Controller) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Joined is closed when the server first has a lease.
func (c *Controller) Joined() <-chan struct{} { return c.joined }

// Started is closed when the life cycle first leaves Starting.
func (c *Controller) Started() <-chan struct{} { return c.started }

// WasReady is closed when the server first comes to rest with an app.
func (c *Controller) WasReady() <-chan struct{} { return c.wasReady }

// UntilStop is a context that ends when a stop begins.
func (c *Controller) UntilStop() context.Context { return c.untilStop }

// Handle takes a step, and carries out the actions that do not block. The others
// are left to the caller.
func (c *Controller) Handle(event Event) (State, []Action) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state, actions := c.rules.Step(c.state, event)
	for _, action := range actions {
		switch action {
		case RefuseWork:
			c.config.Apps.BeginStop()
			for _, in := range c.config.Apps.All() {
				in.Gates.SetReady(false)
				in.Work.Fence()
			}
		case SetDeadline:
			c.config.Apps.SetDeadline(state.Deadline)
		case ScheduleReview:
			wait.Wake(c.review)
		}
	}
	if state.Joined && !c.state.Joined {
		close(c.joined)
	}
	c.state = state
	return state, actions
}

// Renewed is Handle for LeaseRenewed.
func (c *Controller) Renewed(since time.Time) { c.Handle(LeaseRenewed{since}) }

// Fence is Handle for Fenced.
func (c *Controller) Fence(why error) { c.Handle(Fenced{why, time.Now()}) }

// Run carries out the reviews, until the server is fenced or ctx ends.
func (c *Controller) Run(ctx context.Context) {
	var logging sync.WaitGroup
	defer logging.Wait()
	stopLogging := func() {}
	defer func() { stopLogging() }()
	// A drain or resume need only be begun: its progress is in the log.
	unawaited, cancel := context.WithCancel(ctx)
	cancel()

	for wait.For(ctx, c.review) {
		life := c.config.Apps.Live().Life
		state, actions := c.Handle(Review{Undrained: c.State().Fenced == nil && life.State() != drain.Standby && !life.Drained()})
		for _, action := range actions {
			switch action {
			case StopFenced:
				c.stopFenced(state.Fenced)
				return
			case StopRefused:
				c.Fail(state.Refusal)
			case ReportNoQuorum:
				if state.MayServe() {
					c.config.Log.Warn("the cluster has no quorum: serving without it, and without locks or maps")
				} else {
					c.config.Log.Warn("the cluster has no quorum: taking no work until it has one again")
				}
				away, cancel := context.WithCancel(ctx)
				stopLogging = cancel
				logging.Go(func() { c.inCluster(func(cluster Cluster) { cluster.LogJoinWait(away) }) })
			case ReportQuorumBack:
				stopLogging()
				c.config.Log.Info("the cluster has a quorum again")
			case Drain:
				_, _ = c.config.Apps.ForDrain().Life.Drain(unawaited, nil)
			case Resume:
				_, _ = life.Resume(unawaited, nil)
			}
		}
	}
}

func (c *Controller) inCluster(do func(Cluster)) {
	if cluster := c.cluster.Load(); cluster != nil {
		do(*cluster)
	}
}

// Observe hears of each new state of the live instance, on its life cycle's goroutine.
func (c *Controller) Observe(state drain.State) {
	if c.onStart(); state == drain.Running {
		c.drainReason.Store(nil)
	}
	if state == drain.Running || state == drain.Suspended {
		c.onReady()
		c.config.Gates.StopQueueing()
	}
	c.PublishStatus()
}

// StandBy shows the state Standby until over is called.
func (c *Controller) StandBy() (over func()) {
	c.config.Apps.Live().Life.SetStandby(true)
	c.config.Notifier.Ready() // standing by is this service's job, for as long as it takes
	return func() { c.config.Apps.Live().Life.SetStandby(false) }
}
