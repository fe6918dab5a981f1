package membership

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

const (
	contactInterval = time.Second
	resolveTimeout  = 2 * time.Second
	// maxAddresses bounds how many of one name's addresses are tried.
	maxAddresses = 8
)

var errNotTried = errors.New("no answer yet")

// A contact is how the last try of one address went.
type contact struct {
	busy    bool
	err     error
	refused bool // err will not pass
	self    bool // the address is this member's
}

// keepContact tries the founders every second, known or not: one that was wiped
// must hear of the cluster before it founds another. It also tries members that
// gossip has given up on, since memberlist never re-merges by itself.
func (c *Cluster) keepContact(ctx context.Context) {
	ticker := time.NewTicker(contactInterval)
	defer ticker.Stop()
	for {
		addresses := slices.Clone(c.config.Locators)
		_, live := c.view.snapshot()
		for id, known := range c.rememberPeers(live) {
			if _, ok := live[id]; !ok {
				addresses = append(addresses, known.Gossip)
			}
		}
		c.contact(ctx, addresses)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// rememberPeers stores where the servers of raft's configuration were last
// seen, so that a restart finds them even if every locator has gone.
func (c *Cluster) rememberPeers(live map[string]metadata) map[string]roster.Peer {
	known, peers := c.config.Consensus.Identity().Peers, map[string]roster.Peer{}
	for _, server := range c.config.Consensus.Servers() {
		if seen, ok := live[server.ID]; ok {
			peers[server.ID] = roster.Peer{Name: seen.Name, Gossip: seen.gossip}
		} else if old, ok := known[server.ID]; ok {
			peers[server.ID] = old
		}
	}
	if !maps.Equal(peers, known) {
		if err := c.config.Consensus.RememberPeers(peers); err != nil {
			c.config.Log.Debug("cannot store the members' addresses", "error", err)
		}
	}
	return peers
}

// contact starts a try of each address that has none under way. Nobody waits
// for them: memberlist's own timeout bounds each, and a stop must not.
func (c *Cluster) contact(ctx context.Context, addresses []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.contacts, func(address string, last *contact) bool {
		return !last.busy && !slices.Contains(addresses, address) && !slices.Contains(c.config.Locators, address)
	})
	for _, address := range addresses {
		last := c.contacts[address]
		if last == nil {
			last = &contact{err: errNotTried}
			c.contacts[address] = last
		}
		if last.busy {
			continue
		}
		last.busy = true
		go func() {
			result := c.try(ctx, address)
			c.mu.Lock()
			defer c.mu.Unlock()
			if result.refused && !last.refused && c.led {
				c.config.Log.Warn("another cluster answers at a member's address", "address", address, "error", result.err)
			}
			*last = result
		}()
	}
}

// try resolves the name afresh, as a container's address changes with each start.
func (c *Cluster) try(ctx context.Context, address string) contact {
	targets, err := resolve(ctx, address)
	if err != nil {
		return contact{err: err}
	}
	result := contact{self: slices.ContainsFunc(targets, c.isSelf)}
	answered := result.self
	for _, target := range targets {
		if c.isSelf(target) || ctx.Err() != nil {
			continue
		}
		if _, err := c.list.Join([]string{target.String()}); err == nil {
			answered = true
		} else if !result.refused {
			result.refused, result.err = explain(address, err)
		}
	}
	if answered {
		result.refused, result.err = false, nil
	}
	return result
}

func resolve(ctx context.Context, address string) ([]netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", service)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	var targets []netip.AddrPort
	for _, ip := range ips[:min(len(ips), maxAddresses)] {
		targets = append(targets, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
	}
	return targets, err
}

func (c *Cluster) isSelf(target netip.AddrPort) bool {
	ip, bind := net.IP(target.Addr().AsSlice()), c.config.Bind
	if a := c.config.Advertise; a != nil && a.IP.Equal(ip) && a.Port == int(target.Port()) {
		return true
	}
	if bind.Port != int(target.Port()) {
		return false
	}
	if !bind.IP.IsUnspecified() {
		return bind.IP.Equal(ip)
	}
	local, _ := net.InterfaceAddrs() // without them, only loopback counts
	return ip.IsLoopback() || slices.ContainsFunc(local, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// explain reads memberlist's error, which keeps only the text of its cause.
func explain(address string, err error) (refused bool, why error) {
	text := strings.TrimSpace(err.Error())
	if _, reason, ours := strings.Cut(text, refusalMark); ours {
		return true, errors.New(reason)
	}
	if strings.Contains(strings.ToLower(text), "crypt") {
		return true, fmt.Errorf("the member at %s and this one do not have the same --secret-file", address)
	}
	return false, errors.New(text[strings.LastIndex(text, ": ")+2:])
}

func (c *Cluster) lastContact(address string) contact {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.contacts[address]; last != nil {
		return *last
	}
	return contact{err: errNotTried}
}
