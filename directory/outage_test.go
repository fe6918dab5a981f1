package directory_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

func TestWithRedisDownANodeReadsAndStartsFromItsCopy(t *testing.T) {
	redis, seed, other := pair(t, testredis.Options{AppendOnly: true})
	other.want("lock", `{"session":"a","path":"/x"}`, "{}")
	check(t, redis.Stop())
	other.close()
	for _, n := range []*node{seed, other.open()} {
		n.want("get", `{"path":"/server/default/port"}`, `"value":"10334"`, `"stale":true`)
		n.want("set", `{"path":"/a"}`, "unavailable: the directory was not changed")
	}

	fresh := newNode(t, redis.URL(), "<template/>")
	ctx, cancel := context.WithCancel(t.Context())
	fresh.config.Waiting = func(string) { cancel() }
	_, err := directory.Open(ctx, fresh.config)
	contains(t, fmt.Sprint(err), "waiting for Redis at "+redis.Addr()+" to answer")

	check(t, redis.Restart())
	seed.await("set", `{"path":"/a"}`, `{"version":4}`)
	converge(t, seed, other)
	other.await("status", "", `"stale":false`)
}

func TestARedisThatHangsHoldsNothingUp(t *testing.T) {
	t.Parallel()
	redis := testredis.New(t, testredis.Options{})
	n := seeder(t, redis.URL()+"?read_timeout=500ms").open()
	check(t, redis.Signal(syscall.SIGSTOP))
	n.want("status", "", `"stale":true`)
	n.want("set", `{"path":"/a"}`, "unavailable: the directory was not changed")
	check(t, redis.Signal(syscall.SIGCONT))
	n.await("status", "", `"stale":false`)
	n.want("lock", `{"session":"a","path":"/x"}`, "{}")
	check(t, redis.Signal(syscall.SIGSTOP))
	n.close()
	contains(t, n.output(), "left to expire")
}

func TestAnEmptiedRedisIsSeededAgainOnlyByForceLoad(t *testing.T) {
	redis, seed, other := pair(t, testredis.Options{})
	other.want("set", `{"path":"/a"}`, `{"version":4}`)
	converge(t, other, seed)
	seed.close()
	command(t, redis, "FLUSHALL")
	other.want("set", `{"path":"/b"}`, "unavailable:", "is empty", "directory import")
	other.want("get", `{"path":"/a"}`, `"stale":true`)
	contains(t, other.output(), "level=ERROR")

	seed.open()
	other.await("status", "", `"version":4,"stale":false`)
	check(t, redis.Restart())
	other.await("set", `{"path":"/b"}`, `{"version":5}`)
	converge(t, other, seed)
	same(t, seed.backups()+other.backups(), "")
}

// rollBack returns a node at version 5, and a Redis that has gone back to 3.
func rollBack(t *testing.T) (*testredis.Server, *node) {
	redis, seed, ahead := pair(t, testredis.Options{})
	seed.close()
	command(t, redis, "SAVE")
	ahead.want("set", `{"path":"/precious"}`, `{"version":4}`)
	ahead.want("set", `{"path":"/b"}`, `{"version":5}`)
	check(t, redis.Restart())
	ahead.await("status", "", "older than this node's copy")
	return redis, ahead
}

func TestARolledBackRedisLeavesTheCopyAloneAndIsRepairedFromIt(t *testing.T) {
	redis, ahead := rollBack(t)
	ahead.close()
	copied := ahead.file()
	ahead.open().want("set", `{"path":"/c"}`, "unavailable:", "version 3", "5 here")
	ahead.want("get", `{"path":"/precious"}`, `"stale":true`)
	contains(t, ahead.output(), "level=ERROR")

	_, err := ahead.Import(t.Context(), strings.NewReader(ahead.export()), false)
	check(t, err)
	ahead.want("status", "", `"version":5,"stale":false`)
	same(t, newNode(t, redis.URL(), "").open().file(), copied)
	same(t, ahead.backups(), sample)
}

func TestADivergedCopyIsKept(t *testing.T) {
	for _, writes := range []int{2, 3} {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			redis, ahead := rollBack(t)
			ahead.close()
			copied := ahead.file()
			other := newNode(t, redis.URL(), "").open()
			for range writes {
				other.want("set", `{"path":"/other"}`, `{"version"`)
			}
			ahead.config.ForceLoad = true
			converge(t, other, ahead.open())
			same(t, ahead.backups(), copied)
			contains(t, ahead.output(), "not known to descend")
		})
	}
}

func TestAnEditedCopyIsKept(t *testing.T) {
	_, seed, other := pair(t, testredis.Options{})
	other.edit("<by-hand")
	seed.want("set", `{"path":"/a"}`, `{"version":4}`)
	converge(t, seed, other)
	same(t, other.backups(), "<by-hand")
}
