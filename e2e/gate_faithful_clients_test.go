package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

var (
	mirrorUpload = strings.Repeat("0123456789abcdef", 1<<16)
	// wholeUpload is how a mirror says that it got it.
	wholeUpload = fmt.Sprintf("%d bytes, sum %d", len(mirrorUpload), crc32.ChecksumIEEE([]byte(mirrorUpload)))
)

// describeReply leaves out only the date, and what belongs to one connection.
func describeReply(r *http.Response, err error) string {
	if err != nil {
		return "failed: " + err.Error()
	}
	defer r.Body.Close()
	body, err := io.ReadAll(r.Body)
	var head strings.Builder
	_ = r.Header.WriteSubset(&head, map[string]bool{"Date": true, "Connection": true, "Keep-Alive": true})
	return fmt.Sprintf("status %d\n%s%.2000q\n%d bytes in all, sum %d, error %v, trailers %v\n", r.StatusCode, &head, body, len(body), crc32.ChecksumIEEE(body), err, r.Trailer)
}

// onTheWire sends the requests at once, and reads their replies meanwhile.
func onTheWire(t *testing.T, requests ...string) func(addr string) string {
	return func(addr string) (outcome string) {
		conn := ok(net.Dial("tcp", addr))(t)
		defer conn.Close()
		must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
		go func() { _, _ = io.WriteString(conn, strings.Join(requests, "")) }()
		replies := bufio.NewReader(conn)
		for _, request := range requests {
			method, _, _ := strings.Cut(request, " ")
			outcome += describeReply(http.ReadResponse(replies, &http.Request{Method: method}))
		}
		return outcome
	}
}

func rawRequest(line string, headers ...string) string {
	return strings.Join(slices.Concat([]string{line, "Host: shop.example"}, headers), "\r\n") + "\r\n\r\n"
}

// sameOnTheWire has what no client library would send. Servers disagree on the odd ones, so any status will do there.
func sameOnTheWire(t *testing.T, r route) {
	same := func(want, request string) {
		t.Helper()
		r.same(t, fmt.Sprintf("%.150q", request), want, onTheWire(t, request))
	}
	for _, target := range []string{
		"/?", "/a;b=c?d=%zz&&e;f", "//a//b", "/a/./../b/", "/%2F%2e%41%c3%a9", "/caf\u00e9?\u00e9", "/a|b[c]{d}^", "/a#b",
		"http://shop.example/absolute?a", "/" + strings.Repeat("a", 3000),
	} {
		same("status", rawRequest("GET "+target+" HTTP/1.1"))
	}
	contains(t, "a broken escape, which only some servers refuse", onTheWire(t, rawRequest("GET /100% HTTP/1.1"))(r.gated), "status 400")
	for _, line := range []string{"OPTIONS * HTTP/1.1", "PROPFIND / HTTP/1.1", "get / HTTP/1.1", "POST / HTTP/1.1"} {
		same("status", rawRequest(line))
	}
	same("status 200", rawRequest("GET / HTTP/1.1", "x-twice: 1", "X-Empty:", "X-TWICE:\t2", "X_Under: caf\xe9", "Cookie: a=1", "Cookie: b=2", "Pragma: no-cache"))
	same("status 200", rawRequest("GET / HTTP/1.1", "Content-Length: 4")+"body")
	same("status 200", rawRequest("PUT / HTTP/1.1", "Content-Length: 0"))
	same("4 bytes, sum", rawRequest("POST / HTTP/1.1", "Transfer-Encoding: chunked", "Trailer: X-Sum")+"1;a=b\r\nb\r\n3\r\nody\r\n0\r\nX-Sum: 42\r\n\r\n")
	same("100000 bytes in all", "GET /file HTTP/1.0\r\n\r\n")
	same("300000 bytes in all", rawRequest("GET /chunks HTTP/1.0"))
	same("status 200", rawRequest("HEAD /file HTTP/1.0", "Connection: keep-alive"))
	same("4 bytes, sum", rawRequest("POST / HTTP/1.0", "Content-Length: 4")+"body")
	// The reply races with the reset that the unread upload brings.
	for range 10 {
		same("status 401", rawRequest("POST /private HTTP/1.1", fmt.Sprint("Content-Length: ", 8*len(mirrorUpload)))+strings.Repeat(mirrorUpload, 8))
	}
}

func sameOnOneConnection(t *testing.T, r route) {
	r.same(t, "a pipeline", "GET /last", onTheWire(t, rawRequest("HEAD /file HTTP/1.1"), rawRequest("GET /status?204 HTTP/1.1"),
		rawRequest("GET /status?304 HTTP/1.1"), rawRequest("POST / HTTP/1.1", "Content-Length: 4")+"body", rawRequest("GET /chunks HTTP/1.1"),
		rawRequest("GET /file HTTP/1.0", "Connection: keep-alive"), rawRequest("GET /last HTTP/1.1")))
}

func goClient(t *testing.T, http2 bool) *http.Transport {
	client := &http.Transport{Protocols: new(http.Protocols), DisableCompression: true, ExpectContinueTimeout: waitLimit}
	client.Protocols.SetHTTP1(!http2)
	client.Protocols.SetUnencryptedHTTP2(http2)
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func sameForGo(t *testing.T, protocol string, r route, direct, gated *http.Transport) {
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	call := func(ctx context.Context, addr, line string, body io.Reader, headers ...string) (*http.Response, error) {
		method, target, _ := strings.Cut(line, " ")
		request := ok(http.NewRequestWithContext(ctx, method, "http://"+addr+target, body))(t)
		request.Host = "shop.example"
		request.Header.Set("User-Agent", "test")
		for pair := range slices.Chunk(headers, 2) {
			request.Header.Add(pair[0], pair[1])
		}
		if !r.basic && body != nil && request.ContentLength == 0 {
			request.Trailer = http.Header{"X-Sum": {"42"}}
		}
		return map[string]*http.Transport{r.direct: direct, r.gated: gated}[addr].RoundTrip(request)
	}
	none, sized := func() io.Reader { return nil }, func() io.Reader { return strings.NewReader(mirrorUpload) }
	streamed := func() io.Reader { return io.MultiReader(sized()) }
	same := func(want, line string, body func() io.Reader, headers ...string) {
		t.Helper()
		r.same(t, fmt.Sprint(protocol, ": ", line, headers), want, func(addr string) string {
			interim := make(chan int, 10)
			trace := &httptrace.ClientTrace{Got1xxResponse: func(code int, _ textproto.MIMEHeader) error { interim <- code; return nil }}
			outcome := describeReply(call(httptrace.WithClientTrace(ctx, trace), addr, line, body(), headers...))
			return fmt.Sprint(outcome, len(interim), " interim")
		})
	}
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		same(wholeUpload, method+" /a%20b?c=%2F", sized)
	}
	for _, status := range []string{"201", "204", "304", "404", "500", "503"} {
		same("status "+status, "GET /status?"+status, none)
	}
	same(wholeUpload, "POST /", streamed)
	if !r.basic {
		same("1 interim", "POST /", sized, "Expect", "100-continue")
	}
	same("status 200", "OPTIONS /", none, "X-Twice", "1", "X-Twice", "2", "Cookie", "a=1; b=2")
	same("Content-Length: 100000", "HEAD /file", none)
	same(`"5678901234"`, "GET /file", none, "Range", "bytes=5-14")
	same("status 304", "GET /file", none, "If-None-Match", "*")
	same("300000 bytes in all", "GET /chunks", none)
	same("Content-Encoding: gzip", "GET /gzip", none, "Accept-Encoding", "gzip")
	same("100000 bytes in all", "GET /gzip", none)
	same("Set-Cookie: b=2", "GET /headers", none)
	same("/elsewhere?a=%2F", "GET /redirect", none)

	// The stream goes on only once its first event has arrived.
	r.same(t, protocol+": an event stream", "data: last", func(addr string) string {
		stream := ok(call(ctx, addr, "GET /events", nil))(t)
		first := make([]byte, len("data: first\n\n"))
		ok(io.ReadFull(stream.Body, first))(t)
		return string(first) + describeReply(call(ctx, addr, "GET /next", nil)) + describeReply(stream, nil)
	})
}

func sameForWebSockets(t *testing.T, r route) {
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	for _, compression := range []websocket.CompressionMode{websocket.CompressionDisabled, websocket.CompressionContextTakeover} {
		r.same(t, "a WebSocket", "true true closed: <nil>", func(addr string) string {
			conn, reply, err := websocket.Dial(ctx, "ws://"+addr+"/socket", &websocket.DialOptions{CompressionMode: compression})
			must(t, err)
			conn.SetReadLimit(-1)
			outcome := reply.Header.Get("Sec-WebSocket-Extensions")
			for _, message := range [][]byte{[]byte("café"), []byte(mirrorUpload[:200_000])} {
				must(t, conn.Write(ctx, websocket.MessageText, message))
				_, echo, err := conn.Read(ctx)
				outcome += fmt.Sprint(" ", err == nil && bytes.Equal(echo, message))
			}
			return fmt.Sprint(outcome, " closed: ", conn.Close(websocket.StatusNormalClosure, ""))
		})
	}
}

var ofOneHop = regexp.MustCompile(`(?im)^(date|connection|keep-alive):.*\n`)

// sameForCurl sorts the lines, since the order of different headers means nothing.
func sameForCurl(t *testing.T, r route, protocol string) {
	file := writeFile(t, tempDir(t), "upload", mirrorUpload)
	same := func(want, target string, flags ...string) {
		t.Helper()
		r.same(t, fmt.Sprint("curl ", protocol, flags, target), want, func(addr string) string {
			argv := append([]string{needCommand(t, "curl"), "-sSi", protocol, "--connect-to", "::" + addr, "http://shop.example" + target}, flags...)
			lines := slices.Sorted(strings.Lines(ofOneHop.ReplaceAllString(newProcess(t, nil, argv...).launch().wantExit(0).stdout(), "")))
			return strings.ReplaceAll(strings.Join(lines, ""), "0123456789", ".")
		})
	}
	if !r.basic {
		same(wholeUpload, "/", "--upload-file", file, "--header", "Expect: 100-continue", "--expect100-timeout", "100")
	}
	same(wholeUpload, "/", "--data-binary", "@"+file, "--header", "Transfer-Encoding: chunked")
	same("100000", "/file", "--head")
	same("5678901234", "/file", "--range", "5-14")
	same("gzip", "/gzip", "--compressed")
	same("b=2", "/headers")
}

func sameForTheJDK(t *testing.T, r route) {
	client := newProcess(t, nil, javaApp(t, "-Djdk.httpclient.allowRestrictedHeaders=host", "Calls", "http://"+r.direct, "http://"+r.gated)...)
	outcomes := strings.Split(client.launch().wantExit(0).stdout(), "\n\n")
	r.same(t, "the JDK's client", "\n200 100000", func(addr string) string { return outcomes[slices.Index([]string{r.direct, r.gated}, addr)] })
}

func sameForGRPC(t *testing.T, r route) {
	r.same(t, "gRPC", "stream [] ('OK', 'as asked', (('x-sum', '42'),))", func(addr string) string {
		return newProcess(t, nil, needCommand(t, "/usr/bin/python3"), testdata(t, "grpc_calls.py"), addr).launch().wantExit(0).stdout()
	})
}
