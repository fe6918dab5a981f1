package cluster

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

func TestAMemberTurnsAwayAnotherServiceThatHasOldNewsOfIt(t *testing.T) {
	peers, err := peer.Listen("127.0.0.1:0", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer peers.Close()
	peers.Identify("cluster", "b")
	peers.Learn("b", peers.Addr().String())
	service("billing").handle(peers, gateChannel(0), func(conn net.Conn) {
		_, _ = io.Copy(io.Discard, conn) // a peer that has hung up cannot be asked for its account
		_ = conn.Close()
	})

	believed := roster.Member{Profile: roster.Profile{Service: "shop"}}
	for sender, served := range map[string]bool{"shop": false, "billing": true, "": true} {
		if _, err := peers.Dial(t.Context(), "b", service(sender).channelTo(believed, gateChannel(0))); (err == nil) != served {
			t.Errorf("from %q: error = %v", sender, err)
		}
	}
}

func TestTwoServicesInOneStandbyGroupAreAMixUp(t *testing.T) {
	shop := roster.Profile{Service: "shop", Group: "main", Program: "1"}
	if got := mixUp(shop, roster.Profile{Service: "billing", Group: "main"}); !strings.Contains(got, "--standby-group") {
		t.Errorf("another service: %q", got)
	}
	if got := mixUp(shop, roster.Profile{Service: "shop", Group: "main", Program: "2"}); got != "" {
		t.Errorf("the same service: %q", got)
	}
}
