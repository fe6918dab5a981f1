package pglog

import (
	"context"
	"encoding/binary"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// upload runs a statement whose last parameter, after args, is the size bytes that
// value writes. pgx would hold them in memory twice, so this sends the message
// Bind itself. The connection serves nothing else afterwards.
func (c *conn) upload(ctx context.Context, allowance int, value io.WriterTo, size int, statement string, args ...any) error {
	ctx, cancel := c.allow(ctx, allowance+size)
	defer cancel()
	if _, err := c.pg.Prepare(ctx, "", statement, nil); err != nil {
		return err
	}
	values, formats := parameters(append(args, []byte{}))
	bind, err := (&pgproto3.Bind{Parameters: values, ParameterFormatCodes: formats}).Encode(nil)
	if err != nil {
		return err
	}
	// It begins with its type and length, and ends with the length of the last
	// parameter and a count of result formats.
	head, tail := bind[:len(bind)-2], bind[len(bind)-2:]
	binary.BigEndian.PutUint32(head[1:], uint32(len(bind)-1+size))
	binary.BigEndian.PutUint32(head[len(head)-4:], uint32(size))
	if err := c.pg.SyncConn(ctx); err != nil {
		return err
	}
	socket := c.pg.Conn()
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()
	if _, err := socket.Write(head); err != nil {
		return err
	}
	if _, err := value.WriteTo(socket); err != nil {
		return err
	}
	if _, err := socket.Write(tail); err != nil {
		return err
	}
	return c.execute(ctx)
}

// execute runs the statement that was bound last.
func (c *conn) execute(ctx context.Context) error {
	frontend := c.pg.Frontend()
	frontend.SendExecute(&pgproto3.Execute{})
	frontend.SendSync(&pgproto3.Sync{})
	if err := frontend.Flush(); err != nil {
		return err
	}
	for {
		message, err := c.pg.ReceiveMessage(ctx)
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *pgproto3.ErrorResponse:
			return pgconn.ErrorResponseToPgError(message)
		case *pgproto3.ReadyForQuery:
			return nil
		}
	}
}

// A download reads the first column of a statement's rows as one stream. A
// failure looks like its end, until Close reports it.
type download struct {
	result *pgconn.ResultReader
	cancel context.CancelFunc
	rest   []byte // of the present row
	rows   int
}

func (c *conn) download(ctx context.Context, size int, statement string, args ...any) *download {
	ctx, cancel := c.allow(ctx, size)
	values, formats := parameters(args)
	return &download{result: c.pg.ExecParams(ctx, statement, values, nil, formats, []int16{1}), cancel: cancel}
}

func (d *download) Read(p []byte) (int, error) {
	for len(d.rest) == 0 {
		if !d.result.NextRow() {
			return 0, io.EOF
		}
		d.rest = d.result.Values()[0]
		d.rows++
	}
	n := copy(p, d.rest)
	d.rest = d.rest[n:]
	return n, nil
}

func (d *download) Close() error {
	defer d.cancel()
	_, err := d.result.Close()
	return err
}
