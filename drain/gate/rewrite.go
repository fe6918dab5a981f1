package gate

import (
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
)

// rewrite addresses a request to the app and otherwise keeps it as it came.
func rewrite(r *httputil.ProxyRequest, upstream string) {
	in, out := r.In, r.Out
	out.URL.Scheme, out.URL.Host = "http", upstream
	out.URL.RawQuery = in.URL.RawQuery
	// Opaque is sent verbatim, unless it starts with two slashes.
	if path, _, _ := strings.Cut(in.RequestURI, "?"); strings.HasPrefix(path, "/") &&
		!strings.HasPrefix(path, "//") && !strings.Contains(path, " ") {
		out.URL.Opaque = path
	}
	if out.Body != nil {
		// Trailers arrive in the original's map once the body has been read.
		out.Body, out.Trailer = in.Body, in.Trailer
	}
	// After an upgrade to h2c we could neither count nor refuse requests.
	if offer := out.Header.Get("Upgrade"); strings.Contains(strings.ToLower(offer), "h2c") {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	setForwarded(in, out.Header)
}

func setForwarded(in *http.Request, out http.Header) {
	if exchangeOf(in).conn.fromPeer {
		out["X-Forwarded-For"] = in.Header["X-Forwarded-For"] // it ends with the real client
	} else if client, _, err := net.SplitHostPort(in.RemoteAddr); err == nil {
		if earlier := in.Header["X-Forwarded-For"]; len(earlier) > 0 {
			client = strings.Join(earlier, ", ") + ", " + client
		}
		out["X-Forwarded-For"] = []string{client}
	}
	proto := "http"
	if in.TLS != nil {
		proto = "https"
	}
	keepOr := func(name, own string) {
		if fromBalancer := in.Header[name]; len(fromBalancer) > 0 {
			out[name] = fromBalancer
		} else if own != "" {
			out[name] = []string{own}
		}
	}
	keepOr("X-Forwarded-Proto", proto)
	keepOr("X-Forwarded-Host", in.Host)
	keepOr("Forwarded", "")
}
