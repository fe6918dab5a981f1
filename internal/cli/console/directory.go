package console

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Freshness is part of every reply to a read of the directory.
type Freshness struct {
	Version uint64 `json:"version"`
	Stale   bool   `json:"stale"`
	Problem string `json:"problem,omitempty"`
}

// Warn says so if the read was stale.
func (f Freshness) Warn(out io.Writer) {
	if f.Stale {
		fmt.Fprintf(out, "fwdsupervisor: this is from a stale copy, version %d: %s\n", f.Version, f.Problem)
	}
}

// An Attribute is one of a node's. Names may repeat.
type Attribute struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type directoryNode struct {
	Name       string      `json:"name"`
	Class      string      `json:"class"`
	Value      *string     `json:"value,omitempty"`
	Attributes []Attribute `json:"attributes"`
	Children   int         `json:"children"`
}

// ValueName is the name of the attributes that hold the node's values, or "" if it has none.
func (n directoryNode) ValueName() string {
	if n.Value != nil {
		return "value"
	} else if slices.ContainsFunc(n.Attributes, func(a Attribute) bool { return a.Name == "values" }) {
		return "values"
	}
	return ""
}

// DirectoryNode is the reply to directory/get.
type DirectoryNode struct {
	Path string `json:"path"`
	directoryNode
	Freshness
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
	Path  string          `json:"path"`
	Nodes []directoryNode `json:"nodes"`
	Freshness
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

// Imported is the reply to an import.
type Imported struct {
	Version uint64 `json:"version"`
	Changed bool   `json:"changed"`
	Saved   string `json:"saved,omitempty"`
}

// PrintImported says what an import did.
func PrintImported(out io.Writer, i Imported) {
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
