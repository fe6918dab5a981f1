package gate

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/pires/go-proxyproto"
)

// clientHeader tells the Java agent who is calling: "IP PORT SCHEME MAC".
const clientHeader = "Fwdsupervisor-Client"

// An origin is who made a request, and where it arrived.
type origin struct {
	client, server netip.AddrPort
	secure         bool
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap().WithZone(""), tcp.AddrPort().Port())
}

func (o origin) scheme() string {
	if o.secure {
		return "https"
	}
	return "http"
}

// String is how an origin travels to a peer.
func (o origin) String() string { return fmt.Sprint(o.client, " ", o.server, " ", o.scheme()) }

func parseOrigin(text string) (o origin) {
	if words := strings.Fields(text); len(words) >= 3 {
		o.client, _ = netip.ParseAddrPort(words[0])
		o.server, _ = netip.ParseAddrPort(words[1])
		o.secure = words[2] == "https"
	}
	return o
}

func (g *Gate) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(g.config.TrustedProxies, func(p netip.Prefix) bool { return p.Contains(address) })
}

// originOf believes the forwarding headers only as far as trusted proxies wrote them.
func (c *clientConn) originOf(r *http.Request) origin {
	o := c.origin
	switch {
	case c.fromPeer && c.announced.client.IsValid():
		return c.announced
	case c.fromPeer: // one of the first release, which announces nothing
	case !c.gate.trusts(o.client.Addr()):
		return o
	}
	if proto := r.Header.Get("X-Forwarded-Proto"); proto != "" {
		first, _, _ := strings.Cut(proto, ",")
		o.secure = strings.EqualFold(strings.TrimSpace(first), "https")
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")) {
		client, err := parseHop(strings.TrimSpace(hop))
		if err != nil {
			break
		}
		if o.client = client; !c.gate.trusts(client.Addr()) {
			break
		}
	}
	return o
}

// parseHop reads an address of X-Forwarded-For, to which some balancers add the port.
func parseHop(hop string) (netip.AddrPort, error) {
	client, err := netip.ParseAddrPort(hop)
	if err != nil {
		var address netip.Addr
		address, err = netip.ParseAddr(hop)
		client = netip.AddrPortFrom(address, 0)
	}
	return netip.AddrPortFrom(client.Addr().Unmap().WithZone(""), client.Port()), err
}

// withOrigin makes f say who is calling. A peer has done that for what it hands over.
func (x *exchange) withOrigin(f fields) fields {
	g, c := x.front.gate, x.conn
	if f = f.without(clientHeader); g.config.ClientKey != nil && x.via == nil {
		f = f.with(clientHeader, c.signature(x.origin))
	}
	if c.fromPeer {
		return f
	}
	if len(g.config.TrustedProxies) > 0 && !g.trusts(c.origin.client.Addr()) {
		f = slices.DeleteFunc(f, isForwarding)
	}
	hops := c.clientIP
	if f.has("X-Forwarded-For") {
		hops = strings.Join(x.request.Header["X-Forwarded-For"], ", ") + ", " + hops
		f = f.without("X-Forwarded-For")
	}
	f = f.with("X-Forwarded-For", hops)
	if !f.has("X-Forwarded-Host") && x.request.Host != "" {
		f = f.with("X-Forwarded-Host", x.request.Host)
	}
	if !f.has("X-Forwarded-Proto") {
		f = f.with("X-Forwarded-Proto", c.origin.scheme())
	}
	return f
}

// isForwarding takes an underscore for a dash, as CGI and its heirs do.
func isForwarding(line field) bool {
	name := strings.ReplaceAll(strings.ToLower(line.key), "_", "-")
	return name == "forwarded" || name == "x-real-ip" || strings.HasPrefix(name, "x-forwarded-")
}

type signedOrigin struct {
	origin
	text string
}

func (c *clientConn) signature(o origin) string {
	if last := c.signed.Load(); last != nil && last.origin == o {
		return last.text
	}
	text := fmt.Sprint(o.client.Addr(), " ", o.client.Port(), " ", o.scheme())
	mac := hmac.New(sha256.New, c.gate.config.ClientKey)
	mac.Write([]byte(text))
	text += " " + hex.EncodeToString(mac.Sum(nil))
	c.signed.Store(&signedOrigin{o, text})
	return text
}

func (c *clientConn) setOrigin(o origin) {
	c.origin, c.clientIP, c.clientAddress = o, o.client.Addr().String(), o.client.String()
}

// readProxyHeader learns the client's address from a trusted proxy, which must give it.
// The caller has set a deadline.
func (c *clientConn) readProxyHeader() bool {
	g := c.gate
	if !g.config.AcceptProxy || c.fromPeer || !g.trusts(c.origin.client.Addr()) {
		return true
	}
	input := bufio.NewReader(c.Conn)
	if _, err := input.Peek(1); err != nil {
		return false // a check of the port
	}
	header, err := proxyproto.Read(input)
	if err != nil {
		g.warn("a trusted proxy did not begin with the PROXY protocol", "from", c.clientIP, "error", err)
		return false
	}
	if client, server, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		c.setOrigin(origin{client: addressOf(client), server: addressOf(server)})
	}
	c.unread(input)
	return true
}

// writeProxyHeader uses version 1, which every server that has the protocol reads.
func writeProxyHeader(conn net.Conn, o origin) error {
	client, server := o.client, o.server
	if !client.IsValid() {
		return errors.New("the client's address is unknown")
	}
	if !server.IsValid() || client.Addr().Is4() != server.Addr().Is4() { // the header has one family
		unknown := netip.IPv6Unspecified()
		if client.Addr().Is4() {
			unknown = netip.IPv4Unspecified()
		}
		server = netip.AddrPortFrom(unknown, server.Port())
	}
	_, err := proxyproto.HeaderProxyFromAddrs(1, net.TCPAddrFromAddrPort(client), net.TCPAddrFromAddrPort(server)).WriteTo(conn)
	return err
}
