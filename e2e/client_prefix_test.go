package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

var (
	exclusiveLock = client.LockOptions{}
	shareLock     = client.LockOptions{Share: true}
	lockOrFail    = client.LockOptions{NoWait: true}
)

func TestClientLocksBeneathItsPrefixWithNoCall(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	ctx, c := t.Context(), dialClient(t, s.socket)
	session, other := clientSession(t, c), clientSession(t, c)
	prefix := ok(session.AcquirePrefix(ctx, "t/", shareLock))(t)
	record := ok(session.Acquire(ctx, "t/0", shareLock))(t)
	wantError(t, errorOf(session.Acquire(ctx, "t/1", exclusiveLock)), client.Conflict)
	wantError(t, record.Upgrade(ctx, exclusiveLock), client.Conflict)
	must(t, prefix.Upgrade(ctx, exclusiveLock))
	wantError(t, errorOf(session.Acquire(ctx, "t/\xff", exclusiveLock)), client.Invalid)

	s.signal(syscall.SIGSTOP)
	for i := range 1000 {
		must(t, ok(session.Acquire(ctx, fmt.Sprint("t/", i+1), exclusiveLock))(t).Release(ctx))
	}
	must(t, record.Upgrade(ctx, exclusiveLock))
	wantError(t, prefix.Downgrade(ctx), client.Conflict)
	must(t, prefix.Release(ctx))
	s.signal(syscall.SIGCONT)

	equal(t, "token", record.Token(), prefix.Token())
	ok(c.Map("m").Put(ctx, "k", 1, client.IfHeld("t/0", record.Token())))(t)
	wantError(t, errorOf(other.Acquire(ctx, "t/7", lockOrFail)), client.Locked)
	must(t, record.Release(ctx))
	ok(other.Acquire(ctx, "t/7", lockOrFail))(t)
}

func TestClientLosesLocksWithTheirPrefix(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	ctx, session := t.Context(), clientSession(t, dialClient(t, s.socket))
	prefix := ok(session.AcquirePrefix(ctx, "t/", exclusiveLock))(t)
	record := ok(session.Acquire(ctx, "t/1", exclusiveLock))(t)
	contains(t, "table", s.cli("locks").wantExit(0).stdout(), "t/* (prefix)")
	contains(t, "the refusal", s.cli("locks", "release", "t/").wantExit(125).stderr(), "--prefix")
	s.cli("locks", "release", "--prefix", "t/").wantExit(0)
	receive(t, "the loss", record.Lost())
	wantError(t, errorOf(session.Acquire(ctx, "t/2", exclusiveLock)), client.LockLost)
	wantError(t, record.Release(ctx), client.LockLost)
	wantError(t, prefix.Release(ctx), client.LockLost)
}

func TestClientPrefixAcrossTransactions(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, backdrop()).socket)
	session := clientSession(t, c)
	prefix := ok(session.AcquirePrefix(ctx, "t/", exclusiveLock))(t)
	tx := ok(session.Begin(ctx, client.TxOptions{}))(t)
	ok(session.Acquire(ctx, "t/1", exclusiveLock))(t)
	must(t, tx.Prepare(ctx))
	wantError(t, errorOf(session.Acquire(ctx, "t/1", lockOrFail)), client.Locked)
	must(t, tx.Commit(ctx))

	tx = ok(session.Begin(ctx, client.TxOptions{}))(t)
	record := ok(session.Acquire(ctx, "t/1", exclusiveLock))(t)
	must(t, prefix.Release(ctx))
	wantError(t, record.Downgrade(ctx), client.Conflict)
	must(t, tx.Prepare(ctx))
	equal(t, "holders while in doubt", modesOf(t, c, "t/2"), "exclusive")
	must(t, tx.Commit(ctx))
	equal(t, "holders after the commit", modesOf(t, c, "t/2"), "")
}

func TestClientReleasesWithoutWaiting(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	ctx, c := t.Context(), dialClient(t, s.socket)
	session := ok(c.OpenSession(ctx, client.SessionOptions{ReleaseWithoutWaiting: true}))(t)
	lock := ok(session.Acquire(ctx, "k", exclusiveLock))(t)
	for range 100 {
		last := lock.Token()
		must(t, lock.Release(ctx))
		lock = ok(session.Acquire(ctx, "k", lockOrFail))(t)
		equal(t, "token", lock.Token(), last+1)
	}
	s.signal(syscall.SIGSTOP)
	must(t, lock.Release(ctx))
	s.signal(syscall.SIGCONT)
	other := dialClient(t, s.socket)
	ok(clientSession(t, other).Acquire(ctx, "k", client.LockOptions{Wait: waitLimit, Share: true}))(t)

	// A release is refused while its lock waits for an upgrade.
	lock, kept := ok(session.Acquire(ctx, "k", shareLock))(t), ok(session.Acquire(ctx, "kept", exclusiveLock))(t)
	go func() { _ = lock.Upgrade(ctx, exclusiveLock) }()
	awaitWaiter(t, other, "k")
	must(t, lock.Release(ctx))
	receive(t, "the session's end", kept.Lost())
	eventually(t, "its locks to go", func() bool { return modesOf(t, other, "kept") == "" })
}
