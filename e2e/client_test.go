package e2e

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// ok takes a call's two results, as in ok(f())(t).
func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(waitLimit):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

func dialClient(t *testing.T, socket string) *client.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	c := ok(client.Dial(ctx, socket))(t)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func clientSession(t *testing.T, c *client.Client) *client.Session {
	t.Helper()
	return ok(c.OpenSession(t.Context(), client.SessionOptions{}))(t)
}

func TestClientDialsUntilTheServerIsThere(t *testing.T) {
	t.Parallel()
	s := prepare(t, backdrop())
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	wantError(t, errorOf(client.Dial(brief, s.socket)), context.DeadlineExceeded)

	s.launch()
	c := dialClient(t, s.socket)
	for state, changed := c.State(); state != "running"; state, changed = c.State() {
		receive(t, "the next state", changed)
	}
	equal(t, "status", ok(c.Status(t.Context()))(t), client.Status{State: "running", Ready: true})
}

func TestClientRefusesBadRequestsAndCarriesOn(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, backdrop()).socket)
	session := clientSession(t, c)
	wantError(t, errorOf(c.Map("m").Put(ctx, "k", strings.Repeat("x", 4<<20))), client.TooLarge)
	wantError(t, errorOf(c.Map("m").Put(ctx, "k", func() {})), client.Invalid)
	wantError(t, errorOf(session.Acquire(ctx, "\xff", client.LockOptions{})), client.Invalid)
	wantError(t, errorOf(session.AcquireAll(ctx, nil, client.LockOptions{})), client.Invalid)
	const odd = "a\"b\\c\nd\x00é"
	ok(session.Acquire(ctx, odd, client.LockOptions{}))(t)
	equal(t, "holders", modesOf(t, c, odd), "exclusive")
}

func TestClientMaps(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, backdrop()).socket)
	m := c.Map("jobs")
	wantError(t, errorOf(m.Get(ctx, "k")), client.NotFound)
	first := ok(m.Put(ctx, "k", object{"a": 1}, client.IfVersion(0)))(t)
	wantError(t, errorOf(m.Put(ctx, "k", 2, client.IfVersion(0))), client.Conflict)

	lock := ok(clientSession(t, c).Acquire(ctx, "guard", client.LockOptions{}))(t)
	held := client.IfHeld("guard", lock.Token())
	ok(m.Patch(ctx, "k", object{"b": 2}, held, client.IfVersion(first.Version)))(t)
	must(t, lock.Release(ctx))
	wantError(t, m.Delete(ctx, "k", held), client.LockLost)
	equal(t, "value", string(ok(m.Get(ctx, "k"))(t).Value), `{"a":1,"b":2}`)

	large := strings.Repeat("x", 1<<19)
	ok(m.Put(ctx, "k", large))(t)
	equal(t, "length", len(ok(m.Get(ctx, "k"))(t).Value), len(large)+2)
	must(t, m.Delete(ctx, "k"))
	wantError(t, errorOf(m.Get(ctx, "k")), client.NotFound)
}

func TestClientTransactions(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), dialClient(t, start(t, backdrop()).socket)
	one, two := clientSession(t, c), clientSession(t, c)
	tx := ok(one.Begin(ctx, client.TxOptions{ID: "xid"}))(t)
	other := ok(two.Begin(ctx, client.TxOptions{}))(t)
	lock := ok(one.Acquire(ctx, "row", client.LockOptions{}))(t)
	must(t, tx.Claim(ctx, "email", "a@example.com", "1"))
	wantError(t, other.Claim(ctx, "email", "a@example.com", "2"), client.Duplicate)
	must(t, tx.Unclaim(ctx, "email", "", "1"))
	must(t, other.Claim(ctx, "email", "a@example.com", "2"))

	must(t, tx.Prepare(ctx))
	must(t, lock.Release(ctx))
	must(t, one.Close(ctx))
	equal(t, "holders while in doubt", modesOf(t, c, "row"), "exclusive")
	must(t, c.Tx("xid").Commit(ctx))
	equal(t, "holders after the commit", modesOf(t, c, "row"), "")

	must(t, other.Heuristic(ctx))
	wantError(t, other.Commit(ctx), client.Conflict)
	must(t, other.Forget(ctx))
	wantError(t, other.Rollback(ctx), client.NotFound)
}

func TestClientKeepsASessionAliveUntilItsConnectionBreaks(t *testing.T) {
	long(t)
	s := start(t, backdrop())
	ctx, c := t.Context(), dialClient(t, s.socket)
	session := ok(c.OpenSession(ctx, client.SessionOptions{TTL: 2 * time.Second}))(t)
	lock := ok(session.Acquire(ctx, "k", client.LockOptions{}))(t)
	dropped := make(chan []string, 1)
	ok(c.Subscribe(ctx, "prices", func(keys []string) { dropped <- keys }))(t)
	must(t, c.Invalidate(ctx, "prices", "never echoed"))
	throughout(t, 3*time.Second, "the lock is held", func() bool { return lock.Err() == nil })

	waiter, waited := clientSession(t, c), make(chan error, 1)
	go func() { waited <- errorOf(waiter.Acquire(ctx, "k", client.LockOptions{})) }()
	s.signal(syscall.SIGKILL)
	receive(t, "the loss", lock.Lost())
	wantError(t, lock.Release(ctx), client.LockLost)
	wantError(t, receive(t, "the waiter", waited), client.Unavailable)
	wantError(t, c.Err(), client.Unavailable)
	equal(t, "keys to drop", receive(t, "the cache to be dropped", dropped), nil)
	state, _ := c.State()
	equal(t, "state", state, "")
}

func TestClientHookHoldsTheDrainAndMayCallTheClient(t *testing.T) {
	t.Parallel()
	s := start(t, spec{})
	ctx, c := t.Context(), dialClient(t, s.socket)
	session, proceed, resumed := clientSession(t, c), make(chan struct{}), make(chan struct{})
	hook := client.Hook{
		Name: "flush",
		Suspend: func(ctx context.Context) error {
			<-proceed
			return errors.Join(errorOf(c.Status(ctx)), errors.New("the disk is slow"))
		},
		Resume: func(context.Context) error { close(resumed); return nil },
	}
	must(t, session.RegisterHook(ctx, hook))
	wantError(t, session.RegisterHook(ctx, hook), client.Duplicate)

	drain := s.cli("drain")
	s.waitHook("flush")
	close(proceed)
	contains(t, "report", drain.wantExit(124).stdout(), "the app says: the disk is slow")
	wantError(t, errorOf(session.Begin(ctx, client.TxOptions{})), client.Suspended)
	s.cli("resume").wantExit(0)
	receive(t, "the resume phase", resumed)
}
