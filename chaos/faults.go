package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testnet"
)

// An injection returns when its fault is over and undone.
type injection func(context.Context, fault) error

// A faultKind is a kind of fault.
type faultKind struct {
	name    string
	onlyOn  string               // a log, or empty for both
	hurts   func(fault) []string // who is not healthy from then on
	inflict injection

	breaksRelease bool // so it is not dealt while a member runs that
	costly        bool // so it is dealt more rarely
	scenario      bool // it is a round of its own, picks its victims and tells the account
}

var isolation = faultKind{name: "isolate", hurts: victim, inflict: cut(func(n *testnet.Network, f fault) error { return n.Isolate(f.victim.host) })}

var faultKinds = []faultKind{
	{name: "stop", hurts: victim, inflict: send((*member).supervisor, syscall.SIGTERM)},
	{name: "kill supervisor", hurts: victim, inflict: send((*member).supervisor, syscall.SIGKILL)},
	{name: "kill app", hurts: victim, inflict: send((*member).app, syscall.SIGKILL)},
	{name: "freeze supervisor", hurts: victim, inflict: freeze((*member).supervisor)},
	{name: "freeze app", hurts: nobody, inflict: freeze((*member).app)},

	isolation,
	{name: "cut one link", hurts: endsOfLink, inflict: cut(func(n *testnet.Network, f fault) error { return n.Cut(hosts(f.victim.host), hosts(f.other)) })},
	{name: "split", hurts: splitOff, inflict: cut(func(n *testnet.Network, f fault) error { return n.Isolate(f.victim.host, f.other) })},
	{name: "cut outbound", hurts: victim, inflict: cut(func(n *testnet.Network, f fault) error { return n.CutOneWay(hosts(f.victim.host), n.Hosts()) })},
	{name: "cut inbound", hurts: victim, inflict: cut(func(n *testnet.Network, f fault) error { return n.CutOneWay(n.Hosts(), hosts(f.victim.host)) })},

	{name: "restart database", onlyOn: onPostgres, hurts: theDatabase, inflict: restartDatabase},
	{name: "stall disk", onlyOn: onRaft, hurts: victim, inflict: onDisk(stallDisk), breaksRelease: true},
	{name: "slow disk", onlyOn: onRaft, hurts: victim, inflict: onDisk(slowDisk), breaksRelease: true},
	{name: "fill disk", onlyOn: onRaft, hurts: victim, inflict: onDisk(fillDisk), breaksRelease: true},

	{name: "patch a large value", hurts: nobody, inflict: heavy(patchLargeValue), breaksRelease: true, costly: true},
	{name: "lock large batches", hurts: nobody, inflict: heavy(lockLargeBatches), breaksRelease: true, costly: true},
	{name: "list many locks", hurts: nobody, inflict: heavy(listManyLocks), breaksRelease: true, costly: true},
	{name: "hoard locks", hurts: nobody, inflict: heavy(hoardLocks), breaksRelease: true, costly: true},
	{name: "grow a large map", hurts: nobody, inflict: heavy(growMap), breaksRelease: true, costly: true},

	{name: "cut off an idle app", hurts: nobody, inflict: cutOffIdleApp, costly: true, scenario: true},
	{name: "cut off an app in doubt", hurts: nobody, inflict: cutOffAppInDoubt, breaksRelease: true, costly: true, scenario: true},
	{name: "fill disk, then isolate", onlyOn: onRaft, hurts: nobody, inflict: fillDiskThenIsolate, breaksRelease: true, costly: true, scenario: true},
}

func hosts(h *testnet.Host) []*testnet.Host { return []*testnet.Host{h} }

func faultKindsOn(log string) []faultKind {
	return slices.DeleteFunc(slices.Clone(faultKinds), func(h faultKind) bool { return h.onlyOn != "" && h.onlyOn != log })
}

func nobody(fault) []string      { return nil }
func victim(f fault) []string    { return []string{f.victim.name} }
func theDatabase(fault) []string { return []string{databaseName} }

// endsOfLink knows that the members of a database's cluster need no link to each other.
func endsOfLink(f fault) []string {
	switch c := f.victim.cluster; {
	case c.log == onRaft:
		return []string{f.victim.name, c.nameOf(f.other)}
	case c.nameOf(f.other) == databaseName:
		return victim(f)
	}
	return nil
}

// splitOff spares the side that has the database.
func splitOff(f fault) (names []string) {
	c := f.victim.cluster
	if other := c.nameOf(f.other); other != databaseName {
		return []string{f.victim.name, other}
	}
	for _, m := range c.members {
		if m != f.victim {
			names = append(names, m.name)
		}
	}
	return names
}

func (c *cluster) nameOf(host *testnet.Host) string {
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.host == host }); i >= 0 {
		return c.members[i].name
	}
	return databaseName
}

func send(target func(*member) (*os.Process, error), sig syscall.Signal) injection {
	return func(_ context.Context, f fault) error {
		process, err := target(f.victim)
		if err != nil || process.Signal(sig) != nil {
			return errNoTarget
		}
		return nil
	}
}

// freeze never stops the guard: a machine that is paused whole cannot fence, as the manual says.
func freeze(target func(*member) (*os.Process, error)) injection {
	return func(ctx context.Context, f fault) error {
		process, err := target(f.victim)
		if err != nil || process.Signal(syscall.SIGSTOP) != nil {
			return errNoTarget
		}
		f.last(ctx)
		_ = process.Signal(syscall.SIGCONT) // it may have been killed meanwhile
		return nil
	}
}

func cut(links func(*testnet.Network, fault) error) injection {
	return func(ctx context.Context, f fault) error {
		c := f.victim.cluster
		return c.cut(func() { f.last(ctx) }, func() error { return links(c.net, f) })
	}
}

// cut heals the network when the last of the cuts that overlap has ended.
func (c *cluster) cut(last func(), links func() error) error {
	c.mu.Lock()
	c.cuts++
	c.mu.Unlock()
	err := links()
	last()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cuts--; c.cuts == 0 {
		err = errors.Join(err, c.net.Heal())
	}
	return err
}

func restartDatabase(ctx context.Context, f fault) error {
	d := f.victim.cluster.database
	if !d.restarting.TryLock() {
		return errNoTarget
	}
	defer d.restarting.Unlock()
	if err := d.server.Stop(); err != nil {
		return err
	}
	f.last(ctx)
	return d.server.Restart()
}
