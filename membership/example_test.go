package membership_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
	"github.com/fwdsupervisor/fwdsupervisor/membership"
)

// A member that is alone founds a cluster, and its store joins it.
func Example() {
	dataDir := must(os.MkdirTemp("", "example"))
	defer func() { _ = os.RemoveAll(dataDir) }()
	peers := must(peer.Listen("127.0.0.1:0", nil))
	defer peers.Close()
	joined, join := context.WithCancel(context.Background())
	store := must(locks.Open(locks.Config{Member: "a", DataDir: dataDir, Cluster: &locks.Cluster{Net: peers, Terms: roster.Terms{
		Profile: roster.Profile{Name: "a"}, Lease: time.Second,
		Renewed: func(time.Time) { join() }, Lapsed: func(bool) {}, Refused: func(err error) { log.Fatal(err) },
	}}}))
	defer store.Close()

	cluster := must(membership.Start(membership.Config{
		Name: "a", ClusterName: "shop", Bind: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, FoundAlone: true,
		Net: peers, Consensus: store.Consensus(), Members: store.Members, Log: slog.Default(),
	}))
	defer cluster.Close()
	if err := cluster.Run(joined); err != nil {
		log.Fatal(err)
	}
	members, _ := store.Members()
	fmt.Println(members[0].Name, members[0].State)
	// Output: a alive
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
