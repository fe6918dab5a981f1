package gate

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"
)

func (r *rig) cancelTheRequest() {
	r.awaitTickets(1, 0)
	r.requests.Abandon(r.requests.Items()[0].Number)
}

// stuckApp is the address of an app whose accept queue is full.
func stuckApp(t *testing.T) string {
	app := listen()
	t.Cleanup(func() { _ = app.Close() })
	equal(t, "Control", must(app.(*net.TCPListener).SyscallConn()).Control(func(fd uintptr) {
		equal(t, "listen", syscall.Listen(int(fd), 0), nil)
	}), nil)
	queued := must(net.Dial("tcp", app.Addr().String()))
	t.Cleanup(func() { _ = queued.Close() })
	return app.Addr().String()
}

func TestADialIsTimedAndCancelled(t *testing.T) {
	t.Parallel()
	timed := startGate(t, Config{Spec: Spec{Upstream: stuckApp(t)}, Timeout: time.Millisecond})
	equal(t, "the reply", text(timed.dial().get("/").reply()), errTimedOut.Error()+"\n")

	r := startGate(t, Config{Spec: Spec{Upstream: stuckApp(t)}})
	client := r.dial().get("/")
	r.cancelTheRequest()
	equal(t, "the reply", text(client.reply()), errCancelled.Error()+"\n")
}

func TestCancellingCutsAReplyThatNobodyReads(t *testing.T) {
	t.Parallel()
	r := startHTTP(t, Config{}, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 32<<20)) })
	r.dial().get("/").reply()
	r.cancelTheRequest()
	eventually(t, "the request's end", func() bool { return len(r.requests.Items()) == 0 })
}

func TestAReplyThatIsCutDoesNotLookWholeInHTTP10(t *testing.T) {
	t.Parallel()
	r := startHTTP(t, Config{}, func(w http.ResponseWriter, request *http.Request) {
		switch flush(w, "hello"); request.URL.Path {
		case "/broken":
			panic(http.ErrAbortHandler)
		case "/cancelled":
			<-request.Context().Done()
		}
	})
	for path, want := range map[string]error{"/whole": nil, "/broken": syscall.ECONNRESET, "/cancelled": syscall.ECONNRESET} {
		client := r.dial().send("GET " + path + " HTTP/1.0\r\n\r\n")
		if path == "/cancelled" {
			client.reply()
			r.cancelTheRequest()
		}
		if _, err := io.ReadAll(client.input); !errors.Is(err, want) {
			t.Errorf("%s ended with %v, want %v", path, err, want)
		}
		r.awaitTickets(0, 0)
	}
}

func TestABodyThatTheAppRefusedUnreadReachesNoOtherRequest(t *testing.T) {
	t.Parallel()
	methods := make(chan string, 2)
	r := startRaw(t, Config{}, func(conn *net.TCPConn) {
		for input := bufio.NewReader(conn); ; {
			request, err := http.ReadRequest(input)
			if err != nil {
				return
			}
			methods <- request.Method
			_, _ = io.WriteString(conn, "HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n")
		}
	})
	r.dial().send("POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 6\r\n\r\nsecret").reply()
	r.awaitTickets(0, 0)
	r.dial().get("/").reply()
	equal(t, "the methods", <-methods+" "+<-methods, "POST GET")
}
