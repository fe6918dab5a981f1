package pglog

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/pgurl"
)

// slowestLink, in bytes a second, sizes the bound of a large statement.
const slowestLink = 1 << 20

// settings replace whatever the role has. A statement_timeout would cut short a
// commit's wait for a synchronous standby, so the bounds are on locks and on
// our side. The planner must not learn its plans from a table that is still small.
const settings = `
SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0; SET lock_timeout = %d;
SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4; SET tcp_user_timeout = 30000`

var (
	errReadOnly = errors.New("the server is a standby or read-only: give the url of the primary")
	errNoCancel = errors.New("statements are not cancelled")
)

// A conn is a session on a primary, whose every statement has a bound.
type conn struct {
	pg    *pgconn.PgConn
	bound time.Duration
	heard uint64 // the highest index that was notified
}

func connectInOrder(ctx context.Context, parsed *pgconn.Config, bound time.Duration) (*conn, error) {
	c, config := &conn{bound: bound}, parsed.Copy()
	config.RuntimeParams["application_name"] = "fwdsupervisor"
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.ConnectTimeout = bound // for each host
	config.ValidateConnect = requirePrimary
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) {
		index, _ := strconv.ParseUint(n.Payload, 10, 64) // only a hint
		c.heard = max(c.heard, index)
	}
	// pgx dials again to cancel a statement that it gives up on. That would make a
	// commit visible before a synchronous standby has it.
	var connected atomic.Bool
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if connected.Load() {
			return nil, errNoCancel
		}
		return parsed.DialFunc(ctx, network, address)
	}
	dialing, cancel := context.WithTimeout(ctx, bound*time.Duration(2+len(config.Fallbacks)))
	defer cancel()
	var err error
	if c.pg, err = pgconn.ConnectConfig(dialing, config); err != nil {
		return nil, flatError{err}
	}
	connected.Store(true)
	if err := c.run(ctx, fmt.Sprintf(settings, bound.Milliseconds())); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// requirePrimary also keeps a lagging standby from being taken for a rewound log.
func requirePrimary(ctx context.Context, pg *pgconn.PgConn) error {
	result := pg.ExecParams(ctx, "SHOW transaction_read_only", nil, nil, nil, nil).Read()
	if result.Err == nil && (len(result.Rows) != 1 || string(result.Rows[0][0]) != "off") {
		return errReadOnly
	}
	return result.Err
}

type flatError struct{ error }

func (e flatError) Error() string { return pgurl.OneLine(e.error) }
func (e flatError) Unwrap() error { return e.error }

// run sends statements as one message and one transaction.
func (c *conn) run(ctx context.Context, statements string) error {
	ctx, cancel := context.WithTimeout(ctx, c.bound)
	defer cancel()
	return c.pg.Exec(ctx, statements).Close()
}

// row returns a statement's first row in binary, or nil. Arguments are bytes,
// or are sent as they print. It allows for a reply of size bytes.
func (c *conn) row(ctx context.Context, size int, statement string, args ...any) ([][]byte, error) {
	values, formats := parameters(args)
	for _, value := range values {
		size += len(value)
	}
	ctx, cancel := c.allow(ctx, size)
	defer cancel()
	result := c.pg.ExecParams(ctx, statement, values, nil, formats, []int16{1}).Read()
	if result.Err != nil || len(result.Rows) == 0 {
		return nil, result.Err
	}
	return result.Rows[0], nil
}

func parameters(args []any) (values [][]byte, formats []int16) {
	values, formats = make([][]byte, len(args)), make([]int16, len(args))
	for i, arg := range args {
		if data, ok := arg.([]byte); ok {
			values[i], formats[i] = data, 1
		} else {
			values[i] = fmt.Append([]byte{}, arg)
		}
	}
	return values, formats
}

// allow bounds a statement that moves size bytes.
func (c *conn) allow(ctx context.Context, size int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.bound+time.Duration(size/slowestLink)*time.Second)
}

func (c *conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_ = c.pg.Close(ctx)
	_ = c.pg.Conn().Close() // after an error, pgx would linger
}
