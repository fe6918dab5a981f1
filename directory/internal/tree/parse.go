package tree

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/xmlscan"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// maxVersion leaves room below 2^53, where the numbers of Lua and JSON stop being exact.
const maxVersion = 1e15

// ErrTooLarge refuses a directory over MaxSize.
var ErrTooLarge error = &wire.Error{Code: wire.TooLarge, Message: "a directory is limited to 64 MiB of XML"}

// ReadAll reads as much as Parse accepts.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(data) > MaxSize {
		return nil, ErrTooLarge
	}
	return data, err
}

// checkSize leaves room for the version and a copy's stamp, so that whatever
// is written can be read again.
func (t *Tree) checkSize() error {
	if t.size > MaxSize-256 {
		return ErrTooLarge
	}
	return nil
}

// Parse reads a directory. Its errors name their line.
func Parse(data []byte) (*Tree, error) {
	document := &Record{}
	p := &parser{records: []*Record{nil, document}, lines: []int{0, 1}, open: []uint64{documentID}}
	// Beyond the nodes come the root, a nameless top, and an attribute with its content.
	if err := xmlscan.Scan(data, MaxDepth+8, p.visit); err != nil {
		return nil, err
	}
	dropBlanks(document)
	return p.build()
}

type parser struct {
	records []*Record // by id
	lines   []int
	open    []uint64
	nested  int // depth within an item
	inner   []byte
}

func (p *parser) visit(t xmlscan.Token) error {
	id := p.open[len(p.open)-1]
	r, last := p.records[id], uint64(len(p.records)-1)
	switch {
	case p.nested > 0:
		p.visitInner(t, &r.Items[len(r.Items)-1])
	case t.Kind == xmlscan.Start && (id == documentID || strings.EqualFold(t.Tag, "node")):
		p.records = append(p.records, &Record{Parent: id, Tag: t.Tag, Attrs: t.Attrs})
		p.lines, p.open = append(p.lines, t.Line), append(p.open, last+1)
	case t.Kind == xmlscan.Start:
		i := item{After: last, Tag: t.Tag, Attrs: t.Attrs}
		if i.isAttribute() && i.Attrs.get("name") == "" {
			return xmlscan.Errorf(t.Line, "a <node-attribute> needs a name")
		}
		r.Items, p.nested = append(r.Items, i), 1
	case t.Kind == xmlscan.End:
		dropBlanks(r)
		p.open = p.open[:len(p.open)-1]
	default:
		r.Items = append(r.Items, item{After: last, Raw: string(t.Raw)})
		r.Mixed = r.Mixed || t.Kind == xmlscan.Text && !xmlscan.Blank(t.Raw)
	}
	return nil
}

func (p *parser) visitInner(t xmlscan.Token, i *item) {
	switch t.Kind {
	case xmlscan.Start:
		p.nested++
	case xmlscan.End:
		p.nested--
	}
	if p.nested > 0 {
		p.inner = append(p.inner, t.Raw...)
	} else {
		i.Raw, p.inner = string(p.inner), p.inner[:0]
	}
}

func dropBlanks(r *Record) {
	if !r.Mixed {
		r.Items = append([]item(nil), slices.DeleteFunc(r.Items, func(i item) bool {
			return i.Tag == "" && xmlscan.Blank([]byte(i.Raw))
		})...)
	}
}

func (p *parser) build() (*Tree, error) {
	t := &Tree{nodes: make(map[uint64]*Node, len(p.records))}
	var err error
	if t.Version, err = takeVersion(p.records[rootID]); err != nil {
		return nil, xmlscan.Errorf(p.lines[rootID], "the root's version must be a whole number of at most 15 digits")
	}
	for id := documentID; id < len(p.records); id++ {
		if _, err := t.apply(Step{uint64(id), p.records[id]}); err != nil {
			return nil, xmlscan.Errorf(p.lines[id], "%v", err)
		}
	}
	top := t.top()
	for id := top.id + 1; id < uint64(len(p.records)); id++ {
		if n := t.nodes[id]; n.Name() == "" {
			return nil, xmlscan.Errorf(p.lines[id], "a <node> needs a name")
		} else if n.depth-top.depth > MaxDepth {
			return nil, wire.Errorf(wire.TooLarge, "line %d: a directory has at most %d levels", p.lines[id], MaxDepth)
		} else if err := n.check(); err != nil {
			return nil, xmlscan.Errorf(p.lines[id], "node %q: %v", n.Name(), err)
		}
	}
	return t, t.checkSize()
}

// takeVersion moves the version out of the root's record, which would
// otherwise change with every write.
func takeVersion(root *Record) (uint64, error) {
	at := slices.IndexFunc(root.Attrs, func(a xmlscan.Attr) bool { return a[0] == "version" })
	if at < 0 {
		return 0, nil
	}
	version, err := strconv.ParseUint(strings.TrimSpace(root.Attrs[at][1]), 10, 64)
	if version >= maxVersion {
		return 0, strconv.ErrRange
	}
	root.Attrs = slices.Delete(root.Attrs, at, at+1)
	return version, err
}
