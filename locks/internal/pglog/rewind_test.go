package pglog

import (
	"fmt"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

// loseLastWrite shuts out a member, and removes an entry that it has applied.
func (r *rig) loseLastWrite() (m *member, seen int) {
	m = r.joinApart("old")
	kept := r.head()
	m.put("lost", 1).OK()
	m.shutOut()
	seen = r.head()
	r.exec(fmt.Sprint("DELETE FROM fwdsupervisor.entries WHERE index > ", kept))
	return m, seen
}

// wantFenced lets m in with a write to send, which must not reach the log.
func (m *member) wantFenced(part string) {
	m.rig.Helper()
	m.put("late", 1)
	m.letIn()
	m.wantBroken(part)
	logtest.Equal(m.rig, m.StateOf("new"), "")
	m.rig.join("witness").get("late").Fails(wire.NotFound)
}

func TestRewind(t *testing.T) {
	runOnOneServer(t, map[string]func(*rig){
		"a shorter log": func(r *rig) {
			old, _ := r.loseLastWrite()
			old.wantFenced("is gone")
		},
		"written again up to the same entry": func(r *rig) {
			old, seen := r.loseLastWrite()
			r.join("new").writeUntil("SELECT max(index) FROM fwdsupervisor.entries", seen)
			r.exec(fmt.Sprint("DELETE FROM fwdsupervisor.entries WHERE index > ", seen))
			old.wantFenced("is different")
		},
		"written again and trimmed past it": func(r *rig) {
			old, seen := r.loseLastWrite()
			r.config.snapshotAfter = tenEntries
			r.join("new").writeUntil(oldestEntry, seen)
			old.wantFenced("is different")
		},
		"too far behind to tell": func(r *rig) {
			old, seen := r.loseLastWrite()
			r.config.snapshotAfter, r.config.trailLength = tenEntries, 1
			r.join("new").writeUntil("SELECT coalesce(min(first), 0) FROM fwdsupervisor.trails", seen)
			old.wantFenced("too far behind")
		},
		"the append itself checks": func(r *rig) {
			a := r.join("a")
			r.exec("BEGIN", "SELECT FROM fwdsupervisor.clusters FOR UPDATE")
			seen := r.head()
			a.put("late", 1)
			a.Until("the append to wait", func() bool {
				return r.number("SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))") > 0
			})
			r.exec("UPDATE fwdsupervisor.entries SET hash = 'of another history'", "COMMIT")
			a.wantBroken("is different")
			logtest.Equal(r, r.head(), seen)
		},
		"a dropped schema": func(r *rig) {
			a := r.joinApart("a")
			a.shutOut()
			r.exec("DROP SCHEMA fwdsupervisor CASCADE")
			a.wantFenced("removed or replaced")
		},
		"a schema made anew": func(r *rig) {
			old, seen := r.loseLastWrite()
			r.exec("DROP SCHEMA fwdsupervisor CASCADE")
			r.join("new").writeUntil("SELECT max(index) FROM fwdsupervisor.entries", seen)
			old.wantFenced("is different")
		},
		"a damaged entry": func(r *rig) {
			a := r.joinApart("a")
			a.shutOut()
			seen := r.head()
			r.join("new")
			r.exec(fmt.Sprint(`UPDATE fwdsupervisor.entries SET batch = '\x01' WHERE index = `, seen+1))
			a.letIn()
			a.wantBroken("do not match their hash")
			logtest.Equal(r, a.StateOf("new"), "")
		},
	})
}
