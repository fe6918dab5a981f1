package node

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strconv"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func (n *node) newAPI() *api.Server {
	return api.NewServer(api.Config{
		Ops:      n.ops(),
		Reads:    n.reads(),
		Import:   n.importDirectory,
		Export:   n.exportDirectory,
		Greeting: func() any { return drain.Status{State: n.life.State()} },
		Store:    n,
		Unopened: n.unopened,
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
		"restart":       lifeOp(n.restart),
		"stop":          lifeOp(n.stopAndWait),
		"hook/register": inPlace(n.registerHook),
		"hook/done":     n.appHooks.finish,
		"job/begin":     api.Blocking(n.beginJob),
		"job/end":       inPlace(n.endJob),
	}
	for _, op := range locks.Operations() {
		ops[op] = n.storeOp
	}
	for _, op := range directory.Operations() {
		ops[op] = api.Blocking(n.directoryOp)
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
	query := r.URL.Query()
	scope := query.Get("scope")
	if scope != "" && scope != "member" && scope != "cluster" {
		return nil, wire.Errorf(wire.Invalid, "scope %.40q is neither member nor cluster", scope)
	}
	if err := n.unopened(); err != nil {
		return nil, err
	}
	if !query.Has("limit") && !query.Has("cursor") {
		return n.store.Meta(r.PathValue("table"), scope == "cluster")
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "0"))
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "limit %.40q is not a whole number", query.Get("limit"))
	}
	return n.store.MetaPage(r.PathValue("table"), scope == "cluster", limit, query.Get("cursor"))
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
	if err := n.unopened(); err != nil {
		call.Reply(nil, err)
		return nil
	}
	var from *locks.Stream
	if call.Stream != nil {
		from = call.Stream.Sessions
	}
	return n.store.Serve(from, call.Op, call.Params, call.Reply)
}
