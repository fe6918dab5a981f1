package tree

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/xmlscan"
)

// XML is the tree as an indented UTF-8 document, which the caller may append to but not change.
func (t *Tree) XML() []byte { return t.render(t.Version) }

// Equal says whether two trees differ in nothing but their versions.
func (t *Tree) Equal(other *Tree) bool {
	return t.size == other.size && bytes.Equal(t.render(0), other.render(0))
}

func (t *Tree) render(version uint64) []byte {
	t.rendering.Lock()
	defer t.rendering.Unlock()
	out := t.nodes[documentID].appendContent(make([]byte, 0, t.size+256), 0, t.rendered, version)
	t.rendered = out
	return append(out[1:], '\n') // without the line break before the first line
}

// appendElement gets the last XML from the place where n began in it.
func (n *Node) appendElement(out, last []byte, version uint64) []byte {
	if n.length > 0 && n.id != rootID {
		return append(out, last[:n.length]...)
	}
	start, attrs := len(out), n.Attrs
	if n.id == rootID {
		attrs = append(slices.Clip(attrs), xmlscan.Attr{"version", strconv.FormatUint(version, 10)})
	}
	out = appendTag(out, n.Tag, attrs)
	if n.empty() {
		return append(out, "/>"...)
	}
	out = n.appendContent(append(out, '>'), start, last, version)
	return appendEnd(n.appendBreak(out, n.depth-1), n.Tag)
}

func (n *Node) empty() bool { return len(n.Items)+len(n.Children) == 0 }

func (n *Node) appendContent(out []byte, start int, last []byte, version uint64) []byte {
	items, children := n.Items, n.Children
	for len(items)+len(children) > 0 {
		out = n.appendBreak(out, n.depth)
		if len(children) == 0 || len(items) > 0 && items[0].After < children[0].id {
			out, items = items[0].append(out), items[1:]
		} else {
			child, at := children[0], len(out)
			out, children = child.appendElement(out, last[child.offset:], version), children[1:]
			child.offset, child.length = at-start, len(out)-at
		}
	}
	return out
}

func (n *Node) appendBreak(out []byte, level int) []byte {
	if n.Mixed {
		return out
	}
	out = append(out, '\n')
	for range level {
		out = append(out, "  "...)
	}
	return out
}

func (i item) append(out []byte) []byte {
	if i.Tag == "" {
		return append(out, i.Raw...)
	}
	out = appendTag(out, i.Tag, i.Attrs)
	if i.Raw == "" {
		return append(out, "/>"...)
	}
	return appendEnd(append(append(out, '>'), i.Raw...), i.Tag)
}

func appendTag(out []byte, tag string, attrs attrs) []byte {
	out = append(append(out, '<'), tag...)
	for _, a := range attrs {
		out = append(append(append(out, ' '), a[0]...), `="`...)
		out = append(appendEscaped(out, a[1]), '"')
	}
	return out
}

func appendEnd(out []byte, tag string) []byte {
	return append(append(append(out, "</"...), tag...), '>')
}

var escapes = [...]string{'<': "&lt;", '>': "&gt;", '&': "&amp;", '"': "&quot;", '\n': "&#10;", '\r': "&#13;", '\t': "&#9;"}

func appendEscaped(out []byte, value string) []byte {
	for _, c := range []byte(value) {
		if int(c) < len(escapes) && escapes[c] != "" {
			out = append(out, escapes[c]...)
		} else {
			out = append(out, c)
		}
	}
	return out
}

// size is at least what n adds to the XML, without its children.
func (n *Node) size() int {
	var scratch [256]byte
	size := 1 + 2*max(0, n.depth-1) + len(appendTag(scratch[:0], n.Tag, n.Attrs)) + len("/>") + n.endSize()
	for _, i := range n.Items {
		size += len(i.append(n.appendBreak(scratch[:0], n.depth)))
	}
	return size
}

// endSize is what an end tag on its own line takes beyond the slash of <a/>.
func (n *Node) endSize() int {
	if n.empty() {
		return 0
	}
	return 2*max(0, n.depth-1) + len(n.Tag) + len("</>")
}
