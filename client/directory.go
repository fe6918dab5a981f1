package client

import (
	"context"
	"unicode/utf8"
)

// Directory is FWD's tree of settings. A path is like /server/default/cluster-mode.
type Directory struct {
	client  *Client
	session string
}

// Directory returns the directory. Its writes fail with Locked under any lock.
func (c *Client) Directory() *Directory { return &Directory{client: c} }

// Directory returns the directory as the holder of this session's locks. Its
// writes under one that was lost fail with LockLost.
func (s *Session) Directory() *Directory { return &Directory{client: s.client, session: s.id} }

// Node is a node of the directory, as it was read.
type Node struct {
	Name, Class string
	// Value is that of the first attribute named "value". A boolean's is TRUE or FALSE.
	Value      string
	Attributes []Attribute
	// Children is how many it has.
	Children int
}

// Attribute is one of a node's attributes. Names may repeat.
type Attribute struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Freshness says which directory a read saw.
type Freshness struct {
	Version uint64
	// Stale says that it was this node's copy, which may lack changes. Problem says why.
	Stale   bool
	Problem string
}

// Get fails with NotFound if there is no such node.
func (d *Directory) Get(ctx context.Context, path string) (Node, Freshness, error) {
	reply, err := fetch[struct {
		Node
		Freshness
	}](ctx, d.client.link, newRequest("directory/get").text("path", path))
	return reply.Node, reply.Freshness, err
}

// List returns a node's children, in order.
func (d *Directory) List(ctx context.Context, path string) ([]Node, Freshness, error) {
	reply, err := fetch[struct {
		Nodes []Node
		Freshness
	}](ctx, d.client.link, newRequest("directory/list").text("path", path))
	return reply.Nodes, reply.Freshness, err
}

// Edit is one change of a batch. Unless it deletes, it sets the fields that are
// not zero, and creates what is missing of its path.
type Edit struct {
	Path   string
	Delete bool
	// Class is by default the one that the node has, or else string or container.
	Class string
	Value *string
	// Attributes, unless nil, replace all that the node has.
	Attributes []Attribute
}

// Set is Apply for one node's value.
func (d *Directory) Set(ctx context.Context, path, value string, guards ...Guard) (version uint64, err error) {
	return d.Apply(ctx, []Edit{{Path: path, Value: &value}}, guards...)
}

// Delete is Apply for removing one node and all below it.
func (d *Directory) Delete(ctx context.Context, path string, guards ...Guard) (version uint64, err error) {
	return d.Apply(ctx, []Edit{{Path: path, Delete: true}}, guards...)
}

// Apply makes all of the edits or none, and returns the directory's new version.
// The one guard that it takes is IfVersion, with the version of the whole directory.
func (d *Directory) Apply(ctx context.Context, edits []Edit, guards ...Guard) (version uint64, err error) {
	changes := make([]map[string]any, len(edits))
	for i, e := range edits {
		if !e.isUnicode() {
			return 0, errorf(Invalid, "the edit of %.100q has text that is not valid UTF-8", e.Path)
		}
		changes[i] = map[string]any{"op": "set", "path": e.Path, "class": e.Class, "value": e.Value, "attributes": e.Attributes}
		if e.Delete {
			changes[i]["op"] = "delete"
		}
	}
	r := newRequest("directory/batch").value("changes", changes).text("session", d.session)
	for i, g := range guards {
		if i > 0 || g.version == nil {
			return 0, errorf(Invalid, "a write to the directory takes no guard but one IfVersion")
		}
		r.number("version", *g.version)
	}
	reply, err := fetch[struct{ Version uint64 }](ctx, d.client.link, r)
	return reply.Version, err
}

// isUnicode finds what encoding/json would silently replace.
func (e Edit) isUnicode() bool {
	valid := utf8.ValidString(e.Path) && utf8.ValidString(e.Class) && (e.Value == nil || utf8.ValidString(*e.Value))
	for _, a := range e.Attributes {
		valid = valid && utf8.ValidString(a.Name) && utf8.ValidString(a.Value)
	}
	return valid
}
