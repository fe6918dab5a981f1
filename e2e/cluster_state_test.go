package e2e

import (
	"slices"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

func TestClusterSharesItsState(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("s1", "s2")
	s1, s2, s3 := c.server("s1"), c.server("s2"), c.server("s3", shortLease)
	c.found(s1, s2, s3)
	s1.waitVoters("s1 s2 s3")
	checkDeadlockAcross(t, s1, s2)
	checkInvalidationAcross(t, s1, s2, s3)
	checkMetaScope(t, s1, s2)

	token := leaveRecords(s3)
	c.kill(s3)
	s1.waitSees(s3, "failed")
	wantRecords(s1, token)
	waiter := s1.postLater("lock/acquire", object{"session": s1.openSession(), "key": "row"})
	awaitWaiter(t, s2.dial(), "row")
	s2.cli("tx", "resolve", "order-1", "commit").wantExit(0)
	equal(t, "status of the wait", receive(t, "the lock", waiter).code, 200)
	equal(t, "transactions", s1.call("tx/list", object{})["transactions"], any([]any{}))
}

func checkDeadlockAcross(t *testing.T, s1, s2 *member) {
	ctx := bounded(t)
	one, two := clientSession(t, s1.dial()), clientSession(t, s2.dial())
	ok(one.Acquire(ctx, "x", client.LockOptions{}))(t)
	y := ok(two.Acquire(ctx, "y", client.LockOptions{}))(t)
	granted := make(chan error, 1)
	go func() { granted <- errorOf(one.Acquire(ctx, "y", client.LockOptions{})) }()
	awaitWaiter(t, s2.dial(), "y")
	wantError(t, errorOf(two.Acquire(ctx, "x", client.LockOptions{})), client.Deadlock)
	must(t, y.Release(ctx))
	must(t, receive(t, "the lock", granted))
	must(t, one.Close(ctx))
}

func checkInvalidationAcross(t *testing.T, s1, s2, s3 *member) {
	ctx := bounded(t)
	subscribe := func(m *member) <-chan []string {
		heard := make(chan []string, 8)
		t.Cleanup(ok(m.dial().Subscribe(ctx, "prices", func(keys []string) { heard <- keys }))(t))
		return heard
	}
	one, two, three := subscribe(s1), subscribe(s2), subscribe(s3)
	must(t, s1.dial().Invalidate(ctx, "stock", "unheard"))
	must(t, s1.dial().Invalidate(ctx, "prices", "tea", "rice"))
	s1.call("cache/invalidate", object{"cache": "prices"})
	for _, heard := range []<-chan []string{two, three} {
		equal(t, "keys", slices.Sorted(slices.Values(receive(t, "keys", heard))), []string{"rice", "tea"})
		equal(t, "keys for everything", len(receive(t, "everything", heard)), 0)
	}
	must(t, s2.dial().Invalidate(ctx, "prices", "salt"))
	equal(t, "the first that s1 hears", receive(t, "keys", one), []string{"salt"})
}

func checkMetaScope(t *testing.T, s1, s2 *member) {
	type row struct{ Key, Member string }
	s2.hold("theirs")
	s1.hold("ours")
	equal(t, "own rows", decode[[]row](t, s1.read("meta/lock").body), []row{{"ours", "s1"}})
	equal(t, "all rows", decode[[]row](t, s1.read("meta/lock?scope=cluster").body), []row{{"ours", "s1"}, {"theirs", "s2"}})
	equal(t, "s2 among own sessions", slices.Contains(decode[[]row](t, s1.read("meta/connection").body), row{Member: "s2"}), false)
	equal(t, "s2 among all sessions", slices.Contains(decode[[]row](t, s1.read("meta/connection?scope=cluster").body), row{Member: "s2"}), true)
}
