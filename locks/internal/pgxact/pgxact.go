// Package pgxact asks the app's PostgreSQL servers whether transactions have ended.
package pgxact

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	// stepTimeout bounds the connecting to one host, and each query.
	stepTimeout = 5 * time.Second

	identityQuery = "SELECT system_identifier FROM pg_catalog.pg_control_system()"
	// A commit that waits for a synchronous standby is not visible yet, and not over.
	statusQuery = `SELECT pg_catalog.txid_status($1),
	pg_catalog.txid_visible_in_snapshot($1, pg_catalog.txid_current_snapshot())`
	// inTheFuture is the error for an xid that a crash or a failover has wiped out.
	inTheFuture = "22023"
)

// Databases are the servers to ask.
type Databases []*pgconn.Config

// New connects to nothing yet.
func New(urls []string) (databases Databases, _ error) {
	for _, url := range urls {
		config, err := pgurl.Parse(url)
		if err != nil {
			return nil, fmt.Errorf("--app-database: %w", err)
		}
		// A url copied from the app must not make this look like work to a probe.
		config.RuntimeParams["application_name"] = "fwdsupervisor"
		// A standby takes a transaction that it has yet to hear of for aborted.
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
		if config.ConnectTimeout == 0 {
			config.ConnectTimeout = stepTimeout
		}
		databases = append(databases, config)
	}
	return databases, nil
}

type status int

// In the order in which one server's answer overrules another's.
const (
	unknown status = iota
	aborted
	committed
	running
)

// Ended tells which of marks have ended, and whether each is known to have committed.
// An error says why some may be missing. A server that was cloned has the identifier
// of its origin, so all must answer, and none may have the transaction running.
func (databases Databases) Ended(ctx context.Context, marks []wire.OnePhase) (ended map[wire.OnePhase]bool, err error) {
	statuses := make([]status, len(marks))
	for _, config := range databases {
		if err := ask(ctx, config, marks, statuses); err != nil {
			return nil, errors.New(pgurl.OneLine(err))
		}
	}
	ended = map[wire.OnePhase]bool{}
	for i, s := range statuses {
		if s == aborted || s == committed {
			ended[marks[i]] = s == committed
		}
	}
	if i := slices.Index(statuses, unknown); i >= 0 {
		err = fmt.Errorf("no --app-database of this member has the system identifier %s", marks[i].Postgres)
	}
	return ended, err
}

func ask(ctx context.Context, config *pgconn.Config, marks []wire.OnePhase, statuses []status) error {
	connecting, cancel := context.WithTimeout(ctx, config.ConnectTimeout*time.Duration(1+pgurl.CountHosts(config)))
	defer cancel()
	conn, err := pgconn.ConnectConfig(connecting, config)
	if err != nil {
		return err
	}
	defer conn.Close(connecting)
	identity, err := queryRow(ctx, conn, 1, identityQuery)
	if err != nil {
		return err
	}
	for i, mark := range marks {
		if mark.Postgres != string(identity[0]) {
			continue
		}
		found, err := statusOf(ctx, conn, mark.XID)
		if err != nil {
			return err
		}
		statuses[i] = max(statuses[i], found)
	}
	return nil
}

func statusOf(ctx context.Context, conn *pgconn.PgConn, xid string) (status, error) {
	row, err := queryRow(ctx, conn, 2, statusQuery, []byte(xid))
	switch refusal, refused := errors.AsType[*pgconn.PgError](err); {
	case refused && refusal.Code == inTheFuture:
		return aborted, nil
	case err != nil:
		return unknown, err
	case row[0] == nil, string(row[0]) == "aborted": // nil if it ended too long ago to say how
		return aborted, nil
	case string(row[0]) == "committed" && string(row[1]) == "t":
		return committed, nil
	}
	return running, nil
}

func queryRow(ctx context.Context, conn *pgconn.PgConn, columns int, query string, arguments ...[]byte) ([][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	result := conn.ExecParams(ctx, query, arguments, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, result.Err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) != columns {
		return nil, errors.New("the server's answer is not one row")
	}
	return result.Rows[0], nil
}
