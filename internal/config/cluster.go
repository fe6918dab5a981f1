package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/peer"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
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
	Database string
	Locators []string // host:port
	// Advertise is nil unless it was given.
	Bind, PeerBind, Advertise *net.TCPAddr
	Secret                    *peer.Secret

	Weight              int
	Lease               time.Duration
	SuspendOnQuorumLoss bool

	// Group is the standby group, if any.
	Group string

	AppVersion string
	Accepts    []string

	appFiles []string
}

// Clustered tells whether the shared state is on a log that others follow.
func (s *Settings) Clustered() bool { return s.Cluster.Locking != "local" }

func clusterOptions() []Option {
	return []Option{
		{Name: "locators", Shape: List, Usage: "join the cluster that `HOST[PORT],…` found (or HOST:PORT)",
			set: func(s *Settings, v string) error { return s.Cluster.addLocator(v) }},
		{Name: "locking", Usage: "`LOG` of the shared state: local, raft or db (default: raft with --locators, db with --database)",
			set: func(s *Settings, v string) error { return parseChoice(&s.Cluster.Locking, v, "local", "raft", "db") }},
		{Name: "cluster-name", Default: "default", Usage: "the `NAME` that all members must share",
			set: func(s *Settings, v string) error { return parseName(&s.Cluster.Name, v, maxClusterName) }},
		{Name: "bind", Usage: "gossip on `HOST:PORT` (default: 127.0.0.1:10334 for a locator)",
			set: func(s *Settings, v string) error { return parseEndpoint(&s.Cluster.Bind, v) }},
		{Name: "peer-bind", Usage: "serve raft and forwarding on `HOST:PORT` (default: the gossip port plus 1000)",
			set: func(s *Settings, v string) error { return parseEndpoint(&s.Cluster.PeerBind, v) }},
		{Name: "advertise", Usage: "the `HOST[:PORT]` at which others reach this member's gossip",
			set: func(s *Settings, v string) error { return parseEndpoint(&s.Cluster.Advertise, v) }},
		{Name: "secret-file", Usage: "`FILE` with the cluster's secret, from keygen; without it only loopback may be bound",
			set: func(s *Settings, v string) (err error) { s.Cluster.Secret, err = peer.LoadSecret(v); return err }},
		{Name: "weight", Usage: "the heaviest members vote, by this `NUMBER` (default: 10, or 3 for a locator)",
			set: func(s *Settings, v string) error { return parseCount(&s.Cluster.Weight, v, maxWeight) }},
		{Name: "lease", Default: "10s", Usage: "`DURATION` after which a silent member's locks are freed",
			set: func(s *Settings, v string) error {
				if err := parseDuration(&s.Cluster.Lease, v); err != nil || s.Cluster.Lease >= minLease {
					return err
				}
				return fmt.Errorf("%q is shorter than %s", v, minLease)
			}},
	}
}

func admissionOptions() []Option {
	return []Option{
		{Name: "database", Usage: "share the state through the PostgreSQL database at `URL`, with no locators",
			set: func(s *Settings, v string) error {
				s.Cluster.Database = v
				return (&locks.Database{URL: v}).Validate()
			}},
		{Name: "on-quorum-loss", Default: "stop", Usage: "`ACTION` without a quorum: stop, or suspend an app that holds nothing",
			set: func(s *Settings, v string) error {
				var action string
				err := parseChoice(&action, v, "stop", "suspend")
				s.Cluster.SuspendOnQuorumLoss = action == "suspend"
				return err
			}},
		{Name: "app-version", Usage: "the `VERSION` that all servers must share",
			set: func(s *Settings, v string) error { s.Cluster.AppVersion = v; return nil }},
		{Name: "app-files", Shape: List, Usage: "take the version from a digest of the files that match `GLOB`",
			set: func(s *Settings, v string) error { s.Cluster.appFiles = append(s.Cluster.appFiles, v); return nil }},
		{Name: "accept-version", Shape: List, Usage: "also run beside servers of `VERSION`, for a rolling upgrade",
			set: func(s *Settings, v string) error { s.Cluster.Accepts = append(s.Cluster.Accepts, v); return nil }},
	}
}

// withPort takes HOST, HOST:PORT, HOST[PORT] or :PORT, and gives HOST:PORT.
func withPort(text string, port int) (string, error) {
	address := text
	if open := strings.LastIndex(text, "["); open > 0 && strings.HasSuffix(text, "]") {
		address = net.JoinHostPort(strings.Trim(text[:open], "[] "), text[open+1:len(text)-1])
	} else if _, _, err := net.SplitHostPort(text); err != nil {
		address = net.JoinHostPort(strings.Trim(text, "[]"), strconv.Itoa(port))
	}
	host, number, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(number, 10, 16)
	}
	if err != nil || strings.ContainsAny(host, " []/") || strings.Contains(host, ":") && net.ParseIP(host) == nil {
		return "", fmt.Errorf("%q is not an address: write HOST:PORT or HOST[PORT]", text)
	}
	return strings.ToLower(address), nil
}

func (c *Cluster) addLocator(text string) error {
	address, err := withPort(text, defaultGossipPort)
	switch {
	case err != nil:
		return err
	case strings.HasPrefix(address, ":") || strings.HasSuffix(address, ":0"):
		return fmt.Errorf("%q needs a host and a port", text)
	case len(c.Locators) == maxLocators:
		return fmt.Errorf("there can be %d locators at most", maxLocators)
	case !slices.Contains(c.Locators, address):
		c.Locators = append(c.Locators, address)
	}
	return nil
}

// parseEndpoint leaves the port at -1 if text has none.
func parseEndpoint(into **net.TCPAddr, text string) error {
	address, err := withPort(text, 0)
	if err == nil {
		*into, err = net.ResolveTCPAddr("tcp", address)
	}
	if err != nil {
		return err
	}
	if (*into).IP == nil {
		(*into).IP = net.IPv4zero
	}
	if (*into).Port == 0 && !strings.HasSuffix(text, ":0") {
		(*into).Port = -1
	}
	return nil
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
	return c.completeVersion()
}

func (c *Cluster) completeAddresses(locator bool) error {
	loopback := net.IPv4(127, 0, 0, 1)
	switch {
	case c.Bind != nil:
	case locator:
		c.Bind = &net.TCPAddr{IP: loopback, Port: defaultGossipPort}
	case !slices.ContainsFunc(c.Locators, isRemote) && (c.Database == "" || c.Secret == nil):
		c.Bind = &net.TCPAddr{IP: loopback} // any port, so that servers can share a host
	default:
		c.Bind = &net.TCPAddr{IP: net.IPv4zero, Port: defaultGossipPort}
	}
	if c.Bind.Port < 0 {
		c.Bind.Port = defaultGossipPort
	}
	if c.PeerBind == nil {
		c.PeerBind = &net.TCPAddr{IP: c.Bind.IP, Port: -1}
	}
	if c.PeerBind.Port < 0 {
		if c.PeerBind.Port = 0; c.Bind.Port != 0 {
			c.PeerBind.Port = c.Bind.Port + peerPortOffset
		}
	}
	if c.Advertise != nil && c.Advertise.Port <= 0 {
		c.Advertise.Port = c.Bind.Port
	}
	switch {
	case c.PeerBind.Port > 65535:
		return fmt.Errorf("--bind %s leaves no room for the peer port, %d higher: give --peer-bind", c.Bind, peerPortOffset)
	case c.Advertise != nil && (c.Advertise.IP.IsUnspecified() || c.Advertise.Port == 0 && c.Database == ""):
		return fmt.Errorf("--advertise %s is no address that others can reach", c.Advertise)
	case c.Secret == nil && (!c.Bind.IP.IsLoopback() || !c.PeerBind.IP.IsLoopback()):
		return fmt.Errorf("without --secret-file only loopback may be bound, and this member needs %s and %s: `fwdsupervisor keygen` makes a secret", c.Bind, c.PeerBind)
	}
	return nil
}

func isRemote(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host != "localhost" && !net.ParseIP(host).IsLoopback()
}

// defaultName keeps members that share a host apart by their addresses.
func (c *Cluster) defaultName(host string) string {
	switch {
	case c.Locking != "raft", c.Bind.Port == 0, c.Bind.IP.IsUnspecified() && c.Bind.Port == defaultGossipPort:
		return host
	case c.Bind.IP.IsUnspecified():
		return net.JoinHostPort(host, strconv.Itoa(c.Bind.Port))
	default:
		return c.Bind.String()
	}
}
