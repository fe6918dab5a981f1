package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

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
	c.completePeerAdvertise()
	switch {
	case c.PeerAdvertise != nil && c.PeerAdvertise.Port > 65535:
		return fmt.Errorf("--advertise %s leaves no room for the peer port, %d higher: give --peer-advertise", c.Advertise, peerPortOffset)
	case c.PeerBind.Port > 65535:
		return fmt.Errorf("--bind %s leaves no room for the peer port, %d higher: give --peer-bind", c.Bind, peerPortOffset)
	case c.Advertise != nil && (c.Advertise.IP.IsUnspecified() || c.Advertise.Port == 0 && c.Database == ""):
		return fmt.Errorf("--advertise %s is no address that others can reach", c.Advertise)
	case c.PeerAdvertise != nil && c.PeerAdvertise.IP.IsUnspecified():
		return fmt.Errorf("--peer-advertise %s is no address that others can reach", c.PeerAdvertise)
	case c.Secret == nil && (!c.Bind.IP.IsLoopback() || !c.PeerBind.IP.IsLoopback()):
		return fmt.Errorf("without --secret-file only loopback may be bound, and this member needs %s and %s: `fwdsupervisor keygen` makes a secret", c.Bind, c.PeerBind)
	}
	return nil
}

// completePeerAdvertise takes the peer port to be translated as gossip's is.
func (c *Cluster) completePeerAdvertise() {
	ownNetwork := !c.PeerBind.IP.IsUnspecified() && !c.PeerBind.IP.Equal(c.Bind.IP)
	if c.PeerAdvertise == nil && c.Advertise != nil && !ownNetwork {
		c.PeerAdvertise = &net.TCPAddr{IP: c.Advertise.IP}
	}
	if a := c.PeerAdvertise; a != nil && a.Port <= 0 {
		if a.Port = 0; c.Advertise != nil && c.Advertise.Port != c.Bind.Port {
			a.Port = c.Advertise.Port + peerPortOffset
		}
	}
}

// AdvertisedPeer is where others reach the peer port that is bound to port, or
// nil if they reach it where it is bound.
func (c *Cluster) AdvertisedPeer(port int) *net.TCPAddr {
	if c.PeerAdvertise == nil {
		return nil
	}
	return &net.TCPAddr{IP: c.PeerAdvertise.IP, Port: cmp.Or(c.PeerAdvertise.Port, port)}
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

// parseNetworks adds the networks or addresses that text has, between commas or spaces.
func parseNetworks(into *[]netip.Prefix, text string) error {
	words := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(words) == 0 {
		return errors.New("it is empty; write a network such as 10.0.0.0/8")
	}
	for _, word := range words {
		network, err := netip.ParsePrefix(word)
		if address, bare := netip.ParseAddr(word); bare == nil {
			network, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil || network.Addr().Is4In6() {
			return fmt.Errorf("%q is neither an address nor a network such as 10.0.0.0/8", word)
		}
		*into = append(*into, network)
	}
	return nil
}
