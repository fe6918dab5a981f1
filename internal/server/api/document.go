package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// documentRoute carries the directory's XML, which may be far larger than a request.
const (
	documentRoute   = "directory/xml"
	documentTimeout = 5 * time.Minute
)

func (s *Server) serveImport(w http.ResponseWriter, r *http.Request) {
	text := cmp.Or(r.URL.Query().Get("force"), "false")
	force, err := strconv.ParseBool(text)
	if err != nil {
		_ = respond(w, nil, wire.Errorf(wire.Invalid, "force is %.40q, not true or false", text))
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(documentTimeout))
	result, err := s.config.Import(r.Context(), r.Body, force)
	_ = respond(w, result, err)
}

func (s *Server) serveExport(w http.ResponseWriter, r *http.Request) {
	download(w, r, "application/xml", documentTimeout, s.config.Export)
}

func download(w http.ResponseWriter, r *http.Request, contentType string, timeout time.Duration, write func(context.Context, io.Writer) error) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(timeout))
	w.Header().Set("Content-Type", contentType)
	body := &startedWriter{ResponseWriter: w}
	if err := write(r.Context(), body); err != nil && body.started {
		panic(http.ErrAbortHandler) // half a document must not pass for a whole one
	} else if err != nil {
		_ = respond(w, nil, err)
	}
}

type startedWriter struct {
	http.ResponseWriter
	started bool
}

func (w *startedWriter) Write(p []byte) (int, error) {
	w.started = true
	return w.ResponseWriter.Write(p)
}
