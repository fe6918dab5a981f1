package pglog

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	format         = "1"
	prepareTimeout = 10 * time.Second
)

//go:embed schema.sql
var schema string

// createSchema lets one of several members that start at once do the work. It
// asks for no privilege that it does not need: IF NOT EXISTS would.
const createSchema = `DO $create$ BEGIN
PERFORM pg_advisory_xact_lock(x'6677647375706572'::bigint);
IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'fwdsupervisor') THEN
	CREATE SCHEMA fwdsupervisor;
END IF;
IF NOT EXISTS (SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'fwdsupervisor' AND tablename = 'format') THEN
%s
END IF;
END $create$`

// missingPrivileges finds now what the first snapshot would find much later.
const missingPrivileges = `
SELECT string_agg(privilege || ' on ' || object, ', ') FROM (
	SELECT privilege, object
	FROM unnest('{clusters,entries,snapshots,trails}'::text[]) name, concat('fwdsupervisor.', name) object,
		unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
	WHERE NOT has_table_privilege(object, privilege)
	UNION ALL
	SELECT 'EXECUTE', 'fwdsupervisor.' || proname FROM pg_catalog.pg_proc
	WHERE pronamespace = 'fwdsupervisor'::regnamespace AND NOT has_function_privilege(oid, 'EXECUTE')
) missing`

const addCluster = `
WITH added AS (INSERT INTO fwdsupervisor.clusters VALUES ($1) ON CONFLICT DO NOTHING RETURNING cluster)
INSERT INTO fwdsupervisor.snapshots SELECT cluster FROM added ON CONFLICT DO NOTHING`

// Prepare creates or checks the schema and the cluster's rows. It waits a while
// for a server that is down, starting, full or not yet promoted.
func Prepare(ctx context.Context, url, cluster string) error {
	config, err := pgurl.Parse(url)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	var cause error
	for ctx.Err() == nil {
		if err = prepare(ctx, config, cluster); err == nil {
			return nil
		} else if !mayPass(err) {
			return fmt.Errorf("cannot use the database: %w", err)
		}
		// The last attempt may say only that it was cut short.
		if cause == nil || !errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			cause = err
		}
		wait.Sleep(ctx, longestRetry)
	}
	return fmt.Errorf("gave up waiting for the database: %w", cmp.Or(cause, ctx.Err()))
}

func prepare(ctx context.Context, config *pgconn.Config, cluster string) error {
	c, err := connect(ctx, config, longestBound)
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.run(ctx, fmt.Sprintf(createSchema, schema)); err != nil {
		return fmt.Errorf("cannot create the schema fwdsupervisor and its tables: %w", err)
	}
	if err := c.checkFormat(ctx); err != nil {
		return err
	}
	missing, err := c.row(ctx, 0, missingPrivileges)
	if err != nil {
		return err
	} else if len(missing[0]) > 0 {
		return unusableError{fmt.Errorf("permission denied: role %s lacks %s", config.User, missing[0])}
	}
	_, err = c.row(ctx, 0, addCluster, cluster)
	return err
}

func (c *conn) checkFormat(ctx context.Context) error {
	found, err := c.row(ctx, 0, "SELECT coalesce(max(version)::text, 'none') FROM fwdsupervisor.format")
	if err == nil && string(found[0]) != format {
		return unusableError{fmt.Errorf("the schema fwdsupervisor has format %s, and this version knows only format %s: is another member newer?", found[0], format)}
	}
	return err
}

// mayPass tells whether waiting could help.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code != "" {
		// A connection's failure, a conflict, a lack of resources, a lock, a restart.
		return strings.Contains("08 40 53 55 57", refusal.Code[:min(2, len(refusal.Code))])
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	return !errors.As(err, new(unusableError))
}
