package pglog

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
)

// headStarts is how many of a host's head starts make up a statement's bound.
const headStarts = 5

// connect returns the outcome of the first round of the hosts that ends. While a
// round waits, another begins at the next host: a dead machine answers nothing,
// and waiting it out would use up the lease that has to cover its failover.
func connect(ctx context.Context, config *pgconn.Config, bound time.Duration) (*conn, error) {
	if pgurl.CountHosts(config) == 1 {
		return connectInOrder(ctx, config, bound)
	}
	ctx, cancel := context.WithCancel(ctx)
	type outcome struct {
		*conn
		err error
	}
	ended, over := make(chan outcome), make(chan struct{})
	defer cancel()
	defer close(over)
	round := func(config *pgconn.Config) {
		c, err := connectInOrder(ctx, config, bound)
		select {
		case ended <- outcome{c, err}:
		case <-over:
			if err == nil {
				c.close()
			}
		}
	}
	for ; ; config = rotated(config) {
		go round(config)
		select {
		case first := <-ended:
			return first.conn, first.err
		case <-time.After(bound / headStarts):
		}
	}
}

// rotated puts the first host last. A host's ways to connect, with TLS and without, keep their order.
func rotated(config *pgconn.Config) *pgconn.Config {
	ways := pgurl.Hosts(config)
	next := slices.IndexFunc(ways, func(w *pgconn.FallbackConfig) bool { return w.Host != config.Host || w.Port != config.Port })
	ways, config = slices.Concat(ways[next:], ways[:next]), config.Copy()
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = ways[0].Host, ways[0].Port, ways[0].TLSConfig, ways[1:]
	return config
}
