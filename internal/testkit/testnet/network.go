// Package testnet makes hosts, as network namespaces on a bridge of their own,
// and cuts the links between them. It changes nothing in the caller's network,
// and no packet can leave the bridge. It needs root, ip, nft and nsenter.
package testnet

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

const maxHosts = 254

// Dropping on input leaves the sender with no error and no reset, only silence.
const filter = `table ip testnet {
	set unheard { type ipv4_addr; }
	chain input { type filter hook input priority 0; ip saddr @unheard drop; }
}`

// A Network is safe for concurrent use.
type Network struct {
	hub string // the bridge's namespace, and the start of every host's name

	mu    sync.Mutex
	hosts []*Host
}

// New makes a network with no hosts. The caller must close it.
func New() (*Network, error) {
	n := &Network{hub: "testnet-" + strings.ToLower(rand.Text()[:10])}
	if err := run("", "ip", "netns", "add", n.hub); err != nil {
		return nil, err
	}
	if err := configure(n.hub, "link add hub type bridge", "link set hub up"); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// AddHost connects a new host, at an address that no other has had.
func (n *Network) AddHost() (*Host, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	number := len(n.hosts) + 1
	if number > maxHosts {
		return nil, fmt.Errorf("a network has %d hosts at most", maxHosts)
	}
	// 192.0.2.0/24 is reserved for examples, so it is nobody's name server.
	h := &Host{Addr: netip.AddrFrom4([4]byte{192, 0, 2, byte(number)}), namespace: fmt.Sprintf("%s-%d", n.hub, number)}
	if err := run("", "ip", "netns", "add", h.namespace); err != nil {
		return nil, err
	}
	n.hosts = append(n.hosts, h)
	if err := configure(n.hub, fmt.Sprintf("link add port%d up master hub type veth peer name eth0 netns %s", number, h.namespace)); err != nil {
		return nil, err
	}
	if err := configure(h.namespace, fmt.Sprintf("address add %s/24 dev eth0", h.Addr), "link set eth0 up", "link set lo up"); err != nil {
		return nil, err
	}
	return h, h.nft(filter)
}

// Cut drops all packets between the two sides, until Heal.
func (n *Network) Cut(side, other []*Host) error {
	return errors.Join(n.CutOneWay(side, other), n.CutOneWay(other, side))
}

// CutOneWay drops what the senders send to the receivers, until Heal. A host
// that is among both still hears itself.
func (n *Network) CutOneWay(senders, receivers []*Host) error {
	return each(receivers, func(receiver *Host) error {
		var script strings.Builder
		for _, sender := range senders {
			if sender != receiver {
				fmt.Fprintf(&script, "add element ip testnet unheard { %s }\n", sender.Addr)
			}
		}
		return receiver.nft(script.String())
	})
}

// Isolate cuts the hosts off from all that exist now, but not from each other.
func (n *Network) Isolate(hosts ...*Host) error {
	return n.Cut(hosts, slices.DeleteFunc(n.Hosts(), func(h *Host) bool { return slices.Contains(hosts, h) }))
}

// CutAll cuts every link.
func (n *Network) CutAll() error { return n.CutOneWay(n.Hosts(), n.Hosts()) }

// Heal ends every cut.
func (n *Network) Heal() error {
	return each(n.Hosts(), func(h *Host) error { return h.nft("flush set ip testnet unheard") })
}

// Hosts lists the hosts in the order in which they were added.
func (n *Network) Hosts() []*Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.hosts)
}

// Close removes the namespaces. It ends no process: one that is still running
// keeps its own host, with no link.
func (n *Network) Close() error {
	script := "netns delete " + n.hub
	for _, h := range n.Hosts() {
		script += "\nnetns delete " + h.namespace
	}
	return run(script+"\n", "ip", "-force", "-batch", "-")
}

// each works on all hosts at once, so that a cut comes as one event.
func each(hosts []*Host, do func(*Host) error) error {
	errs := make([]error, len(hosts))
	var running sync.WaitGroup
	for i, h := range hosts {
		running.Go(func() { errs[i] = do(h) })
	}
	running.Wait()
	return errors.Join(errs...)
}

func configure(namespace string, commands ...string) error {
	return run(strings.Join(commands, "\n")+"\n", "ip", "-netns", namespace, "-batch", "-")
}

func run(input string, argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot run %s on %q: %w: %s", cmd, input, err, out)
	}
	return nil
}
