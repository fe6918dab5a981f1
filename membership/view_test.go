package membership

import (
	"math"
	"net"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

func nodeWith(c metadata) *memberlist.Node {
	return &memberlist.Node{Addr: net.IPv4(127, 0, 0, 7), Port: 1, Meta: newView(nil, c).NodeMeta(memberlist.MetaMaxSize)}
}

func TestTheLongestCardFitsGossip(t *testing.T) {
	// The lengths are the most that the settings allow.
	longest := metadata{
		Protocol: 999, MaxProtocol: 999, Name: strings.Repeat("<", 128), ClusterName: strings.Repeat(`"`, 64),
		ID: strings.Repeat("i", 16), Cluster: strings.Repeat("c", 16), Boot: math.MaxUint64,
		Peer: "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff%fifteen-letters]:65535", List: digest(nil), Founds: 1<<16 - 1,
		Disk: roster.DiskFailing, gossip: "127.0.0.7:1",
	}
	node := nodeWith(longest)
	if len(node.Meta) > memberlist.MetaMaxSize {
		t.Errorf("the metadata has %d bytes", len(node.Meta))
	}
	if got, err := readMetadata(node); err != nil || got != longest {
		t.Errorf("it came back as %+v, %v", got, err)
	}
}

func TestAPeerPortOnAllAddressesIsReachedAtGossips(t *testing.T) {
	if got, err := readMetadata(nodeWith(metadata{ID: "x", Peer: "[::]:9"})); err != nil || got.Peer != "127.0.0.7:9" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestForeignersAreRefusedWithBothValues(t *testing.T) {
	v := newView(nil, metadata{ID: "own", Protocol: 1, ClusterName: "shop", Cluster: "ours"})
	for want, c := range map[string]metadata{
		"protocol 2, and this member 1":                         {ID: "x", Protocol: 2, ClusterName: "shop"},
		`"test", and this member has "shop"`:                    {ID: "x", Protocol: 1, ClusterName: "test"},
		"theirs, and this member's data folder belongs to ours": {ID: "x", Protocol: 1, ClusterName: "shop", Cluster: "theirs"},
		"is no fwdsupervisor":                                   {},
	} {
		err := v.NotifyMerge([]*memberlist.Node{nodeWith(c)})
		if err == nil || v.NotifyAlive(nodeWith(c)) == nil {
			t.Fatalf("%+v was let in", c)
		}
		if refused, why := explain("host:1", err); !refused || !strings.Contains(why.Error(), want) {
			t.Errorf("got %v, want %q", why, want)
		}
	}
	if err := v.NotifyMerge([]*memberlist.Node{nodeWith(metadata{ID: "new", Protocol: 1, ClusterName: "shop"})}); err != nil {
		t.Errorf("a new member was refused: %v", err)
	}
}
