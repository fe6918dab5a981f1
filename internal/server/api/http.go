package api

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

var errTooLarge = wire.Errorf(wire.TooLarge, "the request is larger than %d MiB", wire.MaxRequest>>20)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/{op...}", s.serveOp)
	mux.HandleFunc("GET /v1/events", lasting(s.serveEvents))
	mux.HandleFunc("GET /v1/stream", s.serveStream)
	mux.HandleFunc("PUT /v1/"+documentRoute, lasting(s.serveImport))
	mux.HandleFunc("GET /v1/"+documentRoute, lasting(s.serveExport))
	mux.HandleFunc("PUT /v1/"+BackupRoute, lasting(s.serveRestore))
	mux.HandleFunc("GET /v1/"+BackupRoute, lasting(s.serveBackup))
	for pattern, read := range s.config.Reads {
		mux.HandleFunc("GET /v1/"+pattern, func(w http.ResponseWriter, r *http.Request) {
			slot := occupy(r)
			result, err := read(r)
			slot.End()
			_ = respond(w, result, err)
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		_ = respond(w, nil, s.unknownRoute(r))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.enter(&s.busy) {
			_ = respond(w, nil, wire.Errorf(wire.Unavailable, "the supervisor has stopped"))
			return
		}
		defer s.busy.Done()
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) unknownRoute(r *http.Request) error {
	reads := append(slices.Sorted(maps.Keys(s.config.Reads)), "events", "stream", documentRoute, BackupRoute)
	return wire.Errorf(wire.NotFound, "there is no route %s %.100q; under /v1/ there are GET %s; PUT %s; POST %s",
		r.Method, r.URL.Path, strings.Join(reads, ", "), documentRoute+", "+BackupRoute, strings.Join(slices.Sorted(maps.Keys(s.config.Ops)), ", "))
}

func unknownOp(op string) error {
	return wire.Errorf(wire.NotFound, "there is no operation %.100q", op)
}

func (s *Server) serveOp(w http.ResponseWriter, r *http.Request) {
	op := r.PathValue("op")
	handler, ok := s.config.Ops[op]
	if !ok {
		_ = respond(w, nil, unknownOp(op))
		return
	}
	params, err := s.readBody(w, r)
	if err != nil {
		_ = respond(w, nil, err)
		return
	}
	// A client that is slow to send or to read may be shed, but not one that waits for us.
	slot := occupy(r)
	idle := sync.OnceFunc(slot.End)
	defer idle()
	if waitsForOthers(op) && !stay(w, r, slot) {
		return
	}
	if op == "stop" && s.enter(&s.stops) {
		defer s.stops.Done()
	}
	type reply struct {
		result any
		err    error
	}
	replied := make(chan reply, 1)
	cancel := handler(Call{Op: op, Params: params, Caller: CallerOf(r), Reply: func(result any, err error) { replied <- reply{result, err} }})
	delivered := false
	select {
	case reply := <-replied:
		idle()
		delivered = respond(w, reply.result, reply.err) == nil
	case <-r.Context().Done():
	}
	if !delivered && cancel != nil {
		cancel()
	}
	if op == "stop" && s.config.Linger {
		wait.Sleep(r.Context(), farewell)
	}
}

func (s *Server) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.ContentLength > wire.MaxRequest {
		return nil, errTooLarge
	}
	// The deadline is for the body alone: the operation may wait for ever.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout))
	defer context.AfterFunc(s.closing, func() { _ = control.SetReadDeadline(time.Now()) })()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxRequest))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, errTooLarge
	} else if err != nil {
		return nil, wire.Errorf(wire.Invalid, "cannot read the request: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}
