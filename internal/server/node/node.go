// Package node is one supervisor: it introduces the app, the gates, the shared
// state and the API to each other, and owns their goroutines.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/oklog/run"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/headroom"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

// Config is what a node runs.
type Config struct {
	Settings *config.Settings
	// Command is empty for a locator.
	Command []string
	Version string
	Log     *slog.Logger
}

type node struct {
	Config

	life     *drain.Lifecycle
	reaper   *supervise.Reaper
	notifier *systemd.Notifier
	events   api.Events
	api      *api.Server

	socket    *net.UnixListener
	page      net.Listener
	health    net.Listener
	gates     []openGate
	appNotify *systemd.AppNotify
	// env is the environment of the app and the hooks.
	env []string

	shared
	lease      lease
	live       atomic.Bool // it is the live member of a standby group
	totals     totals
	waits      waits
	holding    holding
	restarts   restarts
	app        app
	appHooks   appHooks
	jobs       jobs
	casualties casualties
	doubtPolls []*doubtPoll

	sticky *gate.Sticky

	requests, sessions, transactions drain.Ledger
	stickyRequests, passed           drain.Ledger
	handedOver, handedOverSessions   drain.Ledger
	// apiSeesWork is set once the app has reported work of its own.
	apiSeesWork atomic.Bool
	// keepSessions spares those that are to end after their transaction. Only hooks touch it.
	keepSessions func()

	// started is closed when the state first leaves Starting.
	started chan struct{}

	mu      sync.Mutex
	closers []func() error // for what has been opened
	failure error          // our own, which ends the run
	// report is set before done is closed.
	report Report
	done   chan struct{}
}

// Run supervises the app until it has stopped, and returns the exit code. An
// error means that the app was never started.
func Run(c Config) (int, error) {
	n := &node{Config: c, done: make(chan struct{}), started: make(chan struct{}), notifier: systemd.NewNotifier(c.Log)}
	n.lease.changed, n.lease.taken = make(chan struct{}, 1), make(chan struct{})
	n.initShared(c.Settings)
	n.watchLedgers()
	headroom.Limit()
	n.restarts.orders = make(chan *restartOrder)
	// From here on a stop signal waits its turn, and no longer kills us.
	signals := catchSignals(c.Settings.StopSignal)
	if err := n.openUnlessStuck(signals); errors.Is(err, errStuckOpening) {
		return ExitAbandoned, err
	} else if err != nil {
		n.close()
		return ExitCodeOf(err), err
	}
	n.advise(os.Getpid())

	var group run.Group
	group.Add(func() error { n.finish(n.life.Run()); return nil }, func(error) {})
	n.attend(&group, func(ctx context.Context) error { n.notifier.Run(ctx); return nil })
	n.attend(&group, func(ctx context.Context) error { n.handleSignals(ctx, signals); return nil })
	n.attend(&group, func(context.Context) error { return n.api.Serve(n.socket) })
	n.attend(&group, n.serveHealth)
	n.attend(&group, n.servePage)
	n.attend(&group, n.serve)
	n.attend(&group, n.followLease)
	n.attend(&group, n.inCluster(n.resumeWhenLive))
	n.attend(&group, n.inCluster(n.logMembers))
	n.attend(&group, n.inCluster(n.awaitBrokenLog))
	n.attend(&group, n.inCluster(n.followPeers))
	n.attend(&group, n.inCluster(n.followVersion))
	for _, g := range n.gates {
		n.attend(&group, func(ctx context.Context) error { return n.serveGate(ctx, g) })
	}
	n.attend(&group, n.watchForMatches)
	for _, poll := range n.doubtPolls {
		n.attend(&group, poll.watch)
	}
	err := group.Run()
	return n.report.ExitCode, err
}

// serve takes the server from its start to the end of its last app.
func (n *node) serve(ctx context.Context) error {
	opened := make(chan error, 1)
	go func() { opened <- n.finishOpening() }()
	select {
	case err := <-opened:
		if err != nil || n.unopened() != nil || !n.awaitJoin(ctx) {
			return err
		}
	case <-ctx.Done(): // it hangs, as on a dead mount, and the stop has said so
		return nil
	}
	if n.Settings.Locator {
		n.life.AppReady()
		n.notifier.Ready()
		return nil
	}
	if !n.awaitColdTurn() {
		return nil
	}
	defer n.stepDown(ctx)
	return n.runApps(ctx)
}

// attend runs job beside the life cycle, which alone ends the group: a job that
// fails asks for a stop, so that the others keep serving the drain.
func (n *node) attend(group *run.Group, job func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	group.Add(func() error {
		if err := job(ctx); err != nil && ctx.Err() == nil {
			n.fail(err)
		}
		<-ctx.Done()
		return nil
	}, func(error) { cancel() })
}

var errStuckOpening = errors.New("stopped while the start hung on a file: is the mount of --data-dir dead?")

// openUnlessStuck gives up on open some time after a stop signal.
func (n *node) openUnlessStuck(signals caught) error {
	opened := make(chan error, 1)
	go func() { opened <- n.open() }()
	select {
	case err := <-opened:
		return err
	case sig := <-signals.stop:
		select {
		case signals.stop <- sig: // for the life cycle
		default:
		}
	}
	select {
	case err := <-opened:
		return err
	case <-time.After(max(n.Settings.KillAfter, leastStartWait)):
		return errStuckOpening
	}
}

// open does all that can fail before the app starts.
func (n *node) open() (err error) {
	if !n.Settings.Locator {
		if _, err := supervise.LookPath(n.Command[0]); err != nil {
			return err
		}
	}
	if n.reaper, err = supervise.NewReaper(); err != nil {
		return err
	}
	n.closeLater(func() error { n.reaper.Close(); return nil })
	if n.socket, err = control.Listen(n.Settings.Socket, n.appUID()); err != nil {
		return err
	}
	n.closeLater(n.socket.Close)
	n.env = append(systemd.AppEnv(os.Environ()), control.SocketEnv+"="+n.socket.Addr().String(), control.AppParent.Env(n.socket.Addr().String()))
	for _, open := range []func() error{n.openPorts, n.openAppNotify, n.openSharedAtOnce} {
		if err := open(); err != nil {
			return err
		}
	}
	hooks := n.stack()
	n.totals.init(hooks)
	n.life = drain.New(drain.Config{
		Timeout:        n.Settings.Timeout,
		CleanupTimeout: n.Settings.CleanupTimeout,
		AnnounceDelay:  n.Settings.AnnounceDelay,
		StartSuspended: n.Settings.StartsSuspended(),
		Tally:          n.totals.add,
		Observe:        n.observe,
		Log:            n.Log,
	}, hooks...)
	n.api = n.newAPI()
	return nil
}

func (n *node) closeLater(closer func() error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closers = append(n.closers, closer)
}

func (n *node) close() {
	n.mu.Lock()
	closers := n.closers
	n.closers = nil
	n.mu.Unlock()
	n.closeGates() // first, as they may be using the peer network
	for _, closer := range slices.Backward(closers) {
		if err := closer(); err != nil && !errors.Is(err, net.ErrClosed) {
			n.Log.Warn("cannot close cleanly", "error", err)
		}
	}
}

// appUID is the account that --user names, or -1.
func (n *node) appUID() int {
	if user := n.Settings.User; user != nil {
		return int(user.UID)
	}
	return -1
}

// stop asks for a stop, and says why.
func (n *node) stop(why string, timeout *time.Duration) {
	if n.app.requestStop() {
		n.Log.Info("stopping", "reason", why)
	}
	n.notifier.Stopping()
	n.abortOpening()
	n.publishStatus()
	n.holding.setBackup(false)
	n.holding.end()
	n.life.Stop(timeout)
}

// fail stops the server for an error of our own.
func (n *node) fail(err error) {
	n.Log.Error(err.Error())
	n.mu.Lock()
	if n.failure == nil {
		n.failure = err
	}
	n.mu.Unlock()
	n.stop("an error", nil)
}

func (n *node) ownFailure() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failure
}

// finish lets go of ports, files and socket before it answers `stop`, so that
// whoever asked can start another supervisor at once.
func (n *node) finish(unwound drain.Report) {
	n.report = n.finalReport(unwound)
	n.close()
	n.logReport(n.report, "stopped")
	if err := n.report.write(n.Settings.Report); err != nil {
		n.Log.Error(fmt.Sprintf("cannot write the report: %v", err))
	}
	close(n.done)
	n.api.Close()
}
