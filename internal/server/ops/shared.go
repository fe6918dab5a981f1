package ops

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func (s *Server) store() (*locks.Store, error) {
	state, err := s.Shared.Get()
	if err != nil {
		return nil, err
	}
	return state.Store, nil
}

func (s *Server) storeOp(call api.Call) (cancel func()) {
	store, err := s.store()
	if err != nil {
		call.Reply(nil, err)
		return nil
	}
	var from *locks.Stream
	if call.Stream != nil {
		from = call.Stream.Sessions
	}
	return store.In(s.instanceOf(call.Caller).Scope).Serve(from, call.Op, call.Params, call.Reply)
}

func (s *Server) readMeta(r *http.Request) (any, error) {
	query := r.URL.Query()
	scope := query.Get("scope")
	if scope != "" && scope != "member" && scope != "cluster" {
		return nil, wire.Errorf(wire.Invalid, "scope %.40q is neither member nor cluster", scope)
	}
	store, err := s.store()
	if err != nil {
		return nil, err
	}
	if !query.Has("limit") && !query.Has("cursor") {
		return store.Meta(r.PathValue("table"), scope == "cluster")
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "0"))
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "limit %.40q is not a whole number", query.Get("limit"))
	}
	return store.MetaPage(r.PathValue("table"), scope == "cluster", limit, query.Get("cursor"))
}

func (s *Server) directory() (*directory.Directory, error) {
	state, err := s.Shared.Get()
	if err != nil {
		return nil, err
	}
	if state.Directory == nil {
		return nil, wire.Errorf(wire.Unavailable, "this supervisor has no directory: give it --directory, --redis or --bootstrap")
	}
	return state.Directory, nil
}

func (s *Server) directoryOp(ctx context.Context, call api.Call) (any, error) {
	d, err := s.directory()
	if err != nil {
		return nil, err
	}
	return d.Do(ctx, call.Op, call.Params)
}

func (s *Server) importDirectory(ctx context.Context, xml io.Reader, force bool) (any, error) {
	d, err := s.directory()
	if err != nil {
		return nil, err
	}
	return d.Import(ctx, xml, force)
}

func (s *Server) exportDirectory(ctx context.Context, w io.Writer) error {
	d, err := s.directory()
	if err != nil {
		return err
	}
	return d.Export(ctx, w)
}
