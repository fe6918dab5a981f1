package directory

import (
	"cmp"
	"context"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

func (d *Directory) read(ctx context.Context, read func(*tree.Tree)) (f wire.Freshness) {
	if err := d.store.Refresh(ctx); err != nil {
		f.Stale, f.Problem = true, err.Error()
	}
	d.store.View(func(t *tree.Tree) {
		f.Version = t.Version
		read(t)
	})
	return f
}

func describe(n *tree.Node) wire.Node {
	d := wire.Node{Name: n.Name(), Class: n.Class(), Attributes: n.Attributes(), Children: len(n.Children)}
	if values := n.Values(); len(values) > 0 {
		d.Value = &values[0]
	}
	return d
}

type pathRequest struct {
	Path string `json:"path"`
}

type found struct {
	Path tree.Path `json:"path"`
	wire.Freshness
}

func (d *Directory) find(ctx context.Context, text string, read func(*tree.Node)) (f found, err error) {
	if f.Path, err = tree.ParsePath(text); err != nil {
		return f, err
	}
	var n *tree.Node
	f.Freshness = d.read(ctx, func(t *tree.Tree) {
		if n = t.Find(f.Path); n != nil {
			read(n)
		}
	})
	if n == nil && f.Stale {
		return f, wire.Errorf(wire.NotFound, "this node's stale copy of the directory has no %s: %s", f.Path, f.Problem)
	} else if n == nil {
		return f, wire.Errorf(wire.NotFound, "the directory has no %s", f.Path)
	}
	return f, nil
}

func (d *Directory) get(ctx context.Context, r pathRequest) (_ any, err error) {
	var reply struct {
		wire.Node
		found
	}
	reply.found, err = d.find(ctx, r.Path, func(n *tree.Node) { reply.Node = describe(n) })
	return reply, err
}

func (d *Directory) list(ctx context.Context, r pathRequest) (_ any, err error) {
	var reply struct {
		Nodes []wire.Node `json:"nodes"`
		found
	}
	reply.found, err = d.find(ctx, cmp.Or(r.Path, "/"), func(n *tree.Node) {
		reply.Nodes = make([]wire.Node, len(n.Children))
		for i, child := range n.Children {
			reply.Nodes[i] = describe(child)
		}
	})
	return reply, err
}

func (d *Directory) status(ctx context.Context, _ struct{}) (any, error) {
	kind := "file"
	if d.config.Redis != "" {
		kind = "redis"
	}
	return struct {
		Store string `json:"store"`
		File  string `json:"file,omitempty"`
		wire.Freshness
	}{kind, d.config.File, d.read(ctx, func(*tree.Tree) {})}, nil
}
