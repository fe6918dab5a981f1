package node

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/api"
	"github.com/fwdsupervisor/fwdsupervisor/internal/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func (n *node) newAPI() *api.Server {
	return api.NewServer(api.Config{
		Ops:      n.ops(),
		Reads:    n.reads(),
		Greeting: func() any { return drain.Status{State: n.life.State()} },
		Store:    n.store,
		Linger:   os.Getpid() == 1 || os.Getppid() == 1,
		Events:   &n.events,
		Log:      n.Log,
	})
}

func (n *node) ops() map[string]api.Handler {
	ops := map[string]api.Handler{
		"status":        api.Blocking(n.statusOp),
		"drain":         lifeOp(n.drain),
		"resume":        lifeOp(n.resume),
		"stop":          lifeOp(n.stopAndWait),
		"hook/register": inPlace(n.registerHook),
		"hook/done":     n.appHooks.finish,
	}
	for _, op := range locks.Operations() {
		ops[op] = n.storeOp
	}
	return ops
}

func (n *node) reads() map[string]func(*http.Request) (any, error) {
	return map[string]func(*http.Request) (any, error){
		"status":       func(*http.Request) (any, error) { return n.status(), nil },
		"meta/{table}": n.readMeta,
		"members":      func(*http.Request) (any, error) { return n.members(), nil },
	}
}

func (n *node) readMeta(r *http.Request) (any, error) {
	scope := r.URL.Query().Get("scope")
	if scope != "" && scope != "member" && scope != "cluster" {
		return nil, wire.Errorf(wire.Invalid, "scope %.40q is neither member nor cluster", scope)
	}
	return n.store.Meta(r.PathValue("table"), scope == "cluster")
}

// inPlace is for a quick operation that must keep its order on a stream.
func inPlace(do func(context.Context, api.Call) (any, error)) api.Handler {
	return func(call api.Call) func() {
		call.Reply(do(context.Background(), call))
		return nil
	}
}

func (n *node) statusOp(_ context.Context, call api.Call) (any, error) {
	return n.status(), wire.Decode(call.Params, &struct{}{})
}

func (n *node) storeOp(call api.Call) (cancel func()) {
	var from *locks.Stream
	if call.Stream != nil {
		from = call.Stream.Sessions
	}
	return n.store.Do(from, call.Op, call.Params, call.Reply)
}

// lifeOp makes an operation of a request to the life cycle.
func lifeOp(do func(ctx context.Context, timeout *time.Duration) (Report, error)) api.Handler {
	return api.Blocking(func(ctx context.Context, call api.Call) (any, error) {
		var request struct {
			Timeout *wire.Duration `json:"timeout"`
		}
		if err := wire.Decode(call.Params, &request); err != nil {
			return nil, err
		}
		report, err := do(ctx, (*time.Duration)(request.Timeout))
		if errors.Is(err, drain.ErrResumed) || errors.Is(err, drain.ErrDraining) || errors.Is(err, drain.ErrStopping) {
			return nil, wire.Errorf(wire.Conflict, "the %s was not completed: %v", call.Op, err)
		}
		return report, err
	})
}

func (n *node) drain(ctx context.Context, timeout *time.Duration) (Report, error) {
	if n.cluster != nil {
		n.cluster.takeOver(false)
	}
	unwound, err := n.life.Drain(ctx, timeout)
	if errors.Is(err, drain.ErrStopping) {
		// A stop does all that a drain does, as when a preStop hook overruns.
		return n.awaitEnd(ctx, timeout)
	}
	report := n.reportOf(unwound)
	report.WaitingFor = n.life.Status().WaitingFor
	return report, err
}

func (n *node) resume(ctx context.Context, timeout *time.Duration) (Report, error) {
	if n.cluster != nil && n.cluster.takeOver(true) {
		return Report{}, wire.Errorf(wire.Unavailable, "the cluster has no quorum; the server will resume once it has")
	}
	resumed, err := n.life.Resume(ctx, timeout)
	return n.reportOf(resumed), err
}

func (n *node) stopAndWait(ctx context.Context, timeout *time.Duration) (Report, error) {
	n.stop("asked through the API", timeout)
	return n.awaitEnd(ctx, nil)
}

// awaitEnd returns the final report, unless the caller's own timeout is shorter.
func (n *node) awaitEnd(ctx context.Context, timeout *time.Duration) (Report, error) {
	if timeout != nil && *timeout >= 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, *timeout, drain.ErrStopping)
		defer cancel()
	}
	select {
	case <-n.done:
		return n.report, nil
	case <-ctx.Done():
		return Report{}, context.Cause(ctx)
	}
}
