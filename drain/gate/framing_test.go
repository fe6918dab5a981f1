package gate

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	postHead = "POST /a HTTP/1.1\r\nHost: shop\r\n"
	smuggled = "GET /smuggled HTTP/1.1\r\nHost: shop\r\n\r\n"
)

// framings have the statuses that their client gets, in order.
var framings = map[string]string{
	postHead + "Content-Length: 2\r\n\r\nhi\r\n" + smuggled:                                       "200 200",
	postHead + "content-length: 2\r\nContent-Length: 2\r\n\r\nhi":                                 "200",
	postHead + "Connection: Content-Length, Host\r\nContent-Length: 38\r\n\r\n" + smuggled:        "200",
	postHead + "Transfer-Encoding: CHUNKED\r\n\r\n2;x=y\r\nhi\r\n0\r\nSum: 7\r\n\r\n" + smuggled:  "200 200",
	"GET /a HTTP/1.1\nHost: shop\n\n":                                                             "200",
	"GET /a HTTP/1.0\r\n\r\n" + smuggled:                                                          "200",
	postHead + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + smuggled:      "400",
	postHead + "Content-Length: 0\r\nContent-Length: 38\r\n\r\n" + smuggled:                       "400",
	postHead + "Content-Length: +38\r\n\r\n" + smuggled:                                           "400",
	postHead + "Content-Length : 38\r\n\r\n" + smuggled:                                           "400",
	postHead + "X: y\r\n Content-Length: 38\r\n\r\n" + smuggled:                                   "400",
	postHead + "X: y\rContent-Length: 38\r\n\r\n" + smuggled:                                      "400",
	postHead + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n" + smuggled:                     "400",
	postHead + "Transfer-Encoding: chunked\r\nTransfer-Encoding: x\r\n\r\n0\r\n\r\n" + smuggled:   "400",
	postHead + "Transfer-Encoding: chunked\r\n\r\n2\nhi\r\n0\r\n\r\n" + smuggled:                  "400",
	postHead + "Transfer-Encoding: chunked\r\n\r\n1\r\nhi\r\n0\r\n\r\n" + smuggled:                "400",
	"POST /a HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n" + smuggled: "400",
	"GET /a HTTP/1.1\r\n\r\n" + smuggled:                                                          "400",
	"GET /a HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n" + smuggled:                                    "400",
	"GET /a HTTP/1.1\r\nHost: a b\r\n\r\n" + smuggled:                                             "400",
	"GET /a HTTP/3.0\r\nHost: shop\r\n\r\n" + smuggled:                                            "505",
	"CONNECT shop:22 HTTP/1.1\r\nHost: shop\r\n\r\n" + smuggled:                                   "501",
}

// A witness notes the requests that arrive whole.
type witness struct {
	mu   sync.Mutex
	seen []string
}

func (w *witness) note(r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.seen = append(w.seen, fmt.Sprintf("%s %s %q", r.Method, r.RequestURI, body))
	}
	return err == nil
}

func (w *witness) take() (seen []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen, w.seen = w.seen, nil
	return seen
}

var (
	plainHead    = regexp.MustCompile(`\A[^ \r\n]+ [^ \r\n]+ HTTP/1\.1\r\n([^ \t:\r\n]+: [^\r\n]*\r\n)+\r\n`)
	framingField = regexp.MustCompile(`(?im)^(content-length|transfer-encoding):`)
	statusLine   = regexp.MustCompile(`HTTP/1\.1 (\d+)`)
)

func converse(address, input string) []byte {
	conn := must(net.Dial("tcp", address)).(*net.TCPConn)
	defer conn.Close()
	_, _ = io.WriteString(conn, input)
	_ = conn.CloseWrite()
	return first(io.ReadAll(conn))
}

// FuzzFraming gives the same bytes to the gate and to net/http's server. Either may refuse
// more, but they must agree on what both accept, and the app must get only plain heads.
func FuzzFraming(f *testing.F) {
	for input := range framings {
		f.Add(input)
	}
	var behindGate, direct witness
	g := startRaw(f, Config{}, func(conn *net.TCPConn) {
		var raw bytes.Buffer
		for input := bufio.NewReader(io.TeeReader(conn, &raw)); first(input.Peek(1)) != nil && input.Buffered() > 0; raw.Reset() {
			r, err := http.ReadRequest(input)
			if head := plainHead.Find(raw.Bytes()); err != nil || head == nil || len(framingField.FindAll(head, 2)) > 1 {
				behindGate.note(&http.Request{Method: "AMBIGUOUS", Body: io.NopCloser(&raw)})
				return
			}
			if !behindGate.note(r) {
				return
			}
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		}
	})
	reference := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { direct.note(r) }))
	reference.Config.DisableGeneralOptionsHandler = true
	reference.Start()
	f.Cleanup(reference.Close)

	f.Fuzz(func(t *testing.T, input string) {
		if strings.HasPrefix(strings.TrimLeft(input, "\r\n"), "PRI") {
			return
		}
		var statuses []string
		for _, found := range statusLine.FindAllSubmatch(converse(g.address, input), -1) {
			statuses = append(statuses, string(found[1]))
		}
		converse(reference.Listener.Addr().String(), input)
		got, want := behindGate.take(), direct.take()
		both := min(len(got), len(want))
		if !slices.Equal(got[:both], want[:both]) || slices.ContainsFunc(got, func(r string) bool { return strings.HasPrefix(r, "AMBIGUOUS  ") }) {
			t.Fatalf("%q: the app got %q, and net/http %q", input, got, want)
		}
		if known, ok := framings[input]; ok {
			equal(t, input, strings.Join(statuses, " "), known)
			equal(t, "requests at the app", len(got), strings.Count(known, "200"))
		}
	})
}

func TestAnHTTP2RequestCannotBecomeTwo(t *testing.T) {
	t.Parallel()
	g := startHTTP(t, Config{}, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the app got %s", r.RequestURI) })
	c := g.dialH2()
	c.ask(1, "/a HTTP/1.1")
	equal(t, "the refused stream", c.next(), 1)
}

// scripted starts an app that answers each request's head with answer, and sends the head on.
func scripted(t *testing.T, config Config, answer string) (*rig, <-chan string) {
	heads := make(chan string, 8)
	return startRaw(t, config, func(conn *net.TCPConn) {
		head := ""
		for lines := bufio.NewReader(conn); !strings.HasSuffix(head, "\r\n\r\n"); {
			head += must(lines.ReadString('\n'))
		}
		select {
		case heads <- head:
		default:
		}
		_, _ = io.WriteString(conn, answer)
	}), heads
}

func TestHeadersKeepTheirOrderAndSpelling(t *testing.T) {
	t.Parallel()
	const answer = "HTTP/1.1 200 Fine\r\nz: 1\r\nETag: a\r\nz: 2\r\nPragma: no-cache\r\nContent-Length: 0\r\n"
	g, heads := scripted(t, Config{}, answer+"Keep-Alive: timeout=5\r\n\r\n")
	const request = "GET / HTTP/1.1\r\nSOAPAction: x\r\nhost: shop\r\nPragma: no-cache\r\n"
	equal(t, "reply", g.dial().send(request+"Connection: close, Secret\r\nSecret: hop\r\n\r\n").rest(), answer+"Connection: close\r\n\r\n")
	equal(t, "request", <-heads, request+"X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Host: shop\r\nX-Forwarded-Proto: http\r\n\r\n")
}

func TestRepliesAreFramedForTheirClient(t *testing.T) {
	t.Parallel()
	const (
		hints, ok      = "HTTP/1.1 103 Hints\r\nLink: x\r\n\r\n", "HTTP/1.1 200 OK\r\n"
		chunked, chunk = "Transfer-Encoding: chunked\r\n", "2\r\nhi\r\n0\r\n\r\n"
		closing        = "Connection: close\r\n\r\n"
	)
	for _, c := range []struct{ request, answer, want string }{
		{"GET / HTTP/1.0", hints + ok + chunked + "\r\n" + chunk, ok + closing + "hi"},
		{"GET / HTTP/1.1", hints + ok + chunked + "\r\n" + chunk, hints + ok + chunked + closing + chunk},
		{"GET / HTTP/1.1", "HTTP/1.0 200 OK\r\n\r\nhi", ok + chunked + closing + chunk},
		{"GET / HTTP/1.1", ok + "Content-Length: 1\r\n" + chunked + "\r\n" + chunk, ok + chunked + closing + chunk},
		{"GET / HTTP/1.1", ok + "X: a\r\n b\r\nContent-Length: 0\r\n\r\n", ok + "Content-Length: 0\r\nX: a b\r\n" + closing},
		{"GET / HTTP/1.1", "HTTP/1.1 304 \r\nContent-Length: 9\r\n\r\n", "HTTP/1.1 304 \r\nContent-Length: 9\r\n" + closing},
		{"HEAD / HTTP/1.1", ok + chunked + "\r\n", ok + chunked + closing},
	} {
		g, _ := scripted(t, Config{}, c.answer)
		equal(t, c.answer, g.dial().send(c.request+"\r\nHost: shop\r\n"+closing).rest(), c.want)
	}
	for _, answer := range []string{"HTTP/1.1 101 Switching\r\n\r\n", "HTTP/1.1 200 a\rb\r\n\r\n", strings.Repeat(hints, maxInformational)} {
		g, _ := scripted(t, Config{}, answer)
		equal(t, answer, g.dial().send("GET / HTTP/1.0\r\n\r\n").reply().StatusCode, http.StatusBadGateway)
	}
}

func TestAnAnswerToAnUnreadUploadAlwaysArrives(t *testing.T) {
	t.Parallel()
	g, _ := scripted(t, Config{}, "HTTP/1.1 401 Unauthorized\r\nContent-Length: 2\r\nConnection: close\r\n\r\nno")
	body := strings.Repeat("x", 1<<20)
	for range 30 {
		c := g.dial().post(body)
		equal(t, "reply", text(c.reply()), "no")
		_ = c.Close()
	}
}

func TestWhatAnAppSendsUnaskedReachesNoClient(t *testing.T) {
	t.Parallel()
	const answer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"
	g := startRaw(t, Config{}, func(conn *net.TCPConn) {
		must(http.ReadRequest(bufio.NewReader(conn)))
		_, _ = io.WriteString(conn, answer+"hi"+answer+"no")
		_, _ = io.Copy(io.Discard, conn)
	})
	c := g.dial()
	equal(t, "replies", text(c.get("/").reply())+text(c.get("/").reply()), "hihi")
}
