// Package tree is the directory in memory, and its XML.
//
// A tree is a set of numbered records. The numbers give the order of siblings,
// and a parent's is below its children's. So a change is a few records to put
// or remove, which any store can hold and any copy can replay.
package tree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// The limits of a directory.
const (
	MaxSize  = 64 << 20
	MaxDepth = 256
)

// The document, which holds the comments around the root element, and that element.
const (
	documentID = 1
	rootID     = 2
)

// A Tree can be read concurrently, but not while it is changed.
type Tree struct {
	Version uint64
	nodes   map[uint64]*Node
	lastID  uint64
	size    int // of the XML

	rendering sync.Mutex
	rendered  []byte // the last XML, from which unchanged subtrees are copied
}

// A Node is a record in its place.
type Node struct {
	*Record
	Children []*Node
	id       uint64
	depth    int
	byName   map[string]*Node
	// In the last XML, the node began offset bytes after its parent. length is 0 if it has changed since.
	offset, length int
}

// A Step puts a record, or removes a childless one if Record is nil.
type Step struct {
	ID     uint64  `json:"id"`
	Record *Record `json:"record,omitempty"`
}

// Build makes a tree of all its records.
func Build(version uint64, records map[uint64]*Record) (*Tree, error) {
	t := &Tree{Version: version, nodes: make(map[uint64]*Node, len(records))}
	for _, id := range slices.Sorted(maps.Keys(records)) {
		if _, err := t.apply(Step{id, records[id]}); err != nil {
			return nil, err
		}
	}
	if t.nodes[rootID] == nil {
		return nil, fmt.Errorf("none of the %d records is the root", len(records))
	}
	return t, nil
}

// Records is the reverse of Build.
func (t *Tree) Records() []Step {
	steps := make([]Step, 0, len(t.nodes))
	for id, n := range t.nodes {
		steps = append(steps, Step{id, n.Record})
	}
	return steps
}

// Apply takes all of the steps or none, and returns a function that takes them back.
func (t *Tree) Apply(steps []Step) (undo func(), err error) {
	j := &journal{tree: t}
	for _, step := range steps {
		if err := j.take(step); err != nil {
			j.undo()
			return nil, err
		}
	}
	return j.undo, nil
}

// A journal remembers steps and their inverses.
type journal struct {
	tree           *Tree
	steps, inverse []Step
}

func (j *journal) take(step Step) error {
	inverse, err := j.tree.apply(step)
	if err == nil {
		j.steps, j.inverse = append(j.steps, step), append(j.inverse, inverse)
	}
	return err
}

func (j *journal) undo() {
	for _, step := range slices.Backward(j.inverse) {
		_, _ = j.tree.apply(step) // an inverse always fits
	}
}

func (t *Tree) apply(step Step) (inverse Step, err error) {
	n := t.nodes[step.ID]
	if n != nil {
		t.touch(n)
	} else if step.Record != nil {
		t.touch(t.nodes[step.Record.Parent])
	}
	switch {
	case n == nil && step.Record != nil:
		return Step{ID: step.ID}, t.insert(&Node{Record: step.Record, id: step.ID})
	case n != nil && step.Record == nil && len(n.Children) == 0 && n.id > rootID:
		t.remove(n)
		return Step{n.id, n.Record}, nil
	case n != nil && step.Record != nil && step.Record.Parent == n.Parent && step.Record.Name() == n.Name():
		inverse = Step{n.id, n.Record}
		t.size -= n.size()
		n.Record = step.Record
		t.size += n.size()
		return inverse, nil
	}
	return Step{}, fmt.Errorf("record %d does not fit the tree", step.ID)
}

func (t *Tree) touch(n *Node) {
	for ; n != nil && n.length > 0; n = t.nodes[n.Parent] {
		n.length = 0
	}
}

func (t *Tree) insert(n *Node) error {
	if parent := t.nodes[n.Parent]; parent != nil {
		if parent.byName[n.Name()] != nil {
			return fmt.Errorf("there are two nodes named %q in one place", n.Name())
		} else if parent.byName == nil {
			parent.byName = map[string]*Node{}
		}
		t.size -= parent.endSize()
		parent.byName[n.Name()], n.depth = n, parent.depth+1
		parent.Children = slices.Insert(parent.Children, parent.place(n.id), n)
		t.size += parent.endSize()
	} else if n.id != documentID {
		return fmt.Errorf("record %d has no parent", n.id)
	}
	t.nodes[n.id], t.lastID = n, max(t.lastID, n.id)
	if len(n.Items) > 0 {
		t.lastID = max(t.lastID, n.Items[len(n.Items)-1].After)
	}
	t.size += n.size()
	return nil
}

func (t *Tree) remove(n *Node) {
	parent := t.nodes[n.Parent]
	t.size -= n.size() + parent.endSize()
	at := parent.place(n.id)
	parent.Children = slices.Delete(parent.Children, at, at+1)
	t.size += parent.endSize()
	delete(parent.byName, n.Name())
	delete(t.nodes, n.id)
}

func (n *Node) place(id uint64) int {
	at, _ := slices.BinarySearchFunc(n.Children, id, func(child *Node, id uint64) int { return cmp.Compare(child.id, id) })
	return at
}

// top is the node at "/": as a rule the root element, or the nameless node
// that is all it holds. A root element that is itself /server has only the
// document above it.
func (t *Tree) top() *Node {
	root := t.nodes[rootID]
	if len(root.Children) == 1 && root.Children[0].Name() == "" {
		return root.Children[0]
	} else if strings.EqualFold(root.Tag, "node") && root.Name() == "server" {
		return t.nodes[documentID]
	}
	return root
}

// Foreign says whether the XML is some other document: it has no node, and yet
// its root is not empty.
func (t *Tree) Foreign() bool {
	root := t.nodes[rootID]
	ours := root.Name() == "server" || strings.EqualFold(root.Tag, "directory")
	return len(root.Children) == 0 && (root.Mixed || len(root.Attrs) > 0 && !ours ||
		slices.ContainsFunc(root.Items, func(i item) bool { return i.Tag != "" && !i.isAttribute() }))
}

// Find returns the node at path, or nil.
func (t *Tree) Find(path Path) *Node {
	n := t.top()
	for _, name := range path.names() {
		if n = n.byName[name]; n == nil {
			return nil
		}
	}
	return n
}

// Setting finds the value of path for a server, or else the default one.
func (t *Tree) Setting(server, path string) (value, where string, ok bool) {
	for _, name := range []string{cmp.Or(server, "default"), "default"} {
		where = "/server/" + name + "/" + strings.Trim(path, "/")
		if n := t.Find(Path(where)); n != nil && len(n.Values()) > 0 {
			return n.Values()[0], where, true
		}
	}
	return "", "", false
}
