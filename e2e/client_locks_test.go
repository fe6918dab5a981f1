package e2e

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// modesOf lists the modes in which key is held.
func modesOf(t *testing.T, c *client.Client, key string) string {
	t.Helper()
	holders, _, err := c.LockStatus(t.Context(), key)
	must(t, err)
	var modes []string
	for _, holder := range holders {
		modes = append(modes, holder.Mode)
	}
	return strings.Join(modes, " ")
}

func awaitWaiter(t *testing.T, c *client.Client, key string) {
	t.Helper()
	eventually(t, "a waiter for "+key, func() bool {
		_, waiters, err := c.LockStatus(t.Context(), key)
		must(t, err)
		return len(waiters) == 1
	})
}

func TestClientLockModes(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, backdrop()).socket)
	one, two := clientSession(t, c), clientSession(t, c)
	first := ok(one.Acquire(ctx, "k", client.LockOptions{Share: true}))(t)
	second := ok(two.Acquire(ctx, "k", client.LockOptions{Share: true}))(t)
	wantError(t, errorOf(one.Acquire(ctx, "k", client.LockOptions{})), client.Conflict)
	wantError(t, first.Upgrade(ctx, client.LockOptions{NoWait: true}), client.Locked)
	wantError(t, first.Upgrade(ctx, client.LockOptions{Wait: time.Millisecond}), client.Timeout)

	upgraded := make(chan error, 1)
	go func() { upgraded <- first.Upgrade(ctx, client.LockOptions{}) }()
	awaitWaiter(t, c, "k")
	wantError(t, first.Release(ctx), client.Conflict)
	wantError(t, second.Upgrade(ctx, client.LockOptions{}), client.Deadlock)
	must(t, second.Release(ctx))
	must(t, receive(t, "the upgrade", upgraded))
	equal(t, "the token rose", first.Token() > second.Token(), true)

	wantError(t, errorOf(two.AcquireAll(ctx, []string{"j", "k"}, client.LockOptions{NoWait: true})), client.Locked)
	equal(t, "holders of the batch's free key", modesOf(t, c, "j"), "")
	must(t, first.Downgrade(ctx))
	equal(t, "holders after the downgrade", modesOf(t, c, "k"), "share")

	ended, cancel := context.WithCancel(ctx)
	cancel()
	_ = first.Release(ended) // The reply and the context race.
	equal(t, "holders after a release with an ended context", modesOf(t, c, "k"), "")
}

func TestClientLocksAcrossTransactions(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, backdrop()).socket)
	session := clientSession(t, c)
	outer := ok(session.Acquire(ctx, "outer", client.LockOptions{Share: true}))(t)
	tx := ok(session.Begin(ctx, client.TxOptions{}))(t)
	ok(session.Acquire(ctx, "inner", client.LockOptions{}))(t)
	kept := ok(session.Acquire(ctx, "kept", client.LockOptions{}))(t)
	must(t, kept.Downgrade(ctx))
	must(t, outer.Upgrade(ctx, client.LockOptions{}))
	must(t, outer.Release(ctx))
	equal(t, "outer in the transaction", modesOf(t, c, "outer"), "exclusive")
	must(t, tx.Commit(ctx))
	equal(t, "outer, inner and kept", []string{modesOf(t, c, "outer"), modesOf(t, c, "inner"), modesOf(t, c, "kept")}, []string{"", "", "share"})
	must(t, kept.Release(ctx))
	equal(t, "kept", modesOf(t, c, "kept"), "")
	ok(session.Acquire(ctx, "inner", client.LockOptions{}))(t)
}

func TestClientHearsOfALoss(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, spec{program: binary, yaml: "lock-pools: {brief: {timeout: 1ms}}"}).socket)
	session := clientSession(t, c)
	tx := ok(session.Begin(ctx, client.TxOptions{}))(t)
	lock := ok(session.AcquireAll(ctx, []string{"a", "b"}, client.LockOptions{Pool: "brief", Table: "orders"}))(t)
	receive(t, "the loss", lock.Lost())
	contains(t, "the loss", lock.Err().Error(), `pool "brief"`)
	wantError(t, tx.Commit(ctx), client.LockLost)
	wantError(t, lock.Release(ctx), client.LockLost)
	ok(session.Acquire(ctx, "a", client.LockOptions{}))(t)
}

func TestClientAcquiresNothingBetweenAnExpiryAndTheRollback(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, backdrop()).socket)
	session := clientSession(t, c)
	tx := ok(session.Begin(ctx, client.TxOptions{Timeout: 20 * time.Millisecond}))(t)
	lock, err := session.Acquire(ctx, "a", client.LockOptions{})
	if err == nil { // unless the expiry came first
		receive(t, "the loss", lock.Lost())
	}
	wantError(t, errorOf(session.Acquire(ctx, "b", client.LockOptions{})), client.LockLost)
	wantError(t, tx.Rollback(ctx), nil)
	ok(session.AcquireAll(ctx, []string{"a", "b"}, client.LockOptions{}))(t)
}

func TestClientCallersExcludeEachOther(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, spec{}).socket)
	var callers sync.WaitGroup
	var counter atomic.Int64
	for range 32 {
		session := clientSession(t, c)
		callers.Go(func() {
			for range 20 {
				lock, err := session.Acquire(ctx, "counter", client.LockOptions{})
				if err != nil {
					t.Error(err)
					return
				}
				before := counter.Load()
				_, err = c.Status(ctx)
				counter.Store(before + 1)
				wantError(t, err, nil)
				wantError(t, lock.Release(ctx), nil)
			}
		})
	}
	callers.Wait()
	equal(t, "counter", counter.Load(), 32*20)
}

// Each round races a cancellation with the release that would grant the lock.
func TestCancelledAcquiresLeaveNoUnknownLock(t *testing.T) {
	long(t)
	s := start(t, backdrop())
	ctx, c := t.Context(), dialClient(t, s.socket)
	session, rival := clientSession(t, c), clientSession(t, dialClient(t, s.socket))
	random, cancelled := rand.New(rand.NewPCG(1, 2)), 0
	for round := 0; cancelled < 1000; round++ {
		obstacle := ok(rival.Acquire(ctx, "k", client.LockOptions{Share: true}))(t)
		var lock *client.Lock
		want := ""
		if round%3 == 0 {
			lock, want = ok(session.Acquire(ctx, "k", client.LockOptions{Share: true}))(t), "share"
		}
		released := make(chan error)
		time.AfterFunc(time.Duration(random.IntN(600))*time.Microsecond, func() { released <- obstacle.Release(ctx) })
		brief, cancel := context.WithTimeout(ctx, time.Duration(random.IntN(600))*time.Microsecond)
		var err error
		if lock != nil {
			err = lock.Upgrade(brief, client.LockOptions{})
		} else {
			lock, err = session.AcquireAll(brief, []string{"k", "j"}[:round%3], client.LockOptions{})
		}
		cancel()
		must(t, <-released)
		if err == nil {
			want = "exclusive"
		} else {
			wantError(t, err, context.DeadlineExceeded)
			cancelled++
		}
		// The session's next acquire comes after any undoing.
		must(t, ok(session.Acquire(ctx, "next", client.LockOptions{}))(t).Release(ctx))
		if got := modesOf(t, c, "k"); got != want || err != nil && modesOf(t, c, "j") != "" {
			t.Fatalf("round %d: after error %v the lock is held as %q, want %q", round, err, got, want)
		}
		if lock != nil {
			must(t, lock.Release(ctx))
		}
	}
}

func TestCancelledCallsAreUndoneWhenAFrozenSupervisorWakes(t *testing.T) {
	long(t)
	s := start(t, spec{})
	ctx, c := t.Context(), dialClient(t, s.socket)
	one, two := clientSession(t, c), clientSession(t, c)
	s.signal(syscall.SIGSTOP)
	eventually(t, "the freeze", func() bool {
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		return errorOf(c.Status(brief)) != nil
	})
	brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	var calls sync.WaitGroup
	calls.Go(func() { wantError(t, errorOf(one.Acquire(brief, "k", client.LockOptions{})), context.DeadlineExceeded) })
	calls.Go(func() { wantError(t, errorOf(two.Begin(brief, client.TxOptions{})), context.DeadlineExceeded) })
	calls.Go(func() {
		wantError(t, errorOf(c.OpenSession(brief, client.SessionOptions{Interactive: true})), context.DeadlineExceeded)
	})
	calls.Wait()
	s.signal(syscall.SIGCONT)
	ok(two.Acquire(ctx, "k", client.LockOptions{Wait: waitLimit}))(t)
	s.waitStatus("no work", func(got status) bool { return got.Active.Sessions+got.Active.Transactions == 0 })
}
