package gate

import (
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// statusClientLeft is nginx's, which the readers of access logs know.
const statusClientLeft = 499

// A Record tells of one HTTP request that has ended.
type Record struct {
	// Client is the first address that no trusted proxy has. Its port may be 0.
	Client netip.AddrPort
	// Path has no query and no path parameters, which often hold secrets.
	Method, Path, Proto      string
	Host, Referer, UserAgent string
	// Status is 499 if the client left and the app gave none.
	Status int
	// Bytes counts the reply's body.
	Bytes int64
	Began time.Time
	// Took is the time to the end of the reply, or to the head of a long-lived one.
	Took time.Duration
	// HandedOver says that a peer served it, and LongLived that it became a session.
	HandedOver, LongLived bool
}

func newRecord(r *http.Request, o origin) Record {
	path, _, _ := strings.Cut(r.URL.EscapedPath(), ";")
	return Record{
		Client: o.client, Method: r.Method, Path: path, Proto: r.Proto, Host: r.Host, Referer: r.Referer(), UserAgent: r.UserAgent(),
		Status: statusClientLeft, Began: time.Now(),
	}
}
