// Package pgurl reads PostgreSQL URLs, and keeps their passwords out of errors.
package pgurl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Parse refuses a parameter that is known to fail or to have no effect. It never
// passes on pgx's errors, which quote the url.
func Parse(url string) (*pgconn.Config, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the url must have the form postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	// Part of such a password would be taken for a host or a database, and logged.
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("the url is ambiguous: in a password or parameter write @ as %40, / as %2F, ? as %3F and # as %23")
	}
	config, err := pgconn.ParseConfig(url)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot use the url: %w", unread)
	} else if err != nil {
		return nil, errors.New("cannot read the url: check its port, parameters and %-escapes, and the PG variables in the environment")
	}
	if err := cmp.Or(setKeepalives(config), setTLSVersions(config), keepServerSettings(config.RuntimeParams, url)); err != nil {
		return nil, err
	}
	return config, nil
}

// Hosts has an entry for each way to connect: one host may have two, with TLS and without.
func Hosts(config *pgconn.Config) []*pgconn.FallbackConfig {
	return append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
}

// CountHosts is the number of different hosts and ports that the url names.
func CountHosts(config *pgconn.Config) int {
	different := make(map[pgconn.FallbackConfig]bool)
	for _, host := range Hosts(config) {
		different[pgconn.FallbackConfig{Host: host.Host, Port: host.Port}] = true
	}
	return len(different)
}

// OneLine is the text of err. pgx gives each address that it tried a line of its own.
func OneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
