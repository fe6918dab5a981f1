package gate

import (
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// endToEnd removes the fields that belong to one connection.
func (f fields) endToEnd() fields {
	var named map[string]bool
	for _, line := range f {
		if line.key != "Connection" || strings.EqualFold(line.value, "keep-alive") {
			continue
		}
		if named == nil {
			named = map[string]bool{}
		}
		for token := range strings.SplitSeq(line.value, ",") {
			named[textproto.CanonicalMIMEHeaderKey(textproto.TrimString(token))] = true
		}
	}
	return slices.DeleteFunc(f, func(line field) bool {
		switch line.key {
		case "Connection", "Proxy-Connection", "Keep-Alive", "Te", "Transfer-Encoding", "Upgrade":
			return true
		default:
			return named[line.key]
		}
	})
}

// malformation says why a request that net/http has parsed cannot be passed on,
// because the app or a balancer in front might read it otherwise.
func malformation(r *http.Request, f fields) string {
	switch encoded := f.has("Transfer-Encoding"); {
	case f == nil:
		return "a header is folded, or has a space in its name"
	case encoded && f.has("Content-Length"):
		return "the request has both Transfer-Encoding and Content-Length"
	case encoded && !r.ProtoAtLeast(1, 1):
		return "HTTP/1.0 has no Transfer-Encoding"
	case r.ProtoMajor == 1 && r.ProtoMinor > 0 && !f.has("Host"):
		return "the Host header is missing"
	case !httpguts.ValidHostHeader(r.Host):
		return "the Host header is malformed"
	case !httpguts.ValidHeaderFieldName(r.Method) || strings.Contains(r.RequestURI, " "):
		return "the method or the path is malformed"
	default:
		return ""
	}
}

// upgradeOffer is the protocol that r asks to switch to, if we let it. After an
// upgrade to h2c we could neither count nor refuse requests.
func upgradeOffer(r *http.Request) string {
	offer := strings.Join(r.Header["Upgrade"], ", ")
	if offer == "" || !r.ProtoAtLeast(1, 1) || r.ContentLength != 0 || strings.Contains(strings.ToLower(offer), "h2c") ||
		!httpguts.HeaderValuesContainsToken(r.Header["Connection"], "upgrade") {
		return ""
	}
	return offer
}

// outgoingFields are the request's, as the app or a peer is to get them, but for its framing.
func (x *exchange) outgoingFields() fields {
	r := x.request
	f := x.withOrigin(x.fields.endToEnd().without("Content-Length"))
	if !r.ProtoAtLeast(1, 1) {
		f = f.without("Expect")
	}
	if httpguts.HeaderValuesContainsToken(r.Header["Te"], "trailers") {
		f = f.with("Te", "trailers")
	}
	return f
}

// withHTTP1 adds what an HTTP/1.1 connection needs to know of r.
func (f fields) withHTTP1(r *http.Request, host, upgrade string) (_ fields, chunked bool) {
	if !f.has("Host") {
		f = slices.Insert(f, 0, field{"Host", "Host", host})
	}
	if upgrade != "" {
		f = f.with("Connection", "Upgrade").with("Upgrade", upgrade)
	}
	usuallyHasBody := r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch
	switch {
	case r.ContentLength < 0 || r.ContentLength > 0 && len(r.Trailer) > 0:
		return f.withTrailerNames(r.Trailer).with("Transfer-Encoding", "chunked"), true
	case r.Header["Content-Length"] != nil || r.ProtoMajor == 2 && usuallyHasBody:
		return f.with("Content-Length", strconv.FormatInt(r.ContentLength, 10)), false
	default:
		return f, false
	}
}

// withTrailerNames puts back the announcement that net/http takes out of an HTTP/2 head.
func (f fields) withTrailerNames(trailer http.Header) fields {
	if !f.has("Trailer") {
		for name := range trailer {
			if httpguts.ValidHeaderFieldName(name) {
				f = f.with("Trailer", name)
			}
		}
	}
	return f
}

// authenticatesConn tells whether r may leave the app's end of a connection logged in.
func authenticatesConn(r *http.Request) bool {
	for _, key := range [...]string{"Authorization", "Proxy-Authorization"} {
		for _, value := range r.Header[key] {
			for _, scheme := range [...]string{"NTLM", "Nego", "Kerberos"} {
				if len(value) >= len(scheme) && strings.EqualFold(value[:len(scheme)], scheme) {
					return true
				}
			}
		}
	}
	return false
}
