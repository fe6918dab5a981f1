package e2e

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

func TestOnePhaseCommitsOfADeadMemberAreSettledByTheirDatabase(t *testing.T) {
	c := newCluster(t)
	d, _ := c.useDatabase()
	d.exec("CREATE TABLE orders (id text)")
	dying, other := c.server("dying"), c.server("other", "--app-database", databaseURL(d.Addr()+","+d.Addr()))
	c.start(dying, other)
	ctx, app, conns := bounded(t), dying.dial(), map[string]*pgx.Conn{}
	for _, id := range []string{"unmarked", "slow", "aborted"} {
		session := clientSession(t, app)
		tx := ok(session.Begin(ctx, client.TxOptions{ID: id}))(t)
		ok(session.Acquire(ctx, id, client.LockOptions{}))(t)
		conns[id] = testpg.Connect(t, d.URL(), "BEGIN", "INSERT INTO orders VALUES ('"+id+"')")
		var mark client.OnePhase
		must(t, conns[id].QueryRow(ctx, "SELECT system_identifier::text, txid_current()::text FROM pg_control_system()").Scan(&mark.Postgres, &mark.XID))
		if id == "unmarked" {
			must(t, tx.Prepare(ctx))
		} else {
			must(t, tx.PrepareOnePhase(ctx, mark))
		}
	}
	c.kill(dying)
	must(t, conns["unmarked"].Close(ctx))
	must(t, conns["aborted"].Close(ctx))

	// The others have been in doubt for longer, so the round that frees this one has seen them.
	other.hold("aborted")
	rival := clientSession(t, other.dial())
	wantError(t, errorOf(rival.Acquire(ctx, "slow", client.LockOptions{NoWait: true})), client.Locked)
	testpg.Exec(t, conns["slow"], "COMMIT")
	other.hold("slow")
	other.waitLog("committed=true")
	wantError(t, errorOf(rival.Acquire(ctx, "unmarked", client.LockOptions{NoWait: true})), client.Locked)
	equal(t, "the password is in the log", strings.Contains(other.stderr(), databasePassword), false)
}
