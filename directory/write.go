package directory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/store"
	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/nodeclass"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const maxChanges = 10_000

// A scalar is a JSON string, or a number or boolean as it was written.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(s))
	case '{', '[':
		return errors.New("a value is a string, a number or a boolean")
	}
	*s = scalar(data)
	return nil
}

type guard struct {
	Version *uint64 `json:"version"`
	Session string  `json:"session"`
}

type content struct {
	Path       string           `json:"path"`
	Class      string           `json:"class"`
	Value      *scalar          `json:"value"`
	Attributes []wire.Attribute `json:"attributes"`
}

type change struct {
	Op string `json:"op"`
	content
}

func (c change) edit() (tree.Edit, error) {
	path, err := tree.ParsePath(c.Path)
	if c.Op != "set" && c.Op != "delete" {
		err = wire.Errorf(wire.Invalid, "a change's op is set or delete, not %q", c.Op)
	} else if c.Op == "delete" && (c.Class != "" || c.Value != nil || c.Attributes != nil) {
		err = wire.Errorf(wire.Invalid, "a delete takes only a path")
	}
	return tree.Edit{Path: path, Delete: c.Op == "delete", Class: c.Class, Value: (*string)(c.Value), Attributes: c.Attributes}, err
}

type setRequest struct {
	content
	guard
}

func (d *Directory) set(ctx context.Context, r setRequest) (any, error) {
	return d.batch(ctx, batchRequest{[]change{{"set", r.content}}, r.guard})
}

type deleteRequest struct {
	pathRequest
	guard
}

func (d *Directory) delete(ctx context.Context, r deleteRequest) (any, error) {
	return d.batch(ctx, batchRequest{[]change{{"delete", content{Path: r.Path}}}, r.guard})
}

type batchRequest struct {
	Changes []change `json:"changes"`
	guard
}

func (d *Directory) batch(ctx context.Context, r batchRequest) (any, error) {
	if len(r.Changes) == 0 {
		return nil, wire.Errorf(wire.Invalid, "a batch needs changes")
	} else if len(r.Changes) > maxChanges {
		return nil, wire.Errorf(wire.TooLarge, "a batch has at most %d changes", maxChanges)
	}
	b := store.Batch{Version: r.Version}
	for i, c := range r.Changes {
		edit, err := c.edit()
		if err != nil && len(r.Changes) > 1 {
			return nil, fmt.Errorf("change %d: %w", i+1, err)
		} else if err != nil {
			return nil, err
		}
		b.Edits = append(b.Edits, edit)
	}
	if r.Session != "" {
		if err := d.leases.Sign(&b, r.Session); err != nil {
			return nil, err
		}
	}
	version, err := d.store.Write(ctx, b)
	if err == nil {
		d.warnOfClasses(b.Edits)
	}
	return map[string]uint64{"version": version}, err
}

// warnOfClasses logs one line at most for a batch.
func (d *Directory) warnOfClasses(edits []tree.Edit) {
	for _, e := range edits {
		if nearest := nodeclass.Misspelt(e.Class); nearest != "" {
			d.config.Log.Warn("a node's class looks misspelt, and its value is not checked", "path", e.Path, "class", e.Class, "nearest", nearest)
			return
		}
	}
}
