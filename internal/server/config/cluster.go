package config

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const (
	defaultGossipPort = 10334
	peerPortOffset    = 1000
	maxLocators       = 16
	maxClusterName    = 64
	maxWeight         = 1000
	minLease          = 200 * time.Millisecond

	serverWeight  = 10
	locatorWeight = 3
)

// Cluster is how a server takes part in a cluster.
type Cluster struct {
	// Locking is "local" on a single server, where nothing else here applies.
	Locking string
	Name    string
	// Database is a URL, which may hold a password.
	Database       string
	Locators       []string // host:port
	Bind, PeerBind *net.TCPAddr
	// These are nil unless one was given. In PeerAdvertise, port 0 is the one that is bound.
	Advertise, PeerAdvertise *net.TCPAddr
	Secret                   *peer.Secret
	// PeerUsers are the other accounts whose members are admitted with no secret.
	PeerUsers []uint32

	Weight       int
	Lease        time.Duration
	OnQuorumLoss string

	// Group is the standby group, if any.
	Group string

	// Service names the app. Empty matches any.
	Service    string
	AppVersion string
	Accepts    []string

	appFiles, secretFiles []string
}

// Clustered tells whether the shared state is on a log that others follow.
func (s *Settings) Clustered() bool { return s.Cluster.Locking != "local" }

func (s *Settings) clusterOptions() []Option {
	return []Option{
		{Name: "locators", Shape: List, Usage: "join the cluster that `HOST[PORT],…` found (or HOST:PORT)",
			set: s.Cluster.addLocator},
		option("locking", "", &s.Cluster.Locking, parseChoice("local", "raft", "db"), "`LOG` of the shared state: local, raft or db (default: raft with --locators, db with --database)"),
		option("cluster-name", "default", &s.Cluster.Name, parseName(maxClusterName), "the `NAME` that all members must share"),
		option("bind", "", &s.Cluster.Bind, parseEndpoint, "gossip on `HOST:PORT` (default: 127.0.0.1:10334 for a locator)"),
		option("peer-bind", "", &s.Cluster.PeerBind, parseEndpoint, "serve raft and forwarding on `HOST:PORT` (default: the gossip port plus 1000)"),
		option("advertise", "", &s.Cluster.Advertise, parseEndpoint, "the `HOST[:PORT]` at which others reach this member's gossip"),
		option("peer-advertise", "", &s.Cluster.PeerAdvertise, parseEndpoint, "the `HOST[:PORT]` at which others reach its peer port (default: that of --advertise, 1000 higher)"),
		{Name: "peer-user", Shape: List, Usage: "with no secret, admit members of the account `USER` beside our own and root",
			set: func(v string) error {
				user, err := supervise.LookupUser(v)
				if err == nil {
					s.Cluster.PeerUsers = append(s.Cluster.PeerUsers, user.UID)
				}
				return err
			}},
		{Name: "secret-file", Shape: List, hasCommas: true, isPath: true, Usage: "`FILE` with the cluster's secrets, from keygen, of which the first is sent; without it only loopback may be bound",
			set: s.addSecretFile},
		option("weight", "", &s.Cluster.Weight, parseCount(maxWeight), "the heaviest members vote, by this `NUMBER` (default: 10, or 3 for a locator)"),
		{Name: "lease", Default: "10s", Usage: "`DURATION` after which a silent member's locks are freed",
			set: func(v string) error {
				if err := parseDuration(&s.Cluster.Lease, v); err != nil || s.Cluster.Lease >= minLease {
					return err
				}
				return fmt.Errorf("%q is shorter than %s", v, minLease)
			}},
	}
}

func (s *Settings) addSecretFile(path string) (err error) {
	c := &s.Cluster
	c.secretFiles = append(c.secretFiles, path)
	if c.Secret, err = peer.LoadSecret(c.secretFiles...); err != nil {
		return err
	}
	if c.Secret.Ambiguous {
		s.warn("--secret-file: a file has a line from keygen beside other text, so all of it counts as one secret; give each secret its own file")
	}
	s.said["secret-file"] = strings.Join(c.Secret.Fingerprints(), " ")
	return nil
}

func (s *Settings) admissionOptions() []Option {
	return []Option{
		{Name: "database", Usage: "share the state through the PostgreSQL database at `URL`, with no locators",
			set: func(v string) error {
				s.Cluster.Database = v
				return (&locks.Database{URL: v}).Validate()
			}},
		option("on-quorum-loss", "stop", &s.Cluster.OnQuorumLoss, parseChoice("stop", "suspend", "serve"), "`ACTION` without a quorum: stop; or, if the app holds nothing, suspend or serve"),
		option("service", "", &s.Cluster.Service, parseName(maxName), "the app's `NAME`: servers of different apps do not stand in for each other (default: matches any)"),
		option("app-version", "", &s.Cluster.AppVersion, parseText, "the `VERSION` that all servers of the service must share"),
		listOption("app-files", &s.Cluster.appFiles, "take the version from a digest of the files that match `GLOB`"),
		listOption("accept-version", &s.Cluster.Accepts, "also run beside servers of `VERSION`, for a rolling upgrade"),
	}
}

func (s *Settings) chooseLog() error {
	c := &s.Cluster
	asked, raft := c.Locking, s.Locator || len(c.Locators) > 0
	switch {
	case asked == "db" && c.Database != "":
		c.Locators = nil
	case asked == "raft" && raft:
		c.Database = ""
	case raft && c.Database != "":
		return errors.New("--locators and --database are two ways to form a cluster: give one, or choose with --locking")
	case asked == "db":
		return errors.New("--locking db needs --database")
	case asked == "raft" && !s.awaitsDirectory:
		return errors.New("--locking raft needs --locators")
	case asked == "local" && (raft || c.Database != ""):
		return errors.New("--locking local is for a single server: it excludes --locators, --database and the locator command")
	case raft:
		c.Locking = "raft"
	case c.Database != "":
		c.Locking = "db"
	default:
		c.Locking = "local"
	}
	return nil
}

func (s *Settings) completeCluster() error {
	c := &s.Cluster
	if err := s.chooseLog(); err != nil || !s.Clustered() {
		return err
	}
	if !s.Given("weight") {
		if c.Weight = serverWeight; s.Locator {
			c.Weight = locatorWeight
		}
	}
	if err := c.completeAddresses(s.Locator); err != nil {
		return err
	}
	return c.completeVersion(s.AppDir)
}
