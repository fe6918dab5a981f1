package machine

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// backedUp has entries for several parts, and a prefix and a claim in doubt.
func backedUp(t *testing.T) (source driver, commands []Command) {
	source = upgraded(2)
	times(10, func(i int) {
		source.do(Command{Op: OpPut, Name: "m", Key: fmt.Sprint(i), Value: `"` + strings.Repeat("x", partSize/3) + `"`, TTL: uint64(i % 2)})
	})
	source.lock(1, "plain")
	source.do(Command{Op: OpBegin, Session: "0", Tx: "t"})
	source.lock(0, PrefixKey("p/"))
	source.do(Command{Op: OpClaim, Tx: "t", Name: "index", Key: "k", Record: "r"})
	expect(t, source.do(Command{Op: OpPrepare, Tx: "t", OnePhase: wire.OnePhase{Postgres: "1", XID: "2"}}).Err == nil)
	view := source.View(nil)
	defer view.Close()
	source.do(Command{Op: OpDelete, Name: "m", Key: "0"}) // too late for the backup
	for part := range view.Parts() {
		commands = append(commands, Command{Op: OpStageRestore, Value: string(part)})
	}
	commands[0].Op = OpBeginRestore
	expect(t, len(commands) > 3)
	return source, commands
}

func TestARestoreShowsNothingUntilItsEndAndOutlastsSnapshots(t *testing.T) {
	source, commands := backedUp(t)
	target, twin := upgraded(1), upgraded(1)
	for _, c := range append(commands, Command{Op: OpRestore}) {
		expect(t, target.MapSize("m") == 0 && target.LockCount() == 0)
		twin.Machine = restored(t, twin.Machine)
		expect(t, target.do(c).Err == nil && twin.do(c).Err == nil)
		expect(t, bytes.Equal(target.Snapshot(), twin.Snapshot()))
	}
	expect(t, target.MapSize("m") == 10 && target.Tx("t") == source.Tx("t"))
	for e := range target.Entries("m", "", "") {
		expect(t, e.Version > RestoreMargin && (e.Expiry == nil) == ((e.Key[0]-'0')%2 == 0))
	}
	expect(t, target.lock(0, "plain").Token > source.LastToken()+RestoreMargin)
	expect(t, target.lock(0, "p/1").Waiting)
}

func TestARestoreThatIsDisturbedChangesNothing(t *testing.T) {
	_, commands := backedUp(t)
	for name, disturbance := range map[string]Command{
		"a lock":  {Op: OpAcquire, Session: "0", Keys: []string{"k"}, Mode: Share},
		"a write": {Op: OpPut, Name: "other", Key: "k", Value: "1"},
		"a drop":  {Op: OpDropRestore},
		"a limit": {Op: OpStageRestore, Value: commands[2].Value, Ref: 1},
	} {
		t.Run(name, func(t *testing.T) {
			target := upgraded(1)
			for _, c := range append(commands, disturbance) {
				target.do(c)
			}
			expect(t, target.Plan(&Command{Run: 1, Op: OpRestore}) == nil)
			wantCode(t, target.do(Command{Op: OpRestore}), wire.Conflict)
			expect(t, target.MapSize("m") == 0 && target.TxCount() == 0)
			target.do(Command{Op: OpLeave})
			expect(t, target.staged == nil)
		})
	}
}
