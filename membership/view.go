package membership

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/hashicorp/memberlist"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// refusalMark finds our own refusals again: memberlist returns them as text.
const refusalMark = "cannot join: "

// metadata is what a member gossips about itself. It must stay within
// memberlist's 512 bytes, hence the short keys, and names that are sent as
// bytes, which JSON cannot lengthen by escaping.
type metadata struct {
	// Protocol is the cluster's version as far as it knows, and MaxProtocol the
	// latest that it understands, if that is not the first.
	Protocol    int    `json:"v"`
	MaxProtocol int    `json:"m,omitempty"`
	Name        string `json:"-"`
	ClusterName string `json:"-"`
	ID          string `json:"i"`
	Boot        uint64 `json:"b"`
	Cluster     string `json:"c"`
	// Peer is the address of its peer port. An unspecified host is gossip's.
	Peer string      `json:"p"`
	Disk roster.Disk `json:"d,omitempty"`

	// For founding: a digest of its list of founders, a bit for each entry that
	// it is, and whether it has listened long enough.
	List     string `json:"l"`
	Founds   uint32 `json:"f"`
	Listened bool   `json:"w"`

	gossip string // its address
}

type wireMetadata struct {
	metadata
	Name        []byte `json:"n"`
	ClusterName []byte `json:"g"`
}

func readMetadata(node *memberlist.Node) (metadata, error) {
	var w wireMetadata
	if err := json.Unmarshal(node.Meta, &w); err != nil || w.ID == "" {
		return metadata{}, fmt.Errorf("%s is no fwdsupervisor", node.Address())
	}
	c := w.metadata
	c.Name, c.ClusterName, c.gossip = string(w.Name), string(w.ClusterName), node.Address()
	if host, port, _ := net.SplitHostPort(c.Peer); net.ParseIP(host).IsUnspecified() {
		c.Peer = net.JoinHostPort(node.Addr.String(), port)
	}
	return c, nil
}

func (c metadata) understands() int { return max(c.MaxProtocol, c.Protocol) }

// foreignTo says why c and own can never be in one cluster, or nil.
func (c metadata) foreignTo(own metadata) error {
	switch {
	case c.understands() < own.Protocol, c.Protocol > own.understands():
		return fmt.Errorf("%s speaks peer protocol %d, and this member %d", c.Name, c.Protocol, own.understands())
	case c.ClusterName != own.ClusterName:
		return fmt.Errorf("%s has the cluster name %q, and this member has %q", c.Name, c.ClusterName, own.ClusterName)
	case c.Cluster != "" && own.Cluster != "" && c.Cluster != own.Cluster:
		return fmt.Errorf("%s is in the cluster with id %s, and this member's data folder belongs to %s; "+
			"to join as a new member, move the folder \"cluster\" out of --data-dir", c.Name, c.Cluster, own.Cluster)
	}
	return nil
}

// view is what gossip has shown. It is memberlist's delegate, so its methods
// run under memberlist's locks and never call back.
type view struct {
	net     *peer.Net
	changed chan struct{}
	// outdated hears the name of a member that is turned away as too old.
	outdated func(name string)
	// diskChanged hears of another member's metadata that says something new of its disk.
	diskChanged func(metadata)

	mu           sync.Mutex
	own          metadata
	byGossipName map[string]metadata // of the live others
}

func newView(peers *peer.Net, own metadata) *view {
	return &view{net: peers, outdated: func(string) {}, diskChanged: func(metadata) {}, own: own, changed: make(chan struct{}, 1), byGossipName: map[string]metadata{}}
}

func (v *view) edit(edit func(*metadata)) (changed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before := v.own
	edit(&v.own)
	return v.own != before
}

// snapshot returns our metadata, and the latest start of each live other by ID.
func (v *view) snapshot() (own metadata, others map[string]metadata) {
	v.mu.Lock()
	defer v.mu.Unlock()
	others = make(map[string]metadata, len(v.byGossipName))
	for _, c := range v.byGossipName {
		if c.Boot >= others[c.ID].Boot && c.foreignTo(v.own) == nil {
			others[c.ID] = c
		}
	}
	return v.own, others
}

func (v *view) NotifyJoin(node *memberlist.Node) { v.NotifyUpdate(node) }

func (v *view) NotifyUpdate(node *memberlist.Node) {
	c, err := readMetadata(node)
	v.mu.Lock()
	defer v.mu.Unlock()
	if err != nil || c.ID == v.own.ID {
		return
	}
	if c.Disk != v.byGossipName[node.Name].Disk {
		v.diskChanged(c)
	}
	v.byGossipName[node.Name] = c
	for _, other := range v.byGossipName {
		if other.ID == c.ID && other.Boot > c.Boot {
			return
		}
	}
	v.net.Learn(c.ID, c.Peer)
	wait.Wake(v.changed)
}

// NotifyLeave keeps the peer address: gossip may be wrong, and raft will know.
func (v *view) NotifyLeave(node *memberlist.Node) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.byGossipName, node.Name)
	wait.Wake(v.changed)
}

func (v *view) NotifyAlive(node *memberlist.Node) error {
	c, err := readMetadata(node)
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return c.foreignTo(v.own)
}

// NotifyMerge refuses a group that has a foreigner and nobody of our cluster.
func (v *view) NotifyMerge(nodes []*memberlist.Node) error {
	own, _ := v.snapshot()
	var refusal error
	for _, node := range nodes {
		c, err := readMetadata(node)
		if err == nil {
			err = c.foreignTo(own)
		}
		if node.State == memberlist.StateAlive && c.ClusterName == own.ClusterName && c.understands() < own.Protocol {
			v.outdated(c.Name)
		}
		switch {
		case node.State != memberlist.StateAlive, c.ID == own.ID:
		case err != nil:
			refusal = errors.New(refusalMark + err.Error())
		case c.Cluster != "":
			return nil
		}
	}
	return refusal
}

func (v *view) NodeMeta(int) []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	meta, _ := json.Marshal(wireMetadata{v.own, []byte(v.own.Name), []byte(v.own.ClusterName)}) // plain fields
	return meta
}

func (*view) NotifyMsg([]byte)                {}
func (*view) GetBroadcasts(_, _ int) [][]byte { return nil }
func (*view) LocalState(bool) []byte          { return nil }
func (*view) MergeRemoteState([]byte, bool)   {}
