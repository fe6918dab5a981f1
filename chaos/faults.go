package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testnet"
)

// A harm befalls a member. One that lasts calls last, and is then undone.
type harm struct {
	name    string
	onlyOn  string // a log, or empty for both
	inflict func(m *member, other *testnet.Host, last func()) error
}

var isolation = harm{"isolate", "", func(m *member, _ *testnet.Host, last func()) error {
	return m.cluster.cut(last, func(n *testnet.Network) error { return n.Isolate(m.host) })
}}

var harms = []harm{
	{"stop", "", send((*member).supervisor, syscall.SIGTERM)},
	{"kill supervisor", "", send((*member).supervisor, syscall.SIGKILL)},
	{"kill app", "", send((*member).app, syscall.SIGKILL)},
	{"freeze supervisor", "", freeze((*member).supervisor)},
	{"freeze app", "", freeze((*member).app)},
	isolation,
	{"cut one link", "", func(m *member, other *testnet.Host, last func()) error {
		return m.cluster.cut(last, func(n *testnet.Network) error { return n.Cut(hosts(m.host), hosts(other)) })
	}},
	{"split", "", func(m *member, other *testnet.Host, last func()) error {
		return m.cluster.cut(last, func(n *testnet.Network) error { return n.Isolate(m.host, other) })
	}},
	{"cut outbound", "", func(m *member, _ *testnet.Host, last func()) error {
		return m.cluster.cut(last, func(n *testnet.Network) error { return n.CutOneWay(hosts(m.host), n.Hosts()) })
	}},
	{"cut inbound", "", func(m *member, _ *testnet.Host, last func()) error {
		return m.cluster.cut(last, func(n *testnet.Network) error { return n.CutOneWay(n.Hosts(), hosts(m.host)) })
	}},
	{"fill disk", onRaft, fillDisk},
	{"restart database", onPostgres, restartDatabase},
}

func hosts(h *testnet.Host) []*testnet.Host { return []*testnet.Host{h} }

func harmsOn(log string) []harm {
	return slices.DeleteFunc(slices.Clone(harms), func(h harm) bool { return h.onlyOn != "" && h.onlyOn != log })
}

func send(target func(*member) (*os.Process, error), sig syscall.Signal) func(*member, *testnet.Host, func()) error {
	return func(m *member, _ *testnet.Host, _ func()) error {
		process, err := target(m)
		if err != nil || process.Signal(sig) != nil {
			return errNoTarget
		}
		return nil
	}
}

// freeze never stops the guard: a machine that is paused whole cannot fence, as the manual says.
func freeze(target func(*member) (*os.Process, error)) func(*member, *testnet.Host, func()) error {
	return func(m *member, _ *testnet.Host, last func()) error {
		process, err := target(m)
		if err != nil || process.Signal(syscall.SIGSTOP) != nil {
			return errNoTarget
		}
		last()
		_ = process.Signal(syscall.SIGCONT) // it may have been killed meanwhile
		return nil
	}
}

// cut heals the network when the last of the cuts that overlap has ended.
func (c *cluster) cut(last func(), links func(*testnet.Network) error) error {
	c.mu.Lock()
	c.cuts++
	c.mu.Unlock()
	err := links(c.net)
	last()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cuts--; c.cuts == 0 {
		err = errors.Join(err, c.net.Heal())
	}
	return err
}

func fillDisk(m *member, _ *testnet.Host, last func()) error {
	if !m.filling.TryLock() {
		return errNoTarget
	}
	defer m.filling.Unlock()
	filler, err := os.Create(filepath.Join(m.disk(), "filler"))
	if err != nil {
		return err
	}
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	if errors.Is(err, syscall.ENOSPC) {
		// Small entries fit in the log's journal, and in pages that it has to spare.
		_ = m.visit(context.Background(), m.cluster.lease/10, func(ctx context.Context, c *client.Client, _ *client.Session) error {
			_, err := c.Map("ballast").Put(ctx, "ballast", strings.Repeat("x", 900<<10))
			return err
		})
		last()
		err = nil
	}
	return errors.Join(err, filler.Close(), os.Remove(filler.Name()))
}

func restartDatabase(m *member, _ *testnet.Host, last func()) error {
	d := m.cluster.database
	if !d.restarting.TryLock() {
		return errNoTarget
	}
	defer d.restarting.Unlock()
	if err := d.server.Stop(); err != nil {
		return err
	}
	last()
	return d.server.Restart()
}
