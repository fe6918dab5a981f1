package client

import (
	"context"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// OnePhase names a transaction of PostgreSQL. Run this in it:
//
//	SELECT system_identifier::text, txid_current()::text FROM pg_control_system()
type OnePhase struct{ Postgres, XID string }

// PrepareOnePhase is Prepare for a transaction that is only the one that mark names,
// and is committed there without being prepared. If its owner dies, a supervisor
// with --app-database settles it once the database shows that it has ended. That
// may also come before a slow owner's Commit, which then fails with NotFound.
func (tx *Tx) PrepareOnePhase(ctx context.Context, mark OnePhase) error {
	return tx.move(ctx, newRequest("tx/prepare").value("one_phase", wire.OnePhase(mark)))
}
