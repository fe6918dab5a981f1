package directory

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const (
	defaultWait = 30 * time.Second
	unlockTime  = 500 * time.Millisecond
)

type operation func(d *Directory, ctx context.Context, params []byte) (any, error)

var operations = map[string]operation{
	"directory/get":    decoded((*Directory).get),
	"directory/list":   decoded((*Directory).list),
	"directory/status": decoded((*Directory).status),
	"directory/set":    decoded((*Directory).set),
	"directory/delete": decoded((*Directory).delete),
	"directory/batch":  decoded((*Directory).batch),
	"directory/lock":   decoded((*Directory).lock),
	"directory/unlock": decoded((*Directory).unlock),
	"directory/import": decoded((*Directory).importText),
	"directory/export": decoded((*Directory).exportText),
}

func decoded[Request any](do func(*Directory, context.Context, Request) (any, error)) operation {
	return func(d *Directory, ctx context.Context, params []byte) (any, error) {
		var request Request
		if err := wire.Decode(params, &request); err != nil {
			return nil, err
		}
		return do(d, ctx, request)
	}
}

// Operations lists what Do accepts.
func Operations() []string { return slices.Sorted(maps.Keys(operations)) }

// Do runs an operation of the local API, and returns a reply for encoding as
// JSON. It may block until ctx ends.
func (d *Directory) Do(ctx context.Context, op string, params []byte) (any, error) {
	do, known := operations[op]
	if !known {
		return nil, wire.Errorf(wire.NotFound, "there is no operation %q", op)
	} else if err := d.checkOpen(); err != nil {
		return nil, err
	}
	reply, err := do(d, ctx, params)
	if err != nil {
		return nil, wire.AsError(err)
	}
	return reply, nil
}

type unlockRequest struct {
	Session string `json:"session"`
	Path    string `json:"path"`
}

func (r unlockRequest) path() (tree.Path, error) {
	if r.Session == "" {
		return "", wire.Errorf(wire.Invalid, "a directory lock belongs to a session")
	}
	return tree.ParsePath(r.Path)
}

type lockRequest struct {
	unlockRequest
	Mode string         `json:"mode"`
	Wait *wire.Duration `json:"wait"`
}

func (d *Directory) lock(ctx context.Context, r lockRequest) (any, error) {
	path, err := r.path()
	if err != nil {
		return nil, err
	} else if r.Mode != "" && r.Mode != "share" && r.Mode != "exclusive" {
		return nil, wire.Errorf(wire.Invalid, "the mode is share or exclusive, not %q", r.Mode)
	}
	wait := defaultWait
	if r.Wait != nil {
		wait = time.Duration(*r.Wait)
	}
	return struct{}{}, d.leases.Lock(ctx, r.Session, path, r.Mode != "share", wait)
}

func (d *Directory) unlock(ctx context.Context, r unlockRequest) (any, error) {
	path, err := r.path()
	if err != nil {
		return nil, err
	}
	return struct{}{}, d.leases.Unlock(ctx, r.Session, path)
}

type importRequest struct {
	XML   string `json:"xml"`
	Force bool   `json:"force"`
}

func (d *Directory) importText(ctx context.Context, r importRequest) (any, error) {
	// JSON is Unicode already, and the mark overrules what the XML declares.
	return d.Import(ctx, strings.NewReader("\ufeff"+strings.TrimPrefix(r.XML, "\ufeff")), r.Force)
}

func (d *Directory) exportText(ctx context.Context, _ struct{}) (any, error) {
	xml, f := d.export(ctx)
	if len(xml) > wire.MaxRequest {
		return nil, wire.Errorf(wire.TooLarge, "the directory is over 4 MiB: use `fwdsupervisor directory export`")
	}
	return struct {
		XML string `json:"xml"`
		wire.Freshness
	}{string(xml), f}, nil
}
