package e2e

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

func TestTheNextHolderReadsNothingStale(t *testing.T) {
	c := newCluster(t)
	c.useSharedDatabase()
	a, b := c.server("a"), c.server("b")
	c.start(a, b)
	ctx, writer, reader := bounded(t), a.dial(), b.dial()
	var cached atomic.Bool
	defer ok(reader.Subscribe(ctx, "prices", func([]string) {
		time.Sleep(20 * time.Millisecond) // a listener that has work to do
		cached.Store(false)
	}))(t)()
	writing, reading := clientSession(t, writer), clientSession(t, reader)
	for range 5 {
		cached.Store(true)
		written := ok(writing.Acquire(ctx, "tea", client.LockOptions{}))(t)
		done := make(chan error, 2)
		go func() {
			done <- writer.Invalidate(ctx, "prices", "tea")
			done <- written.Release(ctx)
		}()
		read := ok(reading.Acquire(ctx, "tea", client.LockOptions{Share: true}))(t)
		equal(t, "the entry is still cached", cached.Load(), false)
		must(t, <-done)
		must(t, <-done)
		must(t, read.Release(ctx))
	}
}

func TestAGrantWaitsForNoListenerThatCannotFinish(t *testing.T) {
	t.Parallel()
	var invalidations atomic.Int32
	c := dialClient(t, fakeMember(t, func(op string, conn net.Conn) string {
		if op == "lock/acquire" && invalidations.Add(1) < 200 {
			fmt.Fprintln(conn, `{"method":"invalidate","params":{"cache":"prices"}}`)
		}
		return `{"session":"s","token":1}`
	}))
	// Were each to wait for its second, they would outlast the context.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	session := clientSession(t, c)
	acquireMany := func(prefix string) (err error) {
		for i := 0; i < 100 && err == nil; i++ {
			_, err = session.Acquire(ctx, fmt.Sprint(prefix, i), client.LockOptions{})
		}
		return err
	}
	began, done := time.Now(), make(chan error, 200)
	stop := ok(c.Subscribe(ctx, "prices", func([]string) { <-t.Context().Done() }))(t)
	must(t, acquireMany("stuck"))
	notBefore(t, "the first grant", began, time.Second)
	stop()

	var calls atomic.Int32
	defer ok(c.Subscribe(ctx, "prices", func([]string) {
		if n := calls.Add(1); n < 100 {
			_, err := session.Acquire(ctx, fmt.Sprint("inside", n), client.LockOptions{})
			done <- err
		}
	}))(t)()
	ok(session.Acquire(ctx, "first", client.LockOptions{}))(t)
	for range 99 {
		must(t, receive(t, "a grant inside a listener", done))
	}
}

func TestTheOtherAppOfADeployHearsInvalidations(t *testing.T) {
	long(t)
	s := startSite(t, spec{})
	equal(t, "the subscriber", s.get("/subscribe/prices").body, "v1")
	equal(t, "the first sender", s.get("/invalidate/prices/own").body, "v1")
	slow := s.getLater("/hold/report")
	s.waitNoted("report began")
	deploy := s.deploy(releaseOf("v2"))
	s.waitServedBy("v2")
	equal(t, "the second sender", s.get("/invalidate/prices/tea").body, "v2")
	s.waitNoted("v1 dropped [tea]")
	equal(t, "the app heard itself", s.noted("v1 dropped [own]"), false)
	s.release("report")
	<-slow
	deploy.wantExit(0)
}
