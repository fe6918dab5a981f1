package probe

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
)

const preparedQuery = `
SELECT count(*) FROM pg_catalog.pg_prepared_xacts
WHERE database = current_database() AND starts_with(gid, $1)`

var errStandby = errors.New("the server is a standby: give the url of the primary")

// PostgresPrepared counts the prepared transactions of url's database whose gid
// starts with gidPrefix. Of several hosts it asks the primary.
func PostgresPrepared(url, gidPrefix string) (Counter, error) {
	config, err := parsePostgres(url)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (count int, _ error) {
		err := eachServer(ctx, config, func(ctx context.Context, conn *pgconn.PgConn, s server) error {
			if s.standby {
				return errStandby
			}
			row, err := queryRow(ctx, conn, 1, preparedQuery, gidPrefix)
			if err == nil {
				count, err = strconv.Atoi(row[0])
			}
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("cannot count prepared transactions: %s", pgurl.OneLine(err))
		}
		return count, nil
	}, nil
}

func parsePostgres(url string) (*pgconn.Config, error) {
	config, err := pgurl.Parse(url)
	if err != nil {
		return nil, err
	}
	// A url copied from the app must not make one probe look like work to another.
	config.RuntimeParams["application_name"] = "fwdsupervisor"
	return config, nil
}

// A server is what answers at one or more of a url's addresses.
type server struct {
	started string // tells it from the others
	standby bool
}

// eachServer visits the url's addresses in order, until visit returns nil. It
// connects afresh, so a restart or failover leaves nothing stale.
func eachServer(ctx context.Context, parsed *pgconn.Config, visit func(context.Context, *pgconn.PgConn, server) error) error {
	config := parsed.Copy()
	// A host that is silent must not use up the time of those after it.
	if deadline, ok := ctx.Deadline(); ok && config.ConnectTimeout == 0 {
		config.ConnectTimeout = time.Until(deadline) / time.Duration(pgurl.CountHosts(config))
	}
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		row, err := queryRow(ctx, conn, 2, "SELECT pg_postmaster_start_time(), pg_is_in_recovery()")
		if err == nil {
			err = visit(ctx, conn, server{started: row[0], standby: row[1] == "t"})
		}
		if err != nil {
			_ = conn.Close(ctx) // pgx would leave without a goodbye, which the server may log
		}
		return err
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err == nil {
		_ = conn.Close(ctx)
	}
	return err
}

func queryRow(ctx context.Context, conn *pgconn.PgConn, columns int, query string, arguments ...string) (row []string, _ error) {
	var values [][]byte
	for _, argument := range arguments {
		values = append(values, []byte(argument))
	}
	result := conn.ExecParams(ctx, query, values, nil, nil, nil).Read()
	if result.Err != nil {
		return nil, result.Err
	}
	if len(result.Rows) != 1 || len(result.Rows[0]) != columns {
		return nil, errors.New("the server's answer is not a count")
	}
	for _, value := range result.Rows[0] {
		row = append(row, string(value))
	}
	return row, nil
}
