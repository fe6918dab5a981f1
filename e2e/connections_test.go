package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

var fewDescriptors = []string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}

// connectAndSay opens a connection that lasts as long as the test.
func connectAndSay(t *testing.T, network, address, words string) net.Conn {
	t.Helper()
	conn := ok(net.Dial(network, address))(t)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	ok(io.WriteString(conn, words))(t)
	return conn
}

func TestIdleClientsLeaveDescriptorsForEverythingElse(t *testing.T) {
	long(t)
	gate, tcpGate, upstream, health, page := freeAddr(t), freeAddr(t), freeAddr(t), freeAddr(t), freeAddr(t)
	s := start(t, spec{wrapper: fewDescriptors, app: serve("-listen", upstream), flags: []string{
		"--gate", gate + "=" + upstream, "--gate", "tcp://" + tcpGate + "=" + upstream, "--http", health, "--ui", page,
		"--standby-file", filepath.Join(tempDir(t), "standby"), "--lease", "3s", "--session-timeout", "0",
	}})
	sent := s.holdRequests("http://"+gate+"/hold/slow", 3)
	_, inSession := keepAlive(t, tcpGate)
	inSession()
	const openSession = `{"jsonrpc":"2.0","id":1,"method":"session/open","params":{}}` + "\n"
	stream := connectAndSay(t, "unix", s.socket, streamUpgrade+openSession)

	for range 400 {
		for _, address := range []string{gate, tcpGate, health, page} {
			connectAndSay(t, "tcp", address, "")
		}
		connectAndSay(t, "unix", s.socket, "")
	}
	for _, url := range []string{gate, tcpGate, health + "/readyz", page} {
		equal(t, "a new client of "+url, get(t, "http://"+url).code, http.StatusOK)
	}
	throughout(t, time.Second, "the server to run", func() bool { return s.status().State == "running" })

	equal(t, "the TCP session", fmt.Sprint(inSession()), "200 false")
	ok(io.WriteString(stream, strings.Replace(openSession, "1", "2", 1)))(t)
	for lines := bufio.NewReader(stream); !strings.Contains(ok(lines.ReadString('\n'))(t), `"id":2,"result"`); {
	}
	s.release("slow")
	equal(t, "requests completed", sent.completed(), 3)
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
	equal(t, "ran out of descriptors", strings.Contains(s.stderr(), "too many open files"), false)
}

const streamUpgrade = "GET /v1/stream HTTP/1.1\r\nHost: api\r\nUpgrade: fwdsupervisor\r\n\r\n"

func TestStatusIsAnsweredWhenListenersFillTheAPI(t *testing.T) {
	long(t)
	s := start(t, spec{wrapper: fewDescriptors})
	answers := map[int]int{}
	for range 400 {
		conn := connectAndSay(t, "unix", s.socket, "GET /v1/events HTTP/1.1\r\nHost: api\r\n\r\n")
		answers[ok(http.ReadResponse(bufio.NewReader(conn), nil))(t).StatusCode]++
	}
	if len(answers) != 2 || answers[http.StatusOK] < 50 || answers[http.StatusServiceUnavailable] == 0 {
		t.Errorf("the listeners were answered %v", answers)
	}
	equal(t, "state", s.status().State, "running")
	s.call("tx/commit", object{"tx": s.begin()})
	s.cli("stop").wantExit(0)
}

func TestMoreRequestsThanDescriptorsAreServedInTurn(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{wrapper: fewDescriptors})
	clients := make([]net.Conn, 300)
	for i := range clients {
		clients[i] = connectAndSay(t, "tcp", strings.TrimPrefix(url, "http://"), "GET /hold/slow HTTP/1.1\r\nHost: app\r\n\r\n")
	}
	s.waitStatus("many requests", func(got status) bool { return got.Active.Requests > 50 })
	s.waitLog("not enough file descriptors")
	s.release("slow")
	for _, conn := range clients {
		equal(t, "status", ok(http.ReadResponse(bufio.NewReader(conn), nil))(t).StatusCode, http.StatusOK)
		must(t, conn.Close())
	}
}
