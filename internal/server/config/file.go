package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// anchorHolder starts a key that only holds anchors, as in a compose file. Below
// the top level, such a key is more likely a header that is out of place.
const anchorHolder = "x-"

var sectionNames = []string{"lock-pools", "ready", "hooks"}

// A document is what the file says.
type document struct {
	path   string
	values map[string]value // of options
	// sections are the keys that only the file can have, each with its value.
	sections map[string][2]*yaml.Node
	warnings []string
	written  bool // it has more than comments
}

func readFile(path string) (*document, error) {
	doc := &document{path: path, values: map[string]value{}, sections: map[string][2]*yaml.Node{}}
	if path == "" {
		return doc, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()

	var key *yaml.Node
	known := keys{}
	for _, name := range sectionNames {
		known[name] = func(node *yaml.Node) error { doc.sections[name] = [2]*yaml.Node{key, node}; return nil }
	}
	for _, option := range Options() {
		known[option.Name] = func(node *yaml.Node) error {
			v, err := option.read(node)
			v.where = fmt.Sprintf("%s: line %d: %s", path, node.Line, option.Name)
			doc.values[option.Name] = v
			return err
		}
	}
	root, err := readDocument(file)
	if err == nil && root != nil {
		var s Settings
		s.warnOfSuspects(path, "", root)
		doc.warnings, doc.written = s.Warnings, true
		err = at(root, "the file", eachPair(root, func(name, value *yaml.Node) error {
			if key = name; strings.HasPrefix(strings.ToLower(key.Value), anchorHolder) {
				return nil
			}
			return known.readPair(key, value)
		}))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return doc, nil
}

// readSections fills in the placeholders, once there are ports for them.
func (s *Settings) readSections(doc *document, known keys) error {
	for _, name := range sectionNames {
		if known[name] == nil {
			continue
		}
		pair := doc.sections[name]
		node := s.expandNode(pair[1], map[*yaml.Node]*yaml.Node{})
		if s.said[name] = spell(pair[1]); node == nil {
			continue
		}
		if err := known.readPair(pair[0], node); err != nil {
			return fmt.Errorf("%s: %w", doc.path, err)
		}
	}
	return nil
}

// readDocument returns the one YAML document in file that says anything, or nil.
func readDocument(file io.Reader) (*yaml.Node, error) {
	roots, err := parseYAML(file)
	switch roots = slices.DeleteFunc(roots, isNull); len(roots) {
	case 0:
		return nil, err
	case 1:
		return roots[0], nil
	}
	return nil, &lineError{line: roots[1].Line, err: errors.New("a second document begins; the file must hold one")}
}

func (o Option) read(node *yaml.Node) (value, error) {
	v := value{texts: make([]string, 1), words: o.Shape == Command}
	read := text(&v.texts[0])
	switch o.Shape {
	case Command:
		read = command(&v.texts)
	case List:
		read = list(&v.texts, text)
	}
	err := read(node)
	return v, err
}

func (r *Ready) read(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode && trimmed(node) == "notify" {
		r.Notify = true
		return nil
	}
	err := keys{
		"http":   request(&r.HTTP, nil),
		"tcp":    scalar(&r.TCP, parseAddress),
		"exec":   command(&r.Exec),
		"notify": scalar(&r.Notify, parseSwitch),
	}.read(node)
	if err != nil {
		return err
	}
	return exactlyOne("http, tcp, exec and notify", r.HTTP != nil, r.TCP != "", r.Exec != nil, r.Notify)
}

func (s *Settings) readLockPools(node *yaml.Node) error {
	s.LockPools = make(map[string]time.Duration)
	return eachPair(node, func(name, pool *yaml.Node) error {
		var timeout time.Duration
		err := keys{"timeout": scalar(&timeout, parseLimit)}.read(pool)
		s.LockPools[name.Value] = timeout
		return err
	})
}

// parseLimit takes a duration for which 0 would make the thing useless.
func parseLimit(into *time.Duration, text string) error {
	if err := parseDuration(into, text); err != nil || *into != 0 {
		return err
	}
	return errors.New("0 leaves no time at all; write -1 for no limit")
}
