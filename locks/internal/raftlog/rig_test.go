package raftlog

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// TestMain fixes the seed. -rapid.seed and -rapid.checks on the command line explore further.
// The clusters mostly wait, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true"), flag.Set("test.parallel", "4")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var quiet = slog.New(slog.DiscardHandler)

// A rig is a cluster on loopback. It does by hand what the membership does.
type rig struct {
	*testing.T
	id      string
	dirs    map[string]string
	logs    map[string]*Log // the latest of each name
	members map[string]*logtest.Member
}

func newRig(t *testing.T, names ...string) *rig {
	if testing.Short() {
		t.Skip("elects leaders in real time")
	}
	r := &rig{T: t, dirs: map[string]string{}, logs: map[string]*Log{}, members: map[string]*logtest.Member{}}
	for _, name := range names {
		r.join(name)
	}
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// memoryDir keeps the flushes of other tests from stalling a member.
func (r *rig) memoryDir() string {
	dir, err := os.MkdirTemp("/dev/shm", "raftlog")
	r.check(err)
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (r *rig) join(name string) *logtest.Member {
	r.members[name] = logtest.Join(r.T, r.open(name, func() {}), logtest.Terms(name))
	return r.members[name]
}

// stop is a clean leave that keeps the vote.
func (r *rig) stop(name string) {
	r.check(r.members[name].Leave(r.Context()))
	r.check(r.members[name].Close())
}

// A seated log calls then once it has started.
type seated struct {
	*Log
	then func()
}

func (s seated) Start(replica store.Replica) error {
	err := s.Log.Start(replica)
	if err == nil {
		s.then()
	}
	return err
}

// open returns a log that, when started, is made a voter and then calls then.
func (r *rig) open(name string, then func()) store.Log {
	known := r.dirs[name] != ""
	if !known {
		r.dirs[name] = r.memoryDir()
	}
	net, err := peer.Listen("127.0.0.1:0", nil)
	r.check(err)
	l, err := Open(Config{DataDir: r.dirs[name], Net: net, Lease: 2 * time.Second, Log: quiet})
	r.check(err)
	r.logs[name] = l
	for _, other := range r.logs {
		other.config.Net.Learn(l.Identity().ID, net.Addr().String())
		net.Learn(other.Identity().ID, other.config.Net.Addr().String())
	}
	return seated{l, func() {
		switch {
		case r.id == "":
			r.check(l.Found())
			r.id = l.Identity().Cluster
		case !known:
			r.check(l.Adopt(r.id))
			r.apply(roster.Promote, name)
		}
		then()
	}}
}

func (r *rig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("waited in vain for %s", what)
		}
	}
}

func (r *rig) leader() (name string) {
	r.until("a leader", func() bool {
		for candidate, l := range r.logs {
			if l.ctx.Err() == nil && l.started.Load() && l.Leader() == l.Identity().ID {
				name = candidate
			}
		}
		return name != ""
	})
	return name
}

// apply tries again, since a busy machine may bring an election at any time.
func (r *rig) apply(change roster.Change, name string) {
	r.until("a change to "+name, func() bool {
		leader := r.leader()
		if change == roster.HandOver && leader == name {
			return true
		}
		ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
		defer cancel()
		return r.logs[leader].Apply(ctx, change, r.logs[name].Identity().ID) == nil && change != roster.HandOver
	})
}

// compact leaves a member's disk with a snapshot and no entries.
func (r *rig) compact(name string) {
	l := r.logs[name]
	config := l.raft.ReloadableConfig()
	config.TrailingLogs = 0
	r.check(l.raft.ReloadConfig(config))
	r.until("a snapshot", func() bool { return l.raft.Snapshot().Error() == nil })
}
