package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

// seeding gives locks a lease that is renewed, and so found lost, every 2 s.
func seeding(t *testing.T, redis *testredis.Server) []string {
	return []string{"--directory", directoryFile(t), "--redis", redis.URL(), "--force-load", "--lease=8s"}
}

func TestDirectoryGoClientReadsAndWrites(t *testing.T) {
	t.Parallel()
	s := start(t, spec{flags: []string{"--directory", directoryFile(t)}})
	ctx, d := bounded(t), dialClient(t, s.socket).Directory()
	changes := make(chan client.DirectoryChange, 10)
	defer d.Watch(func(change client.DirectoryChange) { changes <- change })()

	version := ok(d.Set(ctx, "/a/empty", ""))(t)
	equal(t, "change", receive(t, "a change", changes), client.DirectoryChange{Version: version, Paths: []string{"/a/empty"}})
	node, fresh, err := d.Get(ctx, "/a/empty")
	must(t, err)
	equal(t, "node", node, client.Node{Name: "empty", Class: "string", Attributes: []client.Attribute{{Name: "value"}}})
	equal(t, "freshness", fresh, client.Freshness{Version: version})

	edits := []client.Edit{{Path: "/a/empty", Delete: true}, {Path: "/a/on", Class: "boolean", Value: new("true")}}
	wantError(t, errorOf(d.Apply(ctx, edits, client.IfVersion(version-1))), client.Conflict)
	wantError(t, errorOf(d.Apply(ctx, edits, client.IfHeld("k", 1))), client.Invalid)
	wantError(t, errorOf(d.Set(ctx, "/a/b", "\xff")), client.Invalid)
	equal(t, "version", ok(d.Apply(ctx, edits, client.IfVersion(version)))(t), version+1)
	nodes, _, err := d.List(ctx, "/a")
	must(t, err)
	equal(t, "nodes", fmt.Sprint(nodes), "[{on boolean TRUE [{value TRUE}] 0}]")
	ok(d.Delete(ctx, "/a"))(t)
	_, _, err = d.Get(ctx, "/a")
	wantError(t, err, client.NotFound)
}

func TestDirectoryGoClientLocks(t *testing.T) {
	long(t)
	redis := testredis.New(t, testredis.Options{})
	here, there := start(t, spec{flags: seeding(t, redis)}), start(t, spec{flags: []string{"--redis", redis.URL()}})
	ctx, mine, theirs := bounded(t), clientSession(t, dialClient(t, here.socket)), clientSession(t, dialClient(t, there.socket))

	lock := ok(mine.LockDirectory(ctx, "a/", client.LockOptions{}))(t)
	ok(mine.Directory().Set(ctx, "/a/b", "1"))(t)
	wantError(t, errorOf(mine.LockDirectory(ctx, "/a", client.LockOptions{})), client.Conflict)
	wantError(t, errorOf(theirs.Directory().Set(ctx, "/a/b", "2")), client.Locked)
	wantError(t, errorOf(theirs.LockDirectory(ctx, "/", client.LockOptions{Share: true, NoWait: true})), client.Locked)
	wantError(t, errorOf(theirs.LockDirectory(ctx, "/a/b", client.LockOptions{Wait: time.Millisecond})), client.Timeout)
	brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	wantError(t, errorOf(theirs.LockDirectory(brief, "/a/c", client.LockOptions{Wait: -1})), context.DeadlineExceeded)

	admin := redis.Client()
	defer func() { _ = admin.Close() }()
	must(t, admin.Del(ctx, "fwdsupervisor:1:{directory:default}:locks").Err())
	receive(t, "the loss", lock.Lost())
	wantError(t, errorOf(mine.Directory().Set(ctx, "/a/b", "3")), client.LockLost)
	must(t, lock.Release(ctx))

	lock = ok(mine.LockDirectory(ctx, "/a", client.LockOptions{}))(t)
	must(t, mine.Close(ctx))
	receive(t, "the end of the session", lock.Lost())
	must(t, lock.Release(ctx))
	must(t, ok(theirs.LockDirectory(ctx, "/", client.LockOptions{}))(t).Release(ctx))
}
