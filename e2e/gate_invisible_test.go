package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
)

const chatServlet = `
import jakarta.servlet.http.*;
import jakarta.websocket.OnMessage;
import jakarta.websocket.server.ServerEndpoint;

@ServerEndpoint("/echo")
public class Chat extends HttpServlet {
    @OnMessage
    public String echo(String message) {
        return message;
    }
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws java.io.IOException {
        response.setContentType("text/event-stream");
        request.startAsync().setTimeout(0);
        response.getOutputStream().print("data: hello\n\n");
        response.flushBuffer();
    }
}`

func TestTomcatsClientsGetAGoodbye(t *testing.T) {
	long(t)
	cat, gate := newTomcat(t), freeAddr(t)
	cat.serveOnly(t, func() (string, error) { return compileServlet("Chat", chatServlet) }, "/*")
	replaceIn(t, cat.base, "conf/context.xml", `containerSciFilter="."`, `containerSciFilter="Jasper" unloadDelay="20"`)
	replaceIn(t, cat.base, "conf/web.xml", "</servlet>", "<async-supported>true</async-supported></servlet>")
	s := start(t, spec{app: cat.command, env: cat.env, flags: []string{"--gate", gate + "=" + cat.addr, "--timeout", "2s", "--kill-after", "1m"}})
	socket, events := dialEcho(t, "http://"+gate), ok(http.Get("http://"+gate+"/events"))(t)
	defer func() { _ = events.Body.Close() }()
	s.signal(syscall.SIGTERM)

	_, _, err := socket.conn.Read(bounded(t))
	equal(t, "close code", websocket.CloseStatus(err), websocket.StatusGoingAway)
	equal(t, "events", string(ok(io.ReadAll(events.Body))(t)), "data: hello\n\n")
	s.wantExit(0)
}

func TestADrainAndARestartEndAWebSocketCleanly(t *testing.T) {
	long(t)
	s, url := startGated(t, spec{flags: []string{"--timeout", "2s", "--kill-after", "1m"}})
	for _, command := range []string{"restart", "drain"} {
		socket, closed := dialEcho(t, url), make(chan error, 1)
		go func() { _, _, err := socket.conn.Read(t.Context()); closed <- err }()
		s.cli(command).wantExit(0)
		equal(t, "close code after a "+command, websocket.CloseStatus(<-closed), websocket.StatusGoingAway)
	}
}

const whoCallsNginx = `daemon off; master_process off; pid %[1]s/pid; events {}
http { access_log off; server {
	listen %[2]s ssl proxy_protocol;
	listen %[3]s proxy_protocol;
	ssl_certificate %[4]s; ssl_certificate_key %[5]s; ssl_verify_client optional_no_ca;
	return 200 "$proxy_protocol_addr $ssl_client_s_dn $http_x_forwarded_proto";
} }`

func TestNginxLearnsWhoIsCalling(t *testing.T) {
	long(t)
	dir, secure, plain, tcpGate, httpGate := tempDir(t), freeAddr(t), freeAddr(t), freeAddr(t), freeAddr(t)
	cert, key := gateCertificate(t)
	config := writeFile(t, dir, "nginx.conf", fmt.Sprintf(whoCallsNginx, dir, secure, plain, cert, key))
	start(t, spec{app: []string{needCommand(t, "nginx"), "-e", "stderr", "-c", config}, flags: []string{
		"--gate", "tcp://" + tcpGate + "=proxy://" + secure, "--gate", httpGate + "=proxy://" + plain,
		"--trusted-proxies", "127.0.0.9, 10.0.0.0/8", "--gate-accept-proxy",
	}})
	ask := func(from, gate, first string, wrap func(net.Conn) net.Conn) string {
		conn := ok((&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial("tcp", gate))(t)
		defer func() { _ = conn.Close() }()
		ok(io.WriteString(conn, first))(t)
		conn = wrap(conn)
		ok(io.WriteString(conn, "GET / HTTP/1.0\r\nX-Forwarded-Proto: claimed\r\n\r\n"))(t)
		_, body, _ := strings.Cut(string(ok(io.ReadAll(conn))(t)), "\r\n\r\n")
		return body
	}
	bare := func(conn net.Conn) net.Conn { return conn }
	withCertificate := func(conn net.Conn) net.Conn {
		return tls.Client(conn, &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{ok(tls.LoadX509KeyPair(cert, key))(t)}})
	}
	equal(t, "a client", ask("127.0.0.7", httpGate, "", bare), "127.0.0.7  http")
	equal(t, "behind a balancer", ask("127.0.0.9", httpGate, "PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n", bare), "192.0.2.1  http")
	equal(t, "with a certificate", ask("127.0.0.7", tcpGate, "", withCertificate), "127.0.0.7 CN=gate claimed")
}

func TestGunicornOnAUnixSocketIsTimedOutAndWaitedFor(t *testing.T) {
	long(t)
	dir, gate := tempDir(t), freeAddr(t)
	writeFile(t, dir, "release.py", releaseWSGI)
	s := start(t, spec{
		app:   []string{needCommand(t, "gunicorn"), "--chdir", dir, "--bind", "unix:" + dir + "/app.sock", "release:app"},
		env:   []string{"SERVER_NAME=shop", "MODE=good"},
		flags: []string{"--gate", gate + "=unix://" + dir + "/app.sock", "--gate-timeout", "2s"},
	})
	equal(t, "a quick reply", get(t, "http://"+gate).body, "shop")
	equal(t, "a slow one", get(t, "http://"+gate+"/hold?slow").code, http.StatusGatewayTimeout)
	s.signal(syscall.SIGTERM)
	s.waitHook("gates")
	s.release("slow")
	s.wantExit(0)
}

func TestARestartBySystemdLosesNoRequestOnAnActivatedSocket(t *testing.T) {
	long(t)
	dir, gate, upstream := "/run/u", freeAddr(t), freeAddr(t)
	s := installService(t, []string{"Environment=SERVER_NAME=shop MODE=good"}, "--gate", gate+"="+upstream, "--",
		needCommand(t, "gunicorn"), "--chdir", dir, "--bind", upstream, "--threads", "8", "release:app")
	writeFile(t, s.outside(dir), "release.py", releaseWSGI)
	s.writeUnit("shop.socket", "[Socket]", "ListenStream="+gate)
	s.systemctl("start", "shop.socket").wantExit(0)
	traffic := newOrders(t, s.stage)
	traffic.sendTo(gate, 4)
	for range 2 {
		traffic.waitServedBy("shop")
		s.systemctl("restart", "shop").wantExit(0)
	}
	traffic.waitServedBy("shop")
	traffic.wantEachRunOnce()
}
