package gate

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pires/go-proxyproto"
)

const (
	balancer, stranger = "127.0.0.9", "127.0.0.7"
	proxyLine          = "PROXY TCP4 192.0.2.1 192.0.2.80 4000 443\r\n"
)

var trusted = []netip.Prefix{netip.MustParsePrefix("127.0.0.8/30")}

func (r *rig) dialFrom(address string) rawClient {
	return r.dialWith(&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}})
}

func TestOnlyATrustedProxyIsBelieved(t *testing.T) {
	t.Parallel()
	key := []byte("key")
	app := func(w http.ResponseWriter, r *http.Request) {
		words := strings.Fields(strings.Join(r.Header[clientHeader], " "))
		mac := hmac.New(sha256.New, key)
		_, _ = io.WriteString(mac, strings.Join(words[:3], " "))
		r.Header.Del(clientHeader)
		_, _ = fmt.Fprint(w, words[0], " ", words[2], " ", words[3] == fmt.Sprintf("%x", mac.Sum(nil)), " ", r.Header)
	}
	const claims = "GET / HTTP/1.1\r\nHost: shop\r\nX-Forwarded-For: ::1, 192.0.2.1\r\nX-Forwarded-For: 127.0.0.10\r\n" +
		"X-Forwarded-Proto: https\r\nX_Real_IP: ::1\r\nFwdsupervisor-Client: ::1 1 https 0\r\n\r\n"
	config := Config{TrustedProxies: trusted, ClientKey: key}
	for _, g := range []*rig{startHTTP(t, config, app), startDrained(t, config, startMember(t, Config{ClientKey: key}, app).peer)} {
		equal(t, "a stranger", text(g.dialFrom(stranger).send(claims).reply()),
			"127.0.0.7 http true map[X-Forwarded-For:[127.0.0.7] X-Forwarded-Host:[shop] X-Forwarded-Proto:[http]]")
		equal(t, "a balancer", text(g.dialFrom(balancer).send(claims).reply()), "192.0.2.1 https true "+
			"map[X-Forwarded-For:[::1, 192.0.2.1, 127.0.0.10, 127.0.0.9] X-Forwarded-Host:[shop] X-Forwarded-Proto:[https] X_real_ip:[::1]]")
	}
	unsigned := text(startHTTP(t, Config{ClientKey: key}, app).dialFrom(stranger).send(claims).reply())
	equal(t, "with no list", strings.HasPrefix(unsigned, "127.0.0.7 http true map[X-Forwarded-For:[::1, "), true)
}

// tellsAddresses is an app that reads the PROXY protocol.
func tellsAddresses(conn *net.TCPConn) {
	input := bufio.NewReader(conn)
	header, err := proxyproto.Read(input) // fails if the test's end cuts a dial
	for err == nil && first(http.ReadRequest(input)) != nil {
		body := fmt.Sprint(header.SourceAddr, " ", header.DestinationAddr)
		_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	}
}

func TestTheProxyProtocolPassesThrough(t *testing.T) {
	t.Parallel()
	config := Config{TrustedProxies: trusted, AcceptProxy: true, Spec: Spec{Via: viaProxy}}
	peer := startRaw(t, config, tellsAddresses)
	drained := startDrained(t, Config{TrustedProxies: trusted, AcceptProxy: true}, fakePeer(t, peer.ServePeer))
	config.Spec.Scheme = "tcp"
	version2 := string(must(proxyproto.HeaderProxyFromAddrs(2, &net.TCPAddr{IP: net.IPv6loopback, Port: 1}, &net.TCPAddr{IP: net.IPv6loopback, Port: 2}).Format()))
	for name, g := range map[string]*rig{"HTTP": peer, "handed over": drained, "TCP": startRaw(t, config, tellsAddresses)} {
		behind, direct := g.dialFrom(balancer).send(proxyLine+smuggled), g.dialFrom(stranger).get("/")
		for range 2 {
			equal(t, name, text(behind.reply()), "192.0.2.1:4000 192.0.2.80:443")
			equal(t, name, text(direct.reply()), direct.LocalAddr().String()+" "+g.address)
			behind.get("/")
			direct.get("/")
		}
		equal(t, name+", version 2", text(g.dialFrom(balancer).send(version2).get("/").reply()), "[::1]:1 [::1]:2")
		equal(t, name+", a balancer with no header", len(first(io.ReadAll(g.dialFrom(balancer).get("/")))), 0)
	}
	equal(t, "a stranger's header", peer.dialFrom(stranger).send(proxyLine+"\r\n").reply().StatusCode, http.StatusBadRequest)
}

func TestALoginOfAConnectionStaysWithItsClient(t *testing.T) {
	t.Parallel()
	own := startRaw(t, Config{}, func(conn *net.TCPConn) {
		for input, user := bufio.NewReader(conn), "nobody"; ; {
			r, err := http.ReadRequest(input)
			if err != nil {
				return
			}
			if _, name, ok := strings.Cut(r.Header.Get("Authorization"), " "); ok {
				user = name
			}
			_, _ = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(user), user)
		}
	})
	for g, afterLogin := range map[*rig]string{own: "ann", startDrained(t, Config{}, fakePeer(t, own.ServePeer)): "nobody"} {
		for _, scheme := range []string{"NTLM", "negotiate"} {
			ann := g.dial().send("GET / HTTP/1.1\r\nHost: shop\r\nAuthorization: " + scheme + " ann\r\n\r\n")
			equal(t, "login", text(ann.reply()), "ann")
			equal(t, "another client", text(g.dial().get("/").reply()), "nobody")
			equal(t, "the same client", text(ann.get("/").reply()), afterLogin)
		}
	}
}

func TestUnixAndTLSUpstreams(t *testing.T) {
	t.Parallel()
	var conns atomic.Int32
	secure, local := httptest.NewUnstartedServer(http.HandlerFunc(hello)), httptest.NewUnstartedServer(http.HandlerFunc(hello))
	secure.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	secure.StartTLS()
	t.Cleanup(secure.Close)
	socket := filepath.Join(t.TempDir(), "s")
	_ = local.Listener.Close()
	local.Listener = must(net.Listen("unix", socket))
	local.Start()
	t.Cleanup(local.Close)
	for _, spec := range []string{"1=https://" + secure.Listener.Addr().String(), "1=unix://" + socket, "tcp://1=unix://" + socket} {
		c := startGate(t, Config{Spec: must(Parse(spec))}).dial()
		equal(t, spec, text(c.post("1").reply())+text(c.post("2").reply()), "hellohello")
	}
	equal(t, "TLS handshakes", conns.Load(), 1)
}

func TestEachRequestIsRecorded(t *testing.T) {
	t.Parallel()
	records := make(chan Record, 1)
	g := startHTTP(t, Config{Served: func(r *Record) { records <- *r }}, hello)
	c := g.dial().send("GET /a;id=secret?key=secret HTTP/1.1\r\nHost: shop\r\nUser-Agent: curl\r\n\r\n")
	r := <-records
	equal(t, "record", fmt.Sprintln(r.Client, r.Method, r.Path, r.UserAgent, r.Status, r.Bytes, r.Took > 0), c.LocalAddr().String()+" GET /a curl 200 5 true\n")
	equal(t, "connections", g.Connections(), 1)
	g.requests.Refuse()
	c.get("/")
	equal(t, "a refusal", (<-records).Status, http.StatusServiceUnavailable)
}
