// Package ops turns the API's operations into calls of a server's parts.
package ops

import (
	"context"
	"net/http"
	"os"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/hooks"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/report"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/rollout"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// Config is what the operations act on.
type Config struct {
	rollout.Config
	Rollout *rollout.Rollout
	Events  *api.Events
	Reload  func() (config.Changes, error)
}

// Server is a supervisor's API.
type Server struct {
	*api.Server
	Config
	registry hooks.Registry
	// final is set before stopped is closed.
	final   report.Report
	stopped chan struct{}
}

// NewServer serves nothing yet.
func NewServer(c Config) *Server {
	s := &Server{Config: c, stopped: make(chan struct{})}
	var identify func(pid int) any
	if c.Settings.SideBySide() {
		identify = s.identify
	}
	s.Server = api.NewServer(api.Config{
		Ops: s.handlers(),
		Reads: map[string]func(*http.Request) (any, error){
			"status":       func(r *http.Request) (any, error) { return c.View.StatusFor(s.instanceOf(api.CallerOf(r))), nil },
			"members":      func(*http.Request) (any, error) { return c.View.Members(), nil },
			"meta/{table}": s.readMeta,
		},
		Import:   s.importDirectory,
		Export:   s.exportDirectory,
		Identify: identify,
		Greeting: func(caller any) any { return drain.Status{State: s.instanceOf(caller).Life.State()} },
		Store:    s.store,
		Linger:   os.Getpid() == 1 || os.Getppid() == 1,
		Events:   c.Events,
		Log:      c.Log,
	})
	return s
}

// Finish answers those who wait for the stop, and closes the API.
func (s *Server) Finish(final report.Report) {
	s.final = final
	close(s.stopped)
	s.Close()
}

func (s *Server) handlers() map[string]api.Handler {
	handlers := map[string]api.Handler{
		"status":         api.Blocking(s.status),
		"deploy":         api.Blocking(overtakable(s.deploy)),
		"rollback":       api.Blocking(overtakable(s.rollback)),
		"stop":           api.Blocking(overtakable(s.stop)),
		"reload":         api.Blocking(decoded(func(context.Context, struct{}) (config.Changes, error) { return s.Reload() })),
		"work/list":      api.Blocking(decoded(s.listWork)),
		"work/cancel":    api.Blocking(decoded(s.cancelWork)),
		"members/remove": api.Blocking(decoded(s.removeMember)),
		"job/watch":      api.Blocking(decoded(s.watchJob)),
		"hook/register":  inOrder(s.registerHook),
		"hook/done":      inOrder(decoded(s.answerHook)),
		"job/begin":      api.Blocking(decoded(s.beginJob)),
		"job/end":        inOrder(decoded(s.endJob)),
	}
	for op, do := range s.forAnyMember() {
		handlers[op] = api.Blocking(s.onTarget(do))
	}
	for _, op := range locks.Operations() {
		handlers[op] = s.storeOp
	}
	for _, op := range directory.Operations() {
		handlers[op] = api.Blocking(s.directoryOp)
	}
	return handlers
}

func (s *Server) status(_ context.Context, call api.Call) (any, error) {
	if err := wire.Decode(call.Params, new(struct{})); err != nil {
		return nil, err
	}
	return s.View.StatusFor(s.instanceOf(call.Caller)), nil
}

type operation = func(context.Context, api.Call) (any, error)

// decoded makes an operation from a function of its request.
func decoded[Request, Reply any](do func(context.Context, Request) (Reply, error)) operation {
	return func(ctx context.Context, call api.Call) (any, error) {
		var request Request
		if err := wire.Decode(call.Params, &request); err != nil {
			return nil, err
		}
		return do(ctx, request)
	}
}

// inOrder is for a quick operation that must keep its order on a stream, as with
// a session/close that follows it.
func inOrder(do operation) api.Handler {
	return func(call api.Call) func() {
		call.Reply(do(context.Background(), call))
		return nil
	}
}
