// Package membership finds a cluster's members by gossip, founds the cluster
// when there is none, and chooses its voters. Gossip only discovers and hints:
// who is a member, and who holds what, is decided in the log.
package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// goodbye bounds the wait for our leave to be gossiped. The log has it already.
const goodbye = 150 * time.Millisecond

// Config says how a member finds the others.
type Config struct {
	Name, ClusterName string
	// Bind is gossip's address, and Advertise, if set, the one that others use.
	Bind, Advertise *net.TCPAddr
	// PeerAdvertise, if set, is where others reach Net.
	PeerAdvertise *net.TCPAddr
	// Locators are the founders, as host:port.
	Locators []string
	// FoundAlone stands for a list of this member only.
	FoundAlone bool
	Secret     *peer.Secret
	Net        *peer.Net

	Consensus roster.Consensus
	// Members lists the members that the log knows; changed is closed at the
	// next change.
	Members func() (members []roster.Member, changed <-chan struct{})
	Log     *slog.Logger
}

// Cluster is one member's part in the membership.
type Cluster struct {
	config  Config
	id      string
	address string
	list    *memberlist.Memberlist
	keyring *memberlist.Keyring // nil without a secret
	view    *view
	started time.Time

	announcing sync.Mutex // memberlist reads its own node without a lock while it updates it

	mu       sync.Mutex
	contacts map[string]*contact // by address
	founding string              // what founding waits for
	outdated string              // the last member that was logged as too old
	led      bool                // a leader has been seen
}

// Start begins to gossip. The member must not act before it has returned.
func Start(config Config) (*Cluster, error) {
	identity := config.Consensus.Identity()
	c := &Cluster{config: config, id: identity.ID, started: time.Now(), contacts: map[string]*contact{}}
	c.view = newView(config.Net, metadata{
		Protocol:    max(identity.Version, roster.FirstVersion),
		MaxProtocol: roster.LatestVersion,
		Name:        config.Name,
		ID:          identity.ID,
		Boot:        identity.Boot,
		ClusterName: config.ClusterName,
		Cluster:     identity.Cluster,
		Peer:        cmp.Or(config.PeerAdvertise, config.Net.Addr()).String(),
		List:        digest(config.Locators),
	})
	c.view.outdated, c.view.diskChanged = c.logOutdated, c.logDisk
	var err error
	if c.list, err = memberlist.Create(c.gossipConfig(identity)); err != nil {
		return nil, fmt.Errorf("cannot gossip on --bind %s: %w", config.Bind, err)
	}
	c.address = c.list.LocalNode().Address()
	if err := c.askBeforeLeadingAlone(); err != nil {
		return nil, errors.Join(fmt.Errorf("refused by the cluster: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) gossipConfig(identity roster.Identity) *memberlist.Config {
	config := memberlist.DefaultLANConfig()
	// A name for each start: memberlist would refuse an old name at a new address.
	config.Name = fmt.Sprintf("%s.%d", identity.ID, identity.Boot)
	config.BindAddr, config.BindPort = c.config.Bind.IP.String(), c.config.Bind.Port
	config.AdvertisePort = config.BindPort
	if a := c.config.Advertise; a != nil {
		config.AdvertiseAddr, config.AdvertisePort = a.IP.String(), a.Port
	}
	if secret := c.config.Secret; secret != nil {
		keys := secret.GossipKeys()
		c.keyring, _ = memberlist.NewKeyring(keys, keys[0]) // each has the right size
		config.Keyring = c.keyring
	}
	config.TCPTimeout = 2 * time.Second
	config.GossipInterval = 100 * time.Millisecond
	config.EnableCompression = false // its tables cost more than our few bytes do
	config.Delegate, config.Events, config.Merge, config.Alive = c.view, c.view, c.view, c.view
	config.Logger = slog.NewLogLogger(c.config.Log.Handler(), slog.LevelDebug)
	return config
}

// Run keeps in touch with the others, and steers the voters whenever this
// member leads, until ctx ends. An error means that it cannot be a member.
func (c *Cluster) Run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.keepContact(ctx) })
	running.Go(func() { c.reconcile(ctx) })
	running.Go(func() { c.announceDisk(ctx) })
	// Nobody waits for this: it stores the cluster's id, on a disk that may be stalled.
	if err := wait.Call(ctx, func() error { return c.settle(ctx) }); err != nil && ctx.Err() == nil {
		fail(err)
		return err
	}
	<-ctx.Done()
	return nil
}

// announce changes what gossip says of this member.
func (c *Cluster) announce(edit func(*metadata)) {
	c.announcing.Lock()
	defer c.announcing.Unlock()
	if c.view.edit(edit) {
		// The only error is that it has not gone out yet, which it will.
		_ = c.list.UpdateNode(time.Millisecond)
	}
}

// Close leaves gossip. Run must have returned.
func (c *Cluster) Close() error {
	_ = c.list.Leave(goodbye) // those who miss it find out by probing
	return c.list.Shutdown()
}
