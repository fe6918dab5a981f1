package raftlog

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/batch"
)

const (
	forwardChannel = "forward"
	firstRetry     = 2 * time.Millisecond
	longestRetry   = 100 * time.Millisecond
	maxProposals   = 64 // of one member, not yet committed
)

var (
	errRerouted = errors.New("the leader has changed")
	errStalled  = errors.New("commands were sent and did not come back")
)

// forward keeps a route to the leader, and sends the outbox along it. Whatever
// goes wrong, the cure is the same: a new route, and all that is unapplied again.
func (l *Log) forward() {
	for pauses := wait.Backoff(firstRetry, longestRetry); ; {
		var retry <-chan time.Time
		if leader := l.Leader(); leader != "" {
			began := time.Now()
			err := l.route(leader)
			l.config.Log.Debug("no route to the leader", "leader", leader, "error", err)
			if errors.Is(err, errRerouted) {
				pauses.Reset()
				continue
			}
			if time.Since(began) > longestRetry {
				pauses.Reset()
			}
			retry = time.After(pauses.NextBackOff())
		}
		select {
		case <-retry:
		case <-l.reroute:
		case <-l.ctx.Done():
			return
		}
	}
}

// route returns why the route to leader has ended.
func (l *Log) route(leader string) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, fail := context.WithCancelCause(l.ctx)
	defer fail(nil)
	helpers.Go(func() { fail(l.watchRoute(ctx, leader)) })

	var send func(data []byte) error
	if leader == l.Identity().ID {
		// Raft sends ten heartbeats in each timeout, and they are most of what an
		// idle leader costs. Five do, and the followers keep their own timeout.
		l.setTimeout(min(max(l.config.Lease/10, l.timeout), 2*l.timeout))
		defer l.setTimeout(l.timeout)
		send = l.proposer(ctx, fail)
	} else {
		conn, err := l.config.Net.Dial(ctx, leader, forwardChannel)
		if err != nil {
			fail(err)
			return context.Cause(ctx)
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		helpers.Go(func() { fail(l.follow(conn)) })
		send = func(data []byte) error { return peer.WriteFrame(conn, data) }
	}
	l.outbox.Rewind()
	for data := l.outbox.Next(ctx); data != nil; data = l.outbox.Next(ctx) {
		if err := send(data); err != nil {
			fail(err)
		}
	}
	return context.Cause(ctx)
}

func (l *Log) setTimeout(timeout time.Duration) {
	l.reload(func(c *raft.ReloadableConfig) {
		if c.HeartbeatTimeout != timeout {
			c.HeartbeatTimeout, c.ElectionTimeout = timeout, timeout
		}
	})
}

func (l *Log) watchRoute(ctx context.Context, leader string) error {
	check := time.NewTicker(max(4*l.timeout, time.Second))
	defer check.Stop()
	for {
		select {
		case <-l.reroute:
			if l.Leader() != leader {
				return errRerouted
			}
		case <-check.C:
			if l.outbox.Stalled() {
				return errStalled
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func (l *Log) follow(conn net.Conn) error {
	for buffered := bufio.NewReader(conn); ; {
		e, err := readEntry(buffered)
		if err != nil {
			return err
		}
		l.fsm.offer(e)
	}
}

// proposer returns a function that hands batches to raft in order, without
// waiting for each. The first that raft fails ends ctx.
func (l *Log) proposer(ctx context.Context, fail context.CancelCauseFunc) func([]byte) error {
	proposals := make(chan raft.ApplyFuture, maxProposals)
	// Nobody waits for this: raft may never answer what it had queued at shutdown.
	go func() {
		for {
			select {
			case proposal := <-proposals:
				if err := proposal.Error(); err != nil {
					fail(err)
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return func(data []byte) error {
		select {
		case proposals <- l.raft.Apply(data, 2*l.timeout):
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// serveFollower is the leader's end of a route. Hanging up is its only way to
// say no.
func (l *Log) serveFollower(conn net.Conn) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, fail := context.WithCancelCause(l.ctx)
	defer fail(nil)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	helpers.Go(func() { l.fsm.feed.send(conn, ctx.Done()) })
	propose := l.proposer(ctx, fail)
	for buffered := bufio.NewReader(conn); ; {
		data, err := peer.ReadFrame(buffered, batch.MaxSize)
		if err == nil {
			// Once committed, a batch that cannot be read would halt every member.
			_, err = batch.Decode(data)
		}
		if err != nil || propose(data) != nil {
			return
		}
	}
}
