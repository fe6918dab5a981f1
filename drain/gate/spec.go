package gate

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path"
	"strconv"
	"strings"
)

// A Spec says where a gate listens and where the app does.
type Spec struct {
	// Scheme is "http", "https", "tcp", or empty for HTTP with TLS if there is
	// a certificate.
	Scheme string
	// Listen is host:port. An empty host means every address.
	Listen string
	// Upstream is the app's host:port, or the path of its Unix socket.
	Upstream string
	// H2C makes the gate speak HTTP/2 without TLS to the app.
	H2C bool
	// Via is "proxy" for the PROXY protocol, "https", "unix", or empty for plain TCP.
	Via string
}

const (
	viaProxy, viaTLS, viaUnix = "proxy", "https", "unix"

	maxSocketPath = 107
)

// Parse reads [SCHEME://][HOST:]PORT=[SCHEME://][HOST:]PORT, or the same with =unix://PATH.
func Parse(text string) (Spec, error) {
	s, err := parse(text)
	if err != nil {
		return Spec{}, fmt.Errorf("cannot use gate %q: %w", text, err)
	}
	return s, nil
}

func parse(text string) (s Spec, err error) {
	front, back, ok := strings.Cut(text, "=")
	if !ok {
		return s, errors.New("write LISTEN=UPSTREAM, such as :8080=127.0.0.1:8081")
	}
	s.Scheme, front = cutScheme(front)
	switch s.Scheme {
	case "", "http", "https", "tcp":
	default:
		return s, fmt.Errorf("unknown scheme %q: use http, https or tcp", s.Scheme)
	}
	spoken, back := cutScheme(back)
	switch tcp := s.Scheme == "tcp"; {
	case spoken == "" || tcp && spoken == "tcp" || !tcp && spoken == "http":
	case spoken == viaProxy || spoken == viaUnix || !tcp && spoken == viaTLS:
		s.Via = spoken
	case tcp:
		return s, fmt.Errorf("a tcp gate cannot speak %s to the app: use tcp, proxy or unix", spoken)
	case spoken == "h2c":
		s.H2C = true
	default:
		return s, fmt.Errorf("an HTTP gate speaks http, https, h2c, proxy or unix to the app, not %s", spoken)
	}
	if s.Listen, err = parseAddress(front, ""); err != nil {
		return s, fmt.Errorf("the listen address %w", err)
	}
	if s.Via == viaUnix {
		if s.Upstream = path.Clean(back); !path.IsAbs(back) || len(s.Upstream) > maxSocketPath || s.Upstream != strings.TrimSpace(s.Upstream) || s.Upstream == "/" {
			return s, fmt.Errorf("the app's socket needs an absolute path of at most %d bytes, such as unix:///run/app.sock", maxSocketPath)
		}
		return s, nil
	}
	if s.Upstream, err = parseAddress(back, "127.0.0.1"); err != nil {
		return s, fmt.Errorf("the upstream address %w", err)
	}
	if s.loops() {
		return s, errors.New("it points at itself: move the app to another port")
	}
	return s, nil
}

func cutScheme(text string) (scheme, rest string) {
	text = strings.TrimSpace(text)
	if scheme, rest, ok := strings.Cut(text, "://"); ok {
		return strings.ToLower(scheme), strings.TrimSuffix(rest, "/")
	}
	return "", text
}

func parseAddress(text, defaultHost string) (string, error) {
	if text == "" {
		return "", errors.New("is missing")
	}
	full := text
	if !strings.Contains(text, ":") {
		full = ":" + text
	}
	host, port, err := net.SplitHostPort(full)
	if err != nil || strings.ContainsAny(host+port, "/@=?#, \t") {
		return "", fmt.Errorf("%q is not PORT, HOST:PORT or [IPV6]:PORT", text)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", fmt.Errorf("%q needs a port from 1 to 65535", text)
	}
	return net.JoinHostPort(cmp.Or(strings.ToLower(host), defaultHost), strconv.FormatUint(number, 10)), nil
}

// loops reports whether the gate would accept its own connections to the app.
func (s Spec) loops() bool {
	front, frontPort, _ := net.SplitHostPort(s.Listen)
	back, backPort, _ := net.SplitHostPort(s.Upstream)
	if frontPort != backPort {
		return false
	}
	if isWildcard(front) {
		return isLocal(back)
	}
	anyLoopback := front == "localhost" || back == "localhost" || isWildcard(back)
	return front == back || anyLoopback && isDefaultLoopback(front) && isDefaultLoopback(back)
}

func isWildcard(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "" || ip.IsUnspecified()
}

func isDefaultLoopback(host string) bool {
	return host == "localhost" || host == "127.0.0.1" || host == "::1" || isWildcard(host)
}

func isLocal(host string) bool {
	ip := net.ParseIP(host)
	if isDefaultLoopback(host) || ip.IsLoopback() {
		return true
	}
	own, _ := net.InterfaceAddrs()
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.IP.Equal(ip) {
			return true
		}
	}
	return false
}

// Matches reports whether name stands for this gate: its listen address,
// ":port" or "port", with or without its scheme.
func (s Spec) Matches(name string) bool {
	scheme, name := cutScheme(name)
	eitherHTTP := s.Scheme == "" && (scheme == "http" || scheme == "https")
	if scheme != "" && scheme != s.Scheme && !eitherHTTP {
		return false
	}
	address, err := parseAddress(name, "")
	if err != nil {
		return false
	}
	host, port, _ := net.SplitHostPort(address)
	ownHost, ownPort, _ := net.SplitHostPort(s.Listen)
	return port == ownPort && (host == "" || host == ownHost || isWildcard(host) && isWildcard(ownHost))
}

// place is the gate's name in logs and reports.
func (s Spec) place() string {
	if host, port, err := net.SplitHostPort(s.Listen); err == nil && isWildcard(host) {
		return ":" + port
	}
	return s.Listen
}
