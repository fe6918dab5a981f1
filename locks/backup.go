package locks

import (
	"context"
	"io"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/backup"
)

// Backup writes the maps, the in-doubt and heuristic transactions and the highest
// token as they were at one moment after the call. The store goes on meanwhile.
func (s *Store) Backup(ctx context.Context, w io.Writer) error { return s.inner.Backup(ctx, w) }

// Restore loads a backup, whole or not at all, into a state that has no locks,
// transactions or map entries. Otherwise it gives `conflict`.
func (s *Store) Restore(ctx context.Context, r io.Reader) (wire.Backup, error) {
	return s.inner.Restore(ctx, r)
}

// CheckBackup reads a backup to its end, and gives `invalid` if it is damaged.
func CheckBackup(r io.Reader) (wire.Backup, error) {
	return backup.Read(r, func([]byte) error { return nil })
}
