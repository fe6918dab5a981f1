// Package shared opens what a server shares with others: the directory, the
// standby file and the store, in that order. Each may have to wait, and meanwhile
// the server answers probes, status and stop.
package shared

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/cluster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/progress"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/standby"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// Config is a member's, and what a single server needs as well.
type Config struct {
	cluster.Config
	Events *api.Events
}

// State is the shared state once it is open.
type State struct {
	// Settings include what the directory adds to them.
	Settings  *config.Settings
	Store     *locks.Store
	Directory *directory.Directory // nil if there is none
	Member    *cluster.Member      // nil on a single server

	closingDirectory sync.Once
}

// An Opener gives the State to those who may ask before it is open. It is open
// before an app starts.
type Opener struct {
	config Config
	state  atomic.Pointer[State]
	done   chan struct{}
}

// NewOpener opens nothing yet.
func NewOpener(c Config) *Opener { return &Opener{config: c, done: make(chan struct{})} }

// Get returns the State, or an error for the API that says why there is none yet.
func (o *Opener) Get() (*State, error) {
	if state := o.state.Load(); state != nil {
		return state, nil
	}
	why := "still starting"
	if w := o.config.Progress.Current(); w != nil {
		why = w.Text
	}
	return nil, wire.Errorf(wire.Unavailable, "this supervisor is %s", why)
}

// Member is nil until the State is open, and on a single server.
func (o *Opener) Member() *cluster.Member {
	if state := o.state.Load(); state != nil {
		return state.Member
	}
	return nil
}

// SessionEnded is the store's.
func (o *Opener) SessionEnded(id string) (<-chan struct{}, error) {
	state, err := o.Get()
	if err != nil {
		return nil, err
	}
	return state.Store.SessionEnded(id)
}

// Open opens the State, unless it is open. It gives up when a stop begins.
func (o *Opener) Open() error {
	if o.state.Load() != nil {
		return nil
	}
	state := &State{Settings: o.config.Settings}
	for _, open := range []func(context.Context, *State) error{o.openDirectory, o.takeStandbyFile, o.openStore} {
		if err := open(o.config.Serving.UntilStop(), state); err != nil {
			return err
		}
	}
	if o.state.Store(state); state.Member != nil {
		o.config.Serving.SetCluster(state.Member)
	}
	return nil
}

// Finish is Open, and then calls use. It returns nil and no error if a stop came first.
func (o *Opener) Finish(use func(*State) error) (*State, error) {
	defer close(o.done)
	if err := o.Open(); err != nil && o.config.Serving.UntilStop().Err() != nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	state := o.state.Load()
	return state, use(state)
}

// Done is closed when Finish returns.
func (o *Opener) Done() <-chan struct{} { return o.done }

// openDirectory comes first, since the directory has settings.
func (o *Opener) openDirectory(ctx context.Context, state *State) (err error) {
	c, s := o.config, state.Settings
	if !s.HasDirectory() {
		return nil
	}
	config := s.Directory
	config.Cluster, config.Member, config.Lease, config.Log = s.Cluster.Name, s.Name, s.Cluster.Lease, c.Log
	config.Publish, config.SessionEnded = c.Events.Publish, o.SessionEnded
	config.Waiting = func(why string) { c.Progress.WaitFor(progress.Directory, why) }
	defer c.Progress.Clear(progress.Directory)
	if state.Directory, err = directory.Open(ctx, config); err != nil {
		return err
	}
	c.OnClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), s.CleanupTimeout)
		defer cancel()
		return state.CloseDirectory(ctx)
	})
	state.Settings, err = s.WithDirectory(state.Directory.Setting)
	return err
}

// CloseDirectory does nothing the second time.
func (s *State) CloseDirectory(ctx context.Context) (err error) {
	s.closingDirectory.Do(func() { err = s.Directory.Close(ctx) })
	return err
}

// takeStandbyFile comes before the store, whose folder may be on the same
// storage and is the live server's alone.
func (o *Opener) takeStandbyFile(ctx context.Context, state *State) error {
	c, s := o.config, state.Settings
	if s.StandbyFile == "" {
		return nil
	}
	defer c.Serving.StandBy()()
	defer c.Progress.Clear(progress.Standby)
	lock, err := standby.Acquire(ctx, standby.Config{
		Path:    s.StandbyFile,
		Member:  s.Name,
		Lease:   s.Cluster.Lease,
		Waiting: func(what string) { c.Progress.WaitFor(progress.Standby, what) },
		Renewed: c.Serving.Renewed,
		Lost:    c.Serving.Fence,
	})
	if err != nil {
		return err
	}
	c.Log.Info("this server is now the live one", "standby_file", s.StandbyFile)
	c.Apps.Live().App.Inherit(lock.File())
	c.OnClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), s.CleanupTimeout/2)
		defer cancel()
		return lock.Release(ctx)
	})
	return nil
}

func (o *Opener) openStore(ctx context.Context, state *State) (err error) {
	c, s := o.config, state.Settings
	store := locks.Config{
		Member:          s.Name,
		DataDir:         s.DataDir,
		DataDirOptional: !s.Given("data-dir"),
		Pools:           s.LockPools,
		TablesOff:       s.TablesOff,
		MapLimit:        s.MapLimit,
		AppDatabases:    s.AppDatabases,
		Admit:           c.Apps.Live().Work.Admit,
		Broadcast:       c.Events.PublishHTTP,
		Log:             c.Log,
	}
	if !s.Clustered() {
		if state.Store, err = locks.Open(store); err == nil {
			c.OnClose(state.Store.Close)
		}
		return err
	}
	c.Settings = s
	if state.Member, err = cluster.Open(ctx, c.Config, store); err == nil {
		state.Store = state.Member.Store
	}
	return err
}
