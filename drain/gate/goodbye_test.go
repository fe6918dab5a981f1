package gate

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/coder/websocket"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

const goingAway = "\x88\x02\x03\xe9"

func TestAGoodbyeWaitsForTheEndOfAMessage(t *testing.T) {
	long := "\x82\x7e\x01\x00" + strings.Repeat("x", 256)
	huge := "\x82\x7f\x00\x00\x00\x00\x00\x01\x00\x00" + strings.Repeat("x", 1<<16)
	for _, c := range []struct {
		events              bool
		before, after, want string
	}{
		{true, "data: a\n\n", "data: b\n\n", ""},
		{true, "data: a\r\n\r\n: ping\r\n", "data: b\n\n", ""},
		{true, "data: a\r\n", "data: b\r\rdata: c\r\r", "data: b\r\r"},
		{true, "da", "ta: a\n\ndata: b\n\n", "ta: a\n\n"},
		{false, long + huge, long, goingAway},
		{false, long[:3], long[3:] + long, long[3:] + goingAway},
		{false, "\x01\x01a\x89\x00", "\x80\x01b" + long, "\x80\x01b" + goingAway},
		{false, "\x81\x81mask", "a" + long, "a" + goingAway},
		{false, "\x88\x02\x03\xe8", "", ""},
	} {
		for _, pace := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.DataErrReader} {
			g := &goodbye{source: pace(strings.NewReader(c.before)), messages: new(frames), interrupt: func() {}}
			if c.events {
				g.messages = new(events)
			}
			equal(t, "before", string(must(io.ReadAll(g))), c.before)
			g.source = pace(strings.NewReader(c.after))
			g.ask()
			equal(t, "after", string(must(io.ReadAll(g))), c.want)
		}
	}
}

// part expects the end of the one session, and returns whether it is lost.
func (r *rig) part() (parting *drain.Ledger, lost <-chan bool) {
	ended := make(chan bool, 1)
	parting = &drain.Ledger{Observe: func(e drain.Ending) { ended <- e.Lost }}
	r.awaitTickets(0, 1)
	r.MoveSessions(&r.sessions, parting)
	r.awaitTickets(0, 0)
	return parting, ended
}

func TestAWebSocketGetsAGoodbye(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		app  func(*websocket.Conn) // nil leaves it to the gate
		code websocket.StatusCode
	}{
		"the app's own":    {func(c *websocket.Conn) { _ = c.Close(websocket.StatusServiceRestart, "") }, websocket.StatusServiceRestart},
		"the app has none": {func(c *websocket.Conn) { _ = c.CloseNow() }, websocket.StatusGoingAway},
		"the app stays":    {nil, websocket.StatusGoingAway},
	} {
		accepted := make(chan *websocket.Conn, 1)
		g := startHTTP(t, Config{}, func(w http.ResponseWriter, r *http.Request) { accepted <- must(websocket.Accept(w, r, nil)) })
		client, _, err := websocket.Dial(t.Context(), g.url, nil)
		equal(t, "dial", err, nil)
		app := <-accepted
		parting, lost := g.part()
		if c.app != nil {
			go c.app(app)
		} else {
			g.EndSessions(parting)
		}
		_, _, err = client.Read(t.Context())
		equal(t, name, websocket.CloseStatus(err), c.code)
		_ = client.CloseNow()
		equal(t, name+": lost", <-lost, false)
		if c.app == nil {
			_, _, err = app.Read(t.Context())
			equal(t, "what the app hears", websocket.CloseStatus(err), websocket.StatusGoingAway)
		}
	}
}

func TestASessionThatEndsInAMessageIsLost(t *testing.T) {
	t.Parallel()
	for answer, lost := range map[string]bool{
		"101 OK\r\nUpgrade: websocket\r\n\r\n\x81\x05hal":                                                true,
		"200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n3\r\na:\n\r\n":   true,
		"200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n4\r\na:\n\n\r\n": false,
	} {
		exit := make(chan struct{})
		g := startRaw(t, Config{}, func(conn *net.TCPConn) {
			must(http.ReadRequest(bufio.NewReader(conn)))
			_, _ = io.WriteString(conn, "HTTP/1.1 "+answer)
			<-exit
		})
		reply := g.dial().send("GET / HTTP/1.1\r\nHost: shop\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n").reply()
		_, ended := g.part()
		close(exit)
		equal(t, answer, <-ended, lost)
		if _, err := io.ReadAll(reply.Body); reply.StatusCode == http.StatusOK {
			equal(t, "the stream looks broken", err != nil, lost)
		}
	}
}

func TestAnEventStreamIsEndedBetweenEvents(t *testing.T) {
	eachProtocol(t, func(t *testing.T, h2c bool) {
		told := make(chan struct{})
		g := startHTTP(t, Config{Spec: Spec{H2C: h2c}}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			flush(w, "data: x\n\n")
			<-r.Context().Done()
			close(told)
		})
		reply := must(g.client(h2c).Get(g.url))
		must(io.ReadFull(reply.Body, make([]byte, len("data: x\n\n"))))
		parting, lost := g.part()
		g.EndSessions(parting)
		equal(t, "the rest", text(reply), "")
		equal(t, "lost", <-lost, false)
		<-told
	})
}
