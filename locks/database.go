package locks

import (
	"context"
	"log/slog"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/pglog"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/store"
)

// Database keeps a cluster's log in PostgreSQL. No error shows URL's password.
type Database struct {
	// Clusters with different names can share a database.
	URL, Cluster string
	// Broken is told that the log was rewound or cannot be read, so that the member
	// must fence itself at once. It is called at most once, and must not block.
	Broken func(error)
}

// Validate parses the URL, and opens no connection.
func (d *Database) Validate() error {
	_, err := pgurl.Parse(d.URL)
	return err
}

// Prepare connects, and creates or checks the schema. It waits up to 10 s for a
// server that is down or starting.
func (d *Database) Prepare(ctx context.Context) error { return pglog.Prepare(ctx, d.URL, d.Cluster) }

func (d *Database) open(lease time.Duration, log *slog.Logger) store.Log {
	return pglog.New(pglog.Config{URL: d.URL, Cluster: d.Cluster, Lease: lease, Broken: d.Broken, Log: log})
}
