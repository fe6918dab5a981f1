package main

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/fwdsupervisor/fwdsupervisor/internal/server/config"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/logpipe"
)

// A logger is a supervisor's own log.
type logger struct {
	*slog.Logger
	pipe  *logpipe.Pipe
	level slog.LevelVar
	name  atomic.Pointer[string]
}

func newLogger(s *config.Settings) *logger {
	l := new(logger)
	l.pipe = logpipe.New(os.Stderr, 0, func(lines int64) { l.Warn("the log's reader fell behind, and lines were dropped", "count", lines) })
	l.level.Set(s.LogLevel)
	l.setName(s.Name)
	options := &slog.HandlerOptions{Level: &l.level}
	if l.Logger = slog.New(slog.NewTextHandler(l.pipe, options)); s.LogFormat == "json" {
		l.Logger = slog.New(namingHandler{slog.NewJSONHandler(l.pipe, options), &l.name})
	}
	return l
}

func (l *logger) setName(name string) { l.name.Store(&name) }

// A namingHandler adds the server's name, which the directory may yet change, to each line.
type namingHandler struct {
	slog.Handler
	name *atomic.Pointer[string]
}

func (h namingHandler) Handle(ctx context.Context, r slog.Record) error {
	r = r.Clone()
	r.AddAttrs(slog.String("server", *h.name.Load()))
	return h.Handler.Handle(ctx, r)
}

func (h namingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return namingHandler{h.Handler.WithAttrs(attrs), h.name}
}
