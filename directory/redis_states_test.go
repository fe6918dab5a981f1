package directory_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

// answer is the server's reply or its error.
func answer(s *testredis.Server, args ...any) string {
	client := s.Client()
	defer client.Close()
	return fmt.Sprint(client.Do(context.Background(), args...).Result())
}

func awaitAnswer(t *testing.T, s *testredis.Server, part string, args ...any) {
	t.Helper()
	eventually(t, func() string { return answer(s, args...) }, part)
}

// begin sends a command, and does not wait for its end.
func begin(t *testing.T, s *testredis.Server, line string) {
	conn, err := net.Dial("tcp", s.Addr())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, line+"\r\n")
	check(t, err)
}

// waitsFor returns why a node does not start.
func (n *node) waitsFor() string {
	ctx, cancel := context.WithCancel(n.t.Context())
	defer cancel()
	n.config.Waiting = func(string) { cancel() }
	_, err := directory.Open(ctx, n.config)
	return fmt.Sprint(err)
}

// A trouble puts a server in a state in which it answers with code, and returns the cure.
type trouble struct {
	code     string
	readable bool
	cause    func(*testing.T, *testredis.Server) (cure func())
}

func setting(name string, bad, good any) func(*testing.T, *testredis.Server) func() {
	return func(t *testing.T, s *testredis.Server) func() {
		command(t, s, "CONFIG", "SET", name, bad)
		return func() { command(t, s, "CONFIG", "SET", name, good) }
	}
}

var troubles = []trouble{
	{"OOM", true, setting("maxmemory", 1, 0)},
	{"NOREPLICAS", true, setting("min-replicas-to-write", 1, 0)},
	{"MISCONF", true, func(t *testing.T, s *testredis.Server) func() {
		// A snapshot cannot take the place of a folder.
		check(t, os.Mkdir(filepath.Join(filepath.Dir(s.CertFile()), "dump.rdb"), 0o700))
		cure := setting("save", "3600 1", "")(t, s)
		command(t, s, "BGSAVE")
		awaitAnswer(t, s, "MISCONF", "PING")
		return cure
	}},
	{"MASTERDOWN", false, func(t *testing.T, s *testredis.Server) func() {
		gone := testredis.New(t, testredis.Options{Password: "unknown to the replica"})
		command(t, s, "CONFIG", "SET", "replica-serve-stale-data", "no")
		command(t, s, "REPLICAOF", "127.0.0.1", gone.Port())
		return func() { command(t, s, "REPLICAOF", "NO", "ONE") }
	}},
	{"BUSY", false, func(t *testing.T, s *testredis.Server) func() {
		command(t, s, "CONFIG", "SET", "lua-time-limit", 1)
		begin(t, s, "EVAL 'while true do end' 0")
		awaitAnswer(t, s, "BUSY", "PING")
		return func() { command(t, s, "SCRIPT", "KILL") }
	}},
	{"LOADING", false, func(t *testing.T, s *testredis.Server) func() {
		command(t, s, "EVAL", "for i = 1, 5000 do redis.call('SET', i, string.rep(i, 300)) end return 1", 0)
		command(t, s, "CONFIG", "SET", "rdbcompression", "no")
		command(t, s, "CONFIG", "SET", "loading-process-events-interval-bytes", 1024)
		cure := setting("key-load-delay", 10_000, 0)(t, s)
		begin(t, s, "DEBUG RELOAD")
		awaitAnswer(t, s, "LOADING", "PING")
		return cure
	}},
	{"CLUSTERDOWN", false, func(t *testing.T, s *testredis.Server) func() {
		command(t, s, "CLUSTER", "DELSLOTS", 0)
		awaitAnswer(t, s, "cluster_state:fail", "CLUSTER", "INFO")
		return func() { command(t, s, "CLUSTER", "ADDSLOTS", 0) }
	}},
}

func TestARedisInTroubleStopsNoStart(t *testing.T) {
	t.Parallel()
	for _, c := range troubles {
		t.Run(c.code, func(t *testing.T) {
			o := testredis.Options{Cluster: c.code == "CLUSTERDOWN"}
			if c.code == "LOADING" {
				o.Config = []string{"enable-debug-command local"}
			}
			redis, seed, copied := pair(t, o)
			copied.close()
			seed.want("set", `{"path":"/a"}`, `{"version":4}`)
			seed.close()
			cure := c.cause(t, redis)

			fresh := newNode(t, redis.URL(), "")
			if copied.open(); c.readable {
				copied.want("status", "", `"version":4,"stale":false`)
				fresh.open().want("status", "", `"version":4,"stale":false`)
			} else {
				copied.want("status", "", `"version":3,"stale":true`, c.code)
				contains(t, fresh.waitsFor(), "gave up waiting", c.code)
			}
			copied.want("set", `{"path":"/b"}`, "unavailable: the directory was not changed", c.code)
			first := seeder(t, redis.URL())
			first.config.Cluster = "unseeded"
			first.open().want("status", "", `"version":3,"stale":true`, c.code)

			cure()
			copied.await("set", `{"path":"/b"}`, `{"version":5}`)
			first.await("status", "", `"version":3,"stale":false`)
		})
	}
}

func replicate(t *testing.T, replica, primary *testredis.Server) {
	command(t, primary, "CONFIG", "SET", "repl-diskless-sync", "no")
	command(t, replica, "REPLICAOF", "127.0.0.1", primary.Port())
	awaitAnswer(t, replica, "master_link_status:up", "INFO", "replication")
}

func TestAReplicaIsReadAsStaleAndNeverWritten(t *testing.T) {
	t.Parallel()
	for readOnly, query := range map[string]string{"yes": "", "no": "?protocol=2"} {
		t.Run("read-only "+readOnly, func(t *testing.T) {
			primary, seed, ahead := pair(t, testredis.Options{})
			replica := testredis.New(t, testredis.Options{Config: []string{"replica-read-only " + readOnly}})
			replicate(t, replica, primary)
			n := newNode(t, replica.URL()+query, "").open()
			n.want("get", `{"path":"/server/default/port"}`, `"value":"10334"`, `"stale":true`, "is a replica")
			n.want("set", `{"path":"/a"}`, "unavailable: the directory was not changed", "is a replica")
			n.want("import", `{"xml":"<directory/>","force":true}`, "unavailable: the directory was not changed")
			n.want("lock", `{"session":"a","path":"/a"}`, "unavailable:", "is a replica")
			seed.want("set", `{"path":"/a"}`, `{"version":4}`)
			n.await("status", "", `"version":4,"stale":true`)

			// A replica that lags has lost nothing, and is not to be repaired.
			command(t, replica, "CONFIG", "SET", "masterauth", "wrong")
			command(t, primary, "CLIENT", "KILL", "TYPE", "replica")
			ahead.want("set", `{"path":"/b"}`, `{"version":5}`)
			ahead.close()
			for _, force := range []bool{false, true} {
				ahead.config.Redis, ahead.config.ForceLoad = replica.URL(), force
				ahead.open().want("status", "", `"version":5,"stale":true`, "is a replica")
				ahead.close()
			}
			if strings.Contains(ahead.output(), "level=ERROR") {
				t.Error(ahead.output())
			}

			command(t, replica, "REPLICAOF", "NO", "ONE")
			n.await("status", "", `"version":4,"stale":false`)
		})
	}
}

// Hosted services move a name to the new primary, and leave connections to the old one open.
func TestANodeLeavesAPrimaryThatBecameAReplica(t *testing.T) {
	t.Parallel()
	old, next := testredis.New(t, testredis.Options{}), testredis.New(t, testredis.Options{})
	p := newProxy(t, old)
	n := seeder(t, p.url).open()
	replicate(t, next, old)
	command(t, next, "REPLICAOF", "NO", "ONE")
	replicate(t, old, next)
	n.want("status", "", `"stale":true`, "is a replica")
	p.target.Store(next)
	n.await("status", "", `"stale":false`)
	n.await("set", `{"path":"/a"}`, `{"version":4}`)
}
