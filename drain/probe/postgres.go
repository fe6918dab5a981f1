package probe

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fwdsupervisor/fwdsupervisor/internal/pgurl"
)

// maxApplicationName is the length to which PostgreSQL cuts a name.
const maxApplicationName = 63

// Each query gives a count, and a reason if that count cannot be trusted.
const (
	preparedQuery = `
SELECT count(*), CASE WHEN pg_is_in_recovery() THEN 'the server is a standby: give the url of the primary' END
FROM pg_catalog.pg_prepared_xacts
WHERE database = current_database() AND starts_with(gid, $1)`

	openQuery = `
SELECT count(xact_start), CASE
	WHEN bool_or(query = '<insufficient privilege>') THEN
		'the sessions of another role are hidden: connect as that role, or grant pg_read_all_stats to this one'
	WHEN bool_or(state = 'disabled') THEN 'track_activities is off'
	END
FROM pg_catalog.pg_stat_activity
WHERE application_name = $1 AND pid <> pg_backend_pid() AND backend_type IS DISTINCT FROM 'parallel worker'`
)

// PostgresPrepared counts the prepared transactions of url's database whose gid
// starts with gidPrefix.
func PostgresPrepared(url, gidPrefix string) (Counter, error) {
	return postgres(url, "prepared", preparedQuery, gidPrefix)
}

// PostgresOpen counts the open transactions of the sessions that have this
// application_name, in any database of the server.
func PostgresOpen(url, applicationName string) (Counter, error) {
	// The server alters any other name, which would then match nothing for ever.
	altered := strings.ContainsFunc(applicationName, func(c rune) bool { return c < ' ' || c > '~' })
	if altered || applicationName == "" || len(applicationName) > maxApplicationName {
		return nil, fmt.Errorf("the application-name must be 1 to %d printable ASCII characters, as pg_stat_activity shows it", maxApplicationName)
	}
	return postgres(url, "open", openQuery, applicationName)
}

func postgres(url, kind, query, argument string) (Counter, error) {
	config, err := pgurl.Parse(url)
	if err != nil {
		return nil, err
	}
	// A url copied from the app must not make one probe look like work to another.
	config.RuntimeParams["application_name"] = "fwdsupervisor"
	return func(ctx context.Context) (int, error) {
		count, err := queryCount(ctx, config, query, argument)
		if err != nil {
			return 0, fmt.Errorf("cannot count %s transactions: %s", kind, pgurl.OneLine(err))
		}
		return count, nil
	}, nil
}

// queryCount connects afresh, so a restart or failover leaves nothing stale.
func queryCount(ctx context.Context, config *pgconn.Config, query, argument string) (int, error) {
	conn, err := pgconn.ConnectConfig(ctx, config.Copy())
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close(ctx) }()
	result := conn.ExecParams(ctx, query, [][]byte{[]byte(argument)}, nil, nil, nil).Read()
	if result.Err != nil {
		return 0, result.Err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) != 2 {
		return 0, errors.New("the server's answer is not a count")
	}
	count, doubt := result.Rows[0][0], result.Rows[0][1]
	if len(doubt) > 0 {
		return 0, errors.New(string(doubt))
	}
	return strconv.Atoi(string(count))
}
