package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// maxBody leaves room for a large page of metrics.
const maxBody = 16 << 20

var headerName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$") })

// A Request is an HTTP call to the app. An empty Method means GET.
type Request struct {
	URL, Method string
	Headers     map[string]string
	Body        string
}

// Validate reports what would keep r from ever being sent.
func (r Request) Validate() error {
	_, err := r.build(context.Background())
	return err
}

func (r Request) build(ctx context.Context) (*http.Request, error) {
	// The parser's own errors quote the URL.
	target, err := url.Parse(r.URL)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, errors.New("the url must have the form http://HOST:PORT/PATH or https://HOST:PORT/PATH")
	}
	request, err := http.NewRequestWithContext(ctx, strings.ToUpper(r.Method), r.URL, strings.NewReader(r.Body))
	if err != nil {
		return nil, fmt.Errorf("%q is not an HTTP method", r.Method)
	}
	for name, value := range r.Headers {
		if !headerName().MatchString(name) {
			return nil, fmt.Errorf("%q is not a header name", name)
		}
		if strings.ContainsFunc(value, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
			return nil, fmt.Errorf("header %s has a line break or another control character", name)
		}
		request.Header.Set(name, value)
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	if password, _ := target.User.Password(); target.User != nil && request.Header.Get("Authorization") == "" {
		request.SetBasicAuth(target.User.Username(), password)
	}
	return request, nil
}

// Do sends r once, with the extra headers, and returns the body of a 2xx reply.
// It uses no proxy, follows no redirect and leaves no connection open. Only ctx
// bounds its time.
func (r Request) Do(ctx context.Context, extra http.Header) ([]byte, error) {
	request, err := r.build(ctx)
	if err != nil {
		return nil, err
	}
	for name, values := range extra {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	body, err := send(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", request.Method, r.safeURL(), err)
	}
	return body, nil
}

func send(request *http.Request) ([]byte, error) {
	transport := http.Transport{DisableKeepAlives: true}
	defer transport.CloseIdleConnections() // also ends a dial that outlives ctx
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode/100 != 2 {
		return nil, fmt.Errorf("got status %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxBody+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the reply: %w", err)
	}
	if len(body) > maxBody {
		return nil, fmt.Errorf("the reply is larger than %d MiB", maxBody>>20)
	}
	return body, nil
}

// safeURL is the URL without credentials, path parameters and query.
func (r Request) safeURL() string {
	target, err := url.Parse(r.URL)
	if err != nil {
		return "the url"
	}
	path, _, _ := strings.Cut(target.EscapedPath(), ";")
	return target.Scheme + "://" + target.Host + path
}
