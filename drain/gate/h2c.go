package gate

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

func newH2CTransport(u *upstream) *http.Transport {
	t := &http.Transport{
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		IdleConnTimeout:        appIdleTimeout,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: maxReplyHeaderBytes,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return u.gate.dialApp(u.gate.alive, u.spec, origin{})
		},
	}
	t.Protocols.SetUnencryptedHTTP2(true)
	return t
}

// overH2C is overHTTP1 for an app that speaks HTTP/2.
func (c *call) overH2C(f fields) (*reply, error) {
	x, in := c.exchange, c.exchange.request
	ctx, cancel := context.WithCancel(x.front.gate.alive)
	body, feed := io.Pipe()
	c.mu.Lock()
	c.reset = func() { cancel(); _ = feed.CloseWithError(context.Canceled) }
	c.mu.Unlock()

	var informing sync.Mutex // the transport informs from a goroutine of its own
	answered := false
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
		informing.Lock()
		defer informing.Unlock()
		if !answered {
			x.client.inform(&reply{&http.Response{StatusCode: status, Status: strconv.Itoa(status)}, fieldsOf(http.Header(header)).endToEnd()})
		}
		return nil
	}})
	out := (&http.Request{
		Method: in.Method, URL: h2cTarget(in, x.app.Upstream), Host: cmp.Or(in.Host, x.app.Upstream),
		Header: http.Header{"User-Agent": nil}, ContentLength: in.ContentLength, Trailer: in.Trailer.Clone(),
	}).WithContext(ctx)
	f.without("Host").without("Trailer").addTo(out.Header)
	if in.ContentLength != 0 {
		out.Body = body
		c.startUpload(pipeSender{feed, out.Trailer})
	} else {
		if !isSafe(in.Method) { // net/http replays a request with no body if the app resets its stream
			out.Body = io.NopCloser(strings.NewReader(""))
		}
		c.watch()
	}
	response, err := x.app.upstream.h2c.RoundTrip(out)
	informing.Lock()
	defer informing.Unlock()
	if answered = true; err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = response.Body.Close() })
	r := &reply{response, fieldsOf(response.Header).endToEnd().withTrailerNames(response.Trailer)}
	if len(response.Trailer) > 0 { // which HTTP/1 has only in chunks
		r.fields = r.fields.without("Content-Length")
	}
	return r, nil
}

func h2cTarget(in *http.Request, upstream string) *url.URL {
	target := *in.URL
	target.Scheme, target.Host, target.User = "http", upstream, nil
	// Opaque is sent verbatim, unless it starts with two slashes.
	if path, _, _ := strings.Cut(in.RequestURI, "?"); strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") {
		target.Opaque = path
	}
	return &target
}

type pipeSender struct {
	pipe    *io.PipeWriter
	trailer http.Header // nil unless any was announced
}

// send writes even an empty piece, which waits until the transport has done with the trailer's names.
func (p pipeSender) send(piece []byte, last bool, trailer http.Header) error {
	if _, err := p.pipe.Write(piece); err != nil || !last {
		return err
	}
	if p.trailer != nil {
		maps.Copy(p.trailer, trailer)
	}
	return p.pipe.Close()
}
