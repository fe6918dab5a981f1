// Package ui serves the status page.
package ui

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

//go:embed static
var embedded embed.FS

// Config is who may see the page, and what it shows.
type Config struct {
	// Token's result, unless empty, must come as a bearer token or as the password of any user.
	Token func() string
	// Hosts are the names, besides localhost, under which the page is served.
	Hosts []string
	// State returns what the page's script expects, for encoding as JSON.
	State func() any
	// Cancel, unless nil, cancels work.
	Cancel func(ctx context.Context, id string) error
}

// Handler serves the page. Without Cancel it has no route that changes anything.
func Handler(config Config) http.Handler {
	static, _ := fs.Sub(embedded, "static") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(static))
	mux.HandleFunc("GET /state.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(config.State()) // fails only if the browser has gone
	})
	if config.Cancel != nil {
		mux.Handle("POST /cancel", http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := config.Cancel(r.Context(), r.URL.Query().Get("id")); err != nil {
				http.Error(w, err.Error(), wire.AsError(err).Code.HTTPStatus())
			}
		})))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		switch {
		case !config.knowsHost(r.Host):
			http.Error(w, "the status page is not served under this host name; add it with --ui-host", http.StatusForbidden)
		case !config.admits(r):
			header.Set("WWW-Authenticate", `Basic realm="fwdsupervisor"`)
			http.Error(w, "give the --ui-token as the password, with any user name", http.StatusUnauthorized)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// knowsHost keeps another site from reading the page by pointing its own name
// at this address. An IP address cannot be another site's name.
func (c Config) knowsHost(hostPort string) bool {
	host := strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), ".")
	is := func(known string) bool { return strings.EqualFold(known, host) }
	return net.ParseIP(host) != nil || is("localhost") || slices.ContainsFunc(c.Hosts, is)
}

func (c Config) admits(r *http.Request) bool {
	token := c.Token()
	if token == "" {
		return true
	}
	_, given, basic := r.BasicAuth()
	if !basic {
		given, _ = strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
