package tree

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/xmlscan"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// A Record is a node without its children, so its size does not depend on
// them. Its JSON is a stored format. A record in a tree is never changed.
type Record struct {
	Parent uint64 `json:"p,omitempty"`
	Tag    string `json:"t,omitempty"`
	Attrs  attrs  `json:"a,omitempty"`
	Items  []item `json:"i,omitempty"`
	// Mixed content has text, so its white space is kept and none is added.
	Mixed bool `json:"m,omitempty"`
}

// An item is any content but a child node: a <node-attribute>, an unknown
// element, a comment or text.
type item struct {
	After uint64 `json:"o,omitempty"` // it follows the children with ids up to this
	Tag   string `json:"t,omitempty"`
	Attrs attrs  `json:"a,omitempty"`
	Raw   string `json:"r,omitempty"` // the markup inside the element, or all of it if there is no tag
}

type attrs []xmlscan.Attr

func (a attrs) index(name string) int {
	return slices.IndexFunc(a, func(attr xmlscan.Attr) bool { return strings.EqualFold(attr[0], name) })
}

func (a attrs) get(name string) string {
	if i := a.index(name); i >= 0 {
		return a[i][1]
	}
	return ""
}

// with returns a copy in which name has value.
func (a attrs) with(name, value string) attrs {
	a = slices.Clone(a)
	if i := a.index(name); i >= 0 {
		a[i][1] = value
		return a
	}
	return append(a, xmlscan.Attr{name, value})
}

func (i item) isAttribute() bool { return strings.EqualFold(i.Tag, "node-attribute") }

// Name is the node's name among its siblings.
func (r *Record) Name() string { return r.Attrs.get("name") }

// Class is the node's type, in lower case if it is one that we check.
func (r *Record) Class() string {
	class := r.Attrs.get("class")
	switch known := strings.ToLower(strings.TrimSpace(class)); known {
	case "container", "boolean", "integer", "string":
		return known
	case "":
		if !strings.EqualFold(r.Tag, "node") {
			return "container"
		}
	}
	return class
}

// Attributes are in the file's order, with each value in its usual spelling.
func (r *Record) Attributes() []wire.Attribute {
	all := []wire.Attribute{}
	for _, i := range r.Items {
		if i.isAttribute() {
			all = append(all, r.canonical(wire.Attribute{Name: i.Attrs.get("name"), Value: i.Attrs.get("value")}))
		}
	}
	return all
}

func (r *Record) canonical(a wire.Attribute) wire.Attribute {
	if a.Name == "value" {
		switch r.Class() {
		case "boolean":
			a.Value = strings.ToUpper(strings.TrimSpace(a.Value))
		case "integer":
			a.Value = strings.TrimSpace(a.Value)
		}
	}
	return a
}

// Values are the attributes named "value".
func (r *Record) Values() (values []string) {
	for _, a := range r.Attributes() {
		if a.Name == "value" {
			values = append(values, a.Value)
		}
	}
	return values
}

// isList says whether the node has several values, or keeps them under "values".
func (r *Record) isList() bool {
	count := len(r.Values())
	return count > 1 || count == 0 && slices.ContainsFunc(r.Attributes(), func(a wire.Attribute) bool { return a.Name == "values" })
}

// check never quotes a value, which may be a password.
func (r *Record) check() error {
	switch class, values := r.Class(), r.Values(); {
	case class == "container" && len(values) > 0:
		return errors.New("a container has no value")
	case class != "boolean" && class != "integer":
	case len(values) != 1:
		return fmt.Errorf("the class %s takes one value, not %d", class, len(values))
	case class == "boolean" && values[0] != "TRUE" && values[0] != "FALSE":
		return errors.New("a boolean is TRUE or FALSE")
	case class == "integer":
		if _, err := strconv.ParseInt(values[0], 10, 64); err != nil {
			return errors.New("an integer is a whole number of at most 64 bits")
		}
	}
	return nil
}

// replaceAttributes gives the attributes that match the values in wanted. Those
// that stay keep their place and whatever else their elements have.
func (r *Record) replaceAttributes(match func(name string) bool, wanted []wire.Attribute) {
	var items []item
	var after uint64
	for _, i := range r.Items {
		if i.isAttribute() && match(i.Attrs.get("name")) {
			if len(wanted) == 0 || wanted[0].Name != i.Attrs.get("name") {
				continue
			}
			i.Attrs, wanted = i.Attrs.with("value", r.canonical(wanted[0]).Value), wanted[1:]
		}
		items, after = append(items, i), i.After
	}
	for _, a := range wanted {
		items = append(items, item{After: after, Tag: "node-attribute", Attrs: attrs{{"name", a.Name}, {"value", r.canonical(a).Value}}})
	}
	r.Items = items
}
