package tree

import (
	"cmp"
	"slices"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// An Edit sets or deletes the node at Path. A set changes only what it names.
type Edit struct {
	Path       Path
	Delete     bool
	Class      string
	Value      *string
	Attributes []wire.Attribute // if not nil, they replace all that the node has
}

// Plan returns the steps that make the edits, in order, and leaves t as it was.
func (t *Tree) Plan(edits []Edit) ([]Step, error) {
	j := &journal{tree: t}
	defer j.undo()
	for _, e := range edits {
		edit := j.set
		if e.Delete {
			edit = j.delete
		}
		if err := edit(e); err != nil {
			return nil, err
		}
		if err := t.checkSize(); err != nil {
			return nil, err
		}
	}
	return j.steps, nil
}

func (j *journal) delete(e Edit) error {
	n := j.tree.Find(e.Path)
	if n == nil {
		return wire.Errorf(wire.NotFound, "the directory has no %s", e.Path)
	} else if e.Path == "/" || n.id == rootID {
		return wire.Errorf(wire.Invalid, "cannot delete %s, which is the root", e.Path)
	}
	return j.prune(n)
}

func (j *journal) prune(n *Node) error {
	for len(n.Children) > 0 {
		if err := j.prune(n.Children[len(n.Children)-1]); err != nil {
			return err
		}
	}
	return j.take(Step{ID: n.id})
}

func (j *journal) set(e Edit) error {
	if e.Path == "/" {
		return wire.Errorf(wire.Invalid, "cannot set /, which is the root")
	}
	n, created, err := j.reach(e.Path)
	if err != nil {
		return err
	}
	if created && (e.Value != nil || slices.ContainsFunc(e.Attributes, func(a wire.Attribute) bool { return a.Name == "value" })) {
		e.Class = cmp.Or(e.Class, "string")
	}
	record, err := e.applyTo(*n.Record)
	if err != nil {
		return wire.Errorf(wire.Invalid, "cannot set %s: %v", e.Path, err)
	}
	return j.take(Step{n.id, record})
}

// reach creates what is missing of path as containers.
func (j *journal) reach(path Path) (n *Node, created bool, err error) {
	n = j.tree.top()
	for _, name := range path.names() {
		if created = n.byName[name] == nil; created {
			if n.id == documentID {
				return nil, false, wire.Errorf(wire.Invalid, "cannot set %s: the file's root element is /server, so it can hold nothing beside that", path)
			}
			record := &Record{Parent: n.id, Tag: "node", Attrs: attrs{{"class", "container"}, {"name", name}}}
			if err := j.take(Step{j.tree.lastID + 1, record}); err != nil {
				return nil, false, err
			}
		}
		n = n.byName[name]
	}
	return n, created, nil
}

func (e Edit) applyTo(r Record) (*Record, error) {
	if e.Value != nil && e.Attributes == nil && r.isList() {
		return nil, wire.Errorf(wire.Invalid, "it has a list of values, and one value would damage that: give them all, as attributes or with `directory set --lines`")
	}
	texts := []string{e.Class}
	if e.Class != "" {
		r.Attrs = r.Attrs.with("class", e.Class)
	}
	if e.Attributes != nil {
		r.replaceAttributes(func(string) bool { return true }, e.Attributes)
	}
	for _, a := range e.Attributes {
		if a.Name == "" {
			return nil, wire.Errorf(wire.Invalid, "an attribute needs a name")
		}
		texts = append(texts, a.Name, a.Value)
	}
	if e.Value != nil {
		r.replaceAttributes(func(name string) bool { return name == "value" }, []wire.Attribute{{Name: "value", Value: *e.Value}})
		texts = append(texts, *e.Value)
	}
	return &r, cmp.Or(checkText(texts...), r.check())
}
