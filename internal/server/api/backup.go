package api

import (
	"context"
	"io"
	"net/http"
	"time"
)

// BackupRoute carries a backup either way, within BackupTimeout.
const (
	BackupRoute   = "backup"
	BackupTimeout = 30 * time.Minute
)

func (s *Server) serveBackup(w http.ResponseWriter, r *http.Request) {
	download(w, r, "application/octet-stream", BackupTimeout, func(ctx context.Context, w io.Writer) error {
		store, err := s.config.Store()
		if err != nil {
			return err
		}
		return store.Backup(ctx, w)
	})
}

func (s *Server) serveRestore(w http.ResponseWriter, r *http.Request) {
	store, err := s.config.Store()
	if err != nil {
		_ = respond(w, nil, err)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(BackupTimeout))
	contents, err := store.Restore(r.Context(), r.Body)
	if err == nil {
		s.config.Log.Info("a backup was restored", "entries", contents.Entries, "transactions", contents.Transactions)
	} else {
		_, _ = io.Copy(io.Discard, r.Body) // or the caller would hear of a broken pipe, and not why
	}
	_ = respond(w, contents, err)
}
