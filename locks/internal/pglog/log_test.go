package pglog

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

const (
	oldestEntry = "SELECT min(index) FROM fwdsupervisor.entries"
	tenEntries  = 10 * 2048
)

// The stories share a database, each as a cluster of its own.
func TestConformance(t *testing.T) {
	t.Parallel()
	url := testpg.New(t, testpg.Options{}).URL()
	logtest.Run(t, logtest.Target{Shared: true, Leased: true, New: func(t *testing.T) func(string) store.Log {
		check(t, Prepare(t.Context(), url, t.Name()))
		return func(string) store.Log {
			return New(Config{URL: url, Cluster: t.Name(), Lease: time.Minute, Broken: func(err error) { t.Error(err) }, Log: slog.New(slog.DiscardHandler)})
		}
	}})
}

func runOnOneServer(t *testing.T, tests map[string]func(*rig)) {
	t.Parallel()
	server := testpg.New(t, testpg.Options{})
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, server))
		})
	}
}

func TestLog(t *testing.T) {
	runOnOneServer(t, map[string]func(*rig){
		"clusters share nothing": func(r *rig) {
			a := r.join("a")
			r.config.Cluster = `it's "another" \ é`
			b := r.join("a")
			a.put("k", 1).OK()
			b.put("barrier", 0).OK()
			b.get("k").Fails(wire.NotFound)
			b.put("k", 2).OK()
			a.wantValue("k", 1)
		},
		"commands apply once and in order across lost connections": func(r *rig) {
			r.exec("ALTER DATABASE " + r.admin.Config().Database + " SET default_transaction_isolation = serializable")
			members, calls := []*member{r.join("a"), r.join("b")}, [2][]*logtest.Call{}
			for n := range 600 {
				for i, m := range members {
					calls[i] = append(calls[i], m.put(fmt.Sprint(i), n))
				}
				if n%60 == 59 {
					calls[0][n-50].OK()
					r.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'fwdsupervisor' AND datname = current_database()")
				}
			}
			for i := range members {
				for n, call := range calls[i] {
					logtest.Equal(r, call.OK().Version, uint64(n+1))
				}
				members[1-i].wantValue(fmt.Sprint(i), 599)
			}
			logtest.Equal(r, r.number("SELECT max(index) - count(*) FROM fwdsupervisor.entries"), 0)
		},
		"polling finds what was not notified": func(r *rig) {
			r.config.Lease = time.Hour
			a := r.join("a")
			deaf := New(r.config)
			deaf.channel, deaf.config.Broken = "elsewhere", func(err error) { r.Error(err) }
			terms := logtest.Terms("b")
			terms.Lease = time.Hour
			b := &member{Member: logtest.Join(r, deaf, terms)}
			b.Session("settled")
			a.put("k", 1).OK()
			b.Until("the value", func() bool { return b.get("k").Err() == nil })
		},
		"the log is trimmed and members restore a snapshot": func(r *rig) {
			r.config.snapshotAfter = tenEntries
			a, behind := r.join("a"), r.joinApart("behind")
			behind.shutOut()
			a.put("k", 1).OK()
			a.writeUntil(oldestEntry, r.head()+100)
			behind.letIn()
			behind.wantValue("k", 1)
			r.join("new").wantValue("k", 1)
			logtest.Equal(r, len(behind.broken), 0)
		},
		"a snapshot of several parts is stored and restored whole": func(r *rig) {
			r.config.snapshotAfter = tenEntries
			a, value := r.join("a"), fmt.Sprintf("%q", strings.Repeat("0123456789", 90_000))
			for key := range 3 {
				a.Send("map/put", `"map":"large","key":"%d","value":%s`, key, value).OK()
			}
			a.Until("a snapshot of all three", func() bool {
				a.Send("map/put", `"map":"large","key":"0","value":%s`, value).OK()
				return r.number(oldestEntry) > 1 && r.number("SELECT length(state) FROM fwdsupervisor.snapshots") > 3*len(value)
			})
			late := r.join("late")
			for key := range 3 {
				logtest.Equal(r, string(late.Send("map/get", `"map":"large","key":"%d"`, key).OK().Value) == value, true)
			}
		},
		"a statement that hangs is given up and sent again": func(r *rig) {
			r.config.Lease = time.Second
			a := r.join("a")
			holder := testpg.Connect(r, r.url, "BEGIN", "SELECT FROM fwdsupervisor.clusters FOR UPDATE")
			const newest = "SELECT coalesce(max(pid), 0) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
			call, sessions := a.put("k", 1), map[int]bool{0: true}
			a.Until("a second try", func() bool {
				sessions[r.number(newest)] = true
				return len(sessions) > 2
			})
			testpg.Exec(r, holder, "COMMIT")
			logtest.Equal(r, call.OK().Version, 1)
		},
	})
}

func TestNothingIsGrantedBeforeASynchronousStandbyHasIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, testpg.New(t, testpg.Options{Settings: map[string]string{"synchronous_commit": "off"}}))
	r.config.Lease = time.Second
	a := r.join("a")
	r.exec("ALTER SYSTEM SET synchronous_standby_names = 'absent'", "SELECT pg_reload_conf()")
	const waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
	a.Until("a commit to wait", func() bool {
		a.put("filler", 0)
		return r.number(waiting) > 0
	})
	head, call := r.head(), a.put("k", 1)
	a.Until("the member to give up and try again", func() bool {
		return r.number("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'") > 0
	})
	logtest.Equal(t, r.number(waiting), 1)
	logtest.Equal(t, r.head(), head)
	r.exec("ALTER SYSTEM RESET synchronous_standby_names", "SELECT pg_reload_conf()")
	logtest.Equal(t, call.OK().Version, 1)
}
