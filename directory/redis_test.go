package directory_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/redisstore"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

const keys = "fwdsupervisor:1:{directory:test}:"

func pair(t *testing.T, o testredis.Options) (redis *testredis.Server, seed, other *node) {
	t.Parallel()
	redis = testredis.New(t, o)
	return redis, seeder(t, redis.URL()).open(), newNode(t, redis.URL(), "").open()
}

func converge(t *testing.T, nodes ...*node) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, n.file, nodes[0].export())
		same(t, n.file(), nodes[0].file())
	}
}

func TestOtherNodesWaitForTheSeed(t *testing.T) {
	t.Parallel()
	redis := testredis.New(t, testredis.Options{})
	other := newNode(t, redis.URL(), "<template/>")
	opened := make(chan error)
	go func() {
		var err error
		other.Directory, err = directory.Open(t.Context(), other.config)
		opened <- err
	}()
	eventually(t, other.output, "waiting for a node with --force-load")
	seed := seeder(t, redis.URL()).open()
	check(t, <-opened)
	defer other.close()
	same(t, other.file(), seed.file())
	same(t, other.backups(), "<template/>")
	seed.want("set", `{"path":"/a"}`, `{"version":4}`)
	eventually(t, other.output, `directory {"version":4,"paths":["/a"]`)
}

func TestForceLoadReplacesAllButAHigherVersion(t *testing.T) {
	_, seed, other := pair(t, testredis.Options{})
	seed.close()
	seed.open().want("status", "", `"version":3`)
	seed.close()
	seed.edit(strings.Replace(seed.file(), "10334", "1", 1))
	seed.open()
	other.want("get", `{"path":"/server/default/port"}`, `"value":"1"`, `"version":4`)
	same(t, seed.backups(), sample)

	seed.close()
	seed.edit(strings.Replace(sample, "10334", "2", 1))
	seed.open().want("get", `{"path":"/server/default/port"}`, `"value":"1"`, `"version":4`)
	contains(t, seed.output(), "import --force")
	contains(t, seed.backups(), `value="2"`)
	same(t, other.backups(), "")
}

func TestWithoutAMirrorOrAFile(t *testing.T) {
	t.Parallel()
	redis := testredis.New(t, testredis.Options{})
	seed, bare := seeder(t, redis.URL()), newNode(t, redis.URL(), "")
	seed.config.Mirror, bare.config.File = false, ""
	seed.open()
	bare.open().want("import", `{"xml":"<new/>","force":true}`, `"saved":"redis:`)
	same(t, command(t, redis, "GET", keys+"replaced").(string), sample)
	seed.want("status", "", `"version":4`)
	seed.close()
	same(t, seed.file(), sample)
}

func TestRefusalsAreErrorsWithoutThePassword(t *testing.T) {
	t.Parallel()
	plain, secure := testredis.New(t, testredis.Options{Password: "right"}), testredis.New(t, testredis.Options{TLS: true})
	for url, want := range map[string]string{
		"redis://:s3cret@" + plain.Addr():                   "WRONGPASS",
		"redis://:s3cret@" + plain.Addr() + "?cluster=true": "WRONGPASS",
		"redis://" + plain.Addr():                           "NOAUTH",
		"rediss://:s3cret@" + secure.Addr():                 "certificate",
	} {
		n := seeder(t, url)
		_, err := directory.Open(t.Context(), n.config)
		contains(t, fmt.Sprint(err), want)
		if strings.Contains(err.Error()+n.output(), "s3cret") {
			t.Errorf("the password is in %v or %s", err, n.output())
		}
	}
}

func TestConcurrentWritersLoseNothingAcrossACrashOfRedis(t *testing.T) {
	redis, seed, other := pair(t, testredis.Options{AppendOnly: true})
	nodes := []*node{seed, other, newNode(t, redis.URL(), "").open()}
	const each = 25
	var writers sync.WaitGroup
	var acknowledged sync.Map
	halfway := make(chan struct{}, 6)
	for w := range 6 {
		writers.Go(func() {
			for i, done := 0, 0; done < each && t.Context().Err() == nil; i++ {
				path := fmt.Sprintf("/w%d/n%d", w, i)
				reply := nodes[w%3].do("set", `{"path":%q}`, path)
				if strings.HasPrefix(reply, "unavailable") {
					time.Sleep(10 * time.Millisecond)
				} else if other, taken := acknowledged.LoadOrStore(reply, path); taken {
					t.Errorf("%s and %s both got %s", path, other, reply)
				} else if done++; done == each/2 {
					halfway <- struct{}{}
				}
			}
		})
	}
	<-halfway
	check(t, redis.Kill())
	check(t, redis.Restart())
	writers.Wait()
	converge(t, append([]*node{newNode(t, redis.URL(), "").open()}, nodes...)...)
	acknowledged.Range(func(_, path any) bool {
		seed.want("get", fmt.Sprintf(`{"path":%q}`, path), `"class":"container"`)
		return true
	})
	same(t, seed.backups()+other.backups(), "")
}

// A proxy can lose the reply to a write, or cut its clients off.
type proxy struct {
	url       string
	lose, cut atomic.Bool
	target    atomic.Pointer[testredis.Server] // of new connections
}

type filter func([]byte) (int, error)

func (f filter) Write(p []byte) (int, error) { return f(p) }

func newProxy(t *testing.T, redis *testredis.Server) *proxy {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { ln.Close() })
	p := &proxy{url: "redis://" + ln.Addr().String()}
	p.target.Store(redis)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(filter(func(data []byte) (int, error) {
			if p.cut.Load() || bytes.HasPrefix(data, []byte("*2\r\n$2\r\nok\r\n")) && p.lose.Swap(false) {
				return 0, io.EOF
			}
			return to.Write(data)
		}), from)
		to.Close()
	}
	go func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			if server, err := net.Dial("tcp", p.target.Load().Addr()); err == nil {
				go pipe(client, server)
				go pipe(server, client)
			}
		}
	}()
	return p
}

func TestAWriteWhoseReplyIsLostIsMadeOnce(t *testing.T) {
	redis, seed, _ := pair(t, testredis.Options{})
	p := newProxy(t, redis)
	n := newNode(t, p.url, "").open()
	p.lose.Store(true)
	n.want("delete", `{"path":"/server","version":3}`, `{"version":4}`)
	same(t, fmt.Sprint(p.lose.Swap(true)), "false")
	n.want("import", `{"xml":"<new/>","force":true}`, `{"version":5,"changed":true`)
	seed.want("set", `{"path":"/a"}`, `{"version":6}`)
	converge(t, seed, n)
}

func TestANodeCatchesUpAfterAGapAndATrimmedStream(t *testing.T) {
	redis, seed, _ := pair(t, testredis.Options{})
	p := newProxy(t, redis)
	n := newNode(t, p.url, "").open()
	for round, keep := range []int{1000, 1, 0} {
		p.cut.Store(true)
		for i := range 3 {
			seed.want("set", fmt.Sprintf(`{"path":"/r%d/n%d"}`, round, i), `{"version"`)
		}
		command(t, redis, "XTRIM", keys+"changes", "MAXLEN", keep)
		n.want("status", "", `"stale":true`)
		p.cut.Store(false)
		converge(t, seed, n)
	}
	contains(t, n.output(), `{"version":4,"paths":["/r0/n0"]`, `{"version":9,"paths":["/"]`)
	same(t, n.backups(), "")
}

func TestALockOutlivesItsLeaseUntilItsNodeIsCutOff(t *testing.T) {
	redis, seed, _ := pair(t, testredis.Options{})
	p := newProxy(t, redis)
	n := newNode(t, p.url, "")
	n.config.Lease = 1200 * time.Millisecond
	n.open().want("lock", `{"session":"a","path":"/server"}`, "{}")
	seed.want("lock", `{"session":"a","path":"/server","wait":1.5}`, "timeout:")
	p.cut.Store(true)
	seed.want("lock", `{"session":"a","path":"/server"}`, "{}")
	seed.want("unlock", `{"session":"a","path":"/server"}`, "{}")
	p.cut.Store(false)
	n.await("set", `{"path":"/server/x","session":"a"}`, "lock_lost:")
	eventually(t, n.output, `directory_lock_lost {"path":"/server","session":"a"}`)
	n.want("lock", `{"session":"a","path":"/server"}`, "{}")
	n.want("set", `{"path":"/server/x","session":"a"}`, `{"version":4}`)
}

func TestAWaiterHearsOfAnotherNodesUnlockThroughTheStream(t *testing.T) {
	redis, _, _ := pair(t, testredis.Options{})
	holder := newNode(t, redis.URL(), "").open()
	address, err := redisstore.ParseURL(redis.URL())
	check(t, err)
	waiter, err := redisstore.Open(t.Context(), redisstore.Options{Address: address, Cluster: cmp.Or(holder.config.Cluster, "default"), Publish: func(store.Change) {}, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	defer func() { check(t, waiter.Close(t.Context())) }()
	holder.want("lock", `{"session":"a","path":"/server"}`, "{}")
	for _, free := range [][2]string{{"lock", `{"session":"a","path":"/server","mode":"share"}`}, {"unlock", `{"session":"a","path":"/server"}`}} {
		freed := waiter.Freed()
		holder.want(free[0], free[1], "{}")
		eventually(t, func() string { return fmt.Sprint(wait.Closed(freed)) }, "true")
	}
}

func TestAWriteThatRedisRefusesLeavesNothing(t *testing.T) {
	redis, seed, _ := pair(t, testredis.Options{})
	for _, c := range [][2][]any{
		{{"CONFIG", "SET", "maxmemory", 1}, {"CONFIG", "SET", "maxmemory", 0}},
		{{"ACL", "SETUSER", "default", "-hdel"}, {"ACL", "SETUSER", "default", "+hdel"}},
		{{"SET", keys + "changes", "text"}, {"DEL", keys + "changes"}},
	} {
		command(t, redis, c[0]...)
		seed.want("batch", `{"changes":[{"op":"set","path":"/a"},{"op":"delete","path":"/server"}]}`, "unavailable: the directory was not changed")
		command(t, redis, c[1]...)
		same(t, newNode(t, redis.URL(), "").open().export(), sample)
	}
}

func TestALargeTreeIsReadWholeWhileItChanges(t *testing.T) {
	redis, seed, other := pair(t, testredis.Options{})
	ctx, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			other.do("batch", `{"changes":[{"op":"set","path":"/n%d/x"},{"op":"delete","path":"/n%[1]d"},{"op":"set","path":"/last","value":%[1]d}]}`, i)
		}
	})
	xml := "<big>"
	for i := range 3000 {
		xml += fmt.Sprintf("<node name='n%d'/>", i)
	}
	_, err := seed.Import(ctx, strings.NewReader(xml+"</big>"), true)
	late := newNode(t, redis.URL(), "").open()
	stop()
	writer.Wait()
	check(t, err)
	converge(t, seed, other, late)
	contains(t, late.file(), `<node name="n2999"/>`)
}
