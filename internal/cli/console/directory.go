package console

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// WarnIfStale says so of a read.
func WarnIfStale(out io.Writer, f wire.Freshness) {
	if f.Stale {
		fmt.Fprintf(out, "fwdsupervisor: this is from a stale copy, version %d: %s\n", f.Version, f.Problem)
	}
}

// DirectoryNode is the reply to directory/get.
type DirectoryNode struct {
	Path string `json:"path"`
	wire.Node
	wire.Freshness
}

// ValueName is the name of the attributes that hold the node's values, or "" if it has none.
func (n DirectoryNode) ValueName() string {
	if n.Value != nil {
		return "value"
	} else if slices.ContainsFunc(n.Attributes, func(a wire.Attribute) bool { return a.Name == "values" }) {
		return "values"
	}
	return ""
}

// PrintValues shows each of a node's values as it is.
func PrintValues(out io.Writer, node DirectoryNode) {
	name := node.ValueName()
	for _, a := range node.Attributes {
		if a.Name == name {
			fmt.Fprintln(out, a.Value)
		}
	}
}

// DirectoryList is the reply to directory/list.
type DirectoryList struct {
	Path  string      `json:"path"`
	Nodes []wire.Node `json:"nodes"`
	wire.Freshness
}

// PrintNodes shows one child a line.
func PrintNodes(out io.Writer, list DirectoryList) {
	if len(list.Nodes) == 0 {
		fmt.Fprintf(out, "%s has no children\n", printable(list.Path))
		return
	}
	t := newTable(out)
	t.row("NAME", "CLASS", "CHILDREN", "VALUE")
	for _, node := range list.Nodes {
		var texts []string
		for _, a := range node.Attributes {
			if a.Name == "value" {
				texts = append(texts, a.Value)
			} else {
				texts = append(texts, a.Name+"="+a.Value)
			}
		}
		t.row(node.Name, node.Class, node.Children, strings.Join(texts, ", "))
	}
	t.print()
}

// PrintImported says what an import did.
func PrintImported(out io.Writer, i wire.Imported) {
	switch {
	case !i.Changed:
		fmt.Fprintf(out, "version %d is the same, so nothing was changed\n", i.Version)
	case i.Saved == "":
		fmt.Fprintf(out, "imported as version %d\n", i.Version)
	default:
		fmt.Fprintf(out, "imported as version %d; the replaced one is saved in %s\n", i.Version, printable(i.Saved))
	}
}

// DirectoryChange is the data of a directory event.
type DirectoryChange struct {
	Version uint64   `json:"version"`
	Paths   []string `json:"paths"`
	Member  string   `json:"member,omitempty"`
}

// PrintChange shows the version and a path on each line.
func PrintChange(out io.Writer, change DirectoryChange) {
	for _, path := range change.Paths {
		fmt.Fprintln(out, change.Version, printable(path))
	}
}
