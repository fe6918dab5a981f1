package raftlog

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

// On the probe channel a server tells its last index. The caller may then ask a
// question, which a member of the first release hangs up on.
const probeChannel = "probe"

type question struct {
	// Trial asks for a write to the disk.
	Trial bool `json:"trial"`
}

type answer struct {
	Index   uint64          `json:"index"`
	Term    uint64          `json:"term"`
	Servers []roster.Server `json:"servers"`
	// Unfit says that the trial has failed, and Took how long a write takes.
	Unfit bool          `json:"unfit"`
	Took  time.Duration `json:"took"`
}

// probe gives only the index if there is no question, or the server knows none.
func (l *Log) probe(ctx context.Context, id string, q *question) (a answer, err error) {
	conn, err := l.config.Net.Dial(ctx, id, probeChannel)
	if err != nil {
		return a, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := peer.ReadJSON(conn, &a.Index); err != nil || q == nil {
		return a, err
	}
	if err = peer.WriteJSON(conn, q); err == nil {
		err = peer.ReadJSON(conn, &a)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return a, nil
	}
	return a, err
}

// Probe implements roster.Consensus.
func (l *Log) Probe(ctx context.Context, id string) (lag uint64, err error) {
	own := l.raft.LastIndex()
	a, err := l.probe(ctx, id, nil)
	return own - min(own, a.Index), err
}

// ProbedAt implements roster.Consensus.
func (l *Log) ProbedAt() time.Time {
	if at := l.probedAt.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// serveProbe stays silent while the disk is blocked, since this member then
// cannot stand behind a vote.
func (l *Log) serveProbe(conn net.Conn) {
	defer conn.Close()
	if l.health.diagnose().blocked {
		return
	}
	l.probedAt.Store(new(time.Now()))
	_ = conn.SetDeadline(time.Now().Add(callTimeout))
	var q question
	if peer.WriteJSON(conn, l.raft.LastIndex()) != nil || peer.ReadJSON(conn, &q) != nil {
		return
	}
	began := time.Now()
	a := answer{Unfit: q.Trial && !l.tryDisk()}
	a.Took = max(time.Since(began), l.health.diagnose().flush)
	a.Index, a.Term, a.Servers = l.raft.LastIndex(), l.raft.CurrentTerm(), l.storedServers()
	_ = conn.SetDeadline(time.Now().Add(callTimeout))
	_ = peer.WriteJSON(conn, a)
}
