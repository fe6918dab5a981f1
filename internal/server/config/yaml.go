package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A reader takes one YAML value.
type reader func(node *yaml.Node) error

// keys maps the keys that a mapping may have to their readers.
type keys map[string]reader

// lineError is a mistake at a known line of the file.
type lineError struct {
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

// at places err at node, unless it already has a closer place.
func at(node *yaml.Node, what string, err error) error {
	if _, placed := errors.AsType[*lineError](err); placed || err == nil {
		return err
	}
	return &lineError{line: node.Line, err: fmt.Errorf("%s: %w", what, err)}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

// eachPair visits a mapping in order, and then what it merges with "<<" and has
// not set itself. It refuses a key that is repeated.
func eachPair(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	w := pairWalk{visit: visit, set: make(map[string]bool), walked: make(map[*yaml.Node]bool)}
	return w.walk(node)
}

type pairWalk struct {
	visit  func(key, value *yaml.Node) error
	set    map[string]bool
	walked map[*yaml.Node]bool // a mapping that is merged again adds nothing
}

func (w pairWalk) walk(node *yaml.Node) error {
	if isNull(node) || w.walked[node] {
		return nil
	}
	w.walked[node] = true
	if node.Kind != yaml.MappingNode {
		return notMapping(node)
	}
	lines := make(map[string]int)
	var merged []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		name := strings.ToLower(key.Value)
		if first, repeated := lines[name]; repeated {
			return &lineError{line: pair[0].Line, err: fmt.Errorf("key %q is already set on line %d", key.Value, first)}
		}
		lines[name] = pair[0].Line
		if key.Tag == "!!merge" {
			merged = itemsOf(value)
		} else if !w.set[name] {
			w.set[name] = true
			if err := at(pair[0], key.Value, w.visit(key, value)); err != nil {
				return err
			}
		}
	}
	for _, other := range merged {
		if err := at(other, "<<", w.walk(resolve(other))); err != nil {
			return err
		}
	}
	return nil
}

func notMapping(node *yaml.Node) error {
	if strings.Contains(node.Value, nonBreakingSpace) {
		return errors.New(causeNonBreaking)
	}
	return errors.New("expected keys with values, as in \"key: value\"")
}

// read takes a mapping. Keys match in any letter case; one with no value is as
// good as absent.
func (known keys) read(node *yaml.Node) error { return eachPair(node, known.readPair) }

func (known keys) readPair(key, value *yaml.Node) error {
	read, ok := known[strings.ToLower(key.Value)]
	switch {
	case !ok:
		return &lineError{line: key.Line, err: known.unknown(key.Value, value)}
	case isNull(value):
		return nil
	}
	return read(value)
}

func (known keys) unknown(key string, value *yaml.Node) error {
	switch {
	case strings.Contains(key, nonBreakingSpace):
		return errors.New(causeNonBreaking)
	case isNull(value) && strings.ContainsAny(key, ":/=@ "):
		// This is the rest of a value, perhaps with a password.
		return errors.New("inside { }, a key needs a space after its colon, and a value that has a comma must be in quotes")
	}
	return fmt.Errorf("unknown key %q; the nearest known key is %q", key, Nearest(key, slices.Collect(maps.Keys(known))))
}

// trimmed is a value without the line break that ends a block scalar, with
// which a glob or a prefix would match nothing.
func trimmed(node *yaml.Node) string {
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		return strings.TrimRight(node.Value, "\n")
	}
	return node.Value
}

func requireScalar(node *yaml.Node) error {
	switch node.Kind {
	case yaml.ScalarNode:
		return nil
	case yaml.MappingNode:
		return errors.New(`expected a single value; one that has ": " or starts with { must be in quotes`)
	}
	return errors.New("expected a single value; one that starts with [ must be in quotes")
}

// scalar reads a single value with parse.
func scalar[T any](into *T, parse func(*T, string) error) reader {
	return func(node *yaml.Node) error {
		if err := requireScalar(node); err != nil {
			return err
		}
		return parse(into, trimmed(node))
	}
}

// verbatim reads a text that is passed on, and so keeps its last line break.
func verbatim(into *string) reader {
	return func(node *yaml.Node) error {
		*into = node.Value
		return requireScalar(node)
	}
}

func text(into *string) reader { return scalar(into, parseText) }

// itemsOf returns the items of a list, or else node alone.
func itemsOf(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// list reads a list of single values, or one of them alone.
func list(into *[]string, read func(*string) reader) reader {
	return func(node *yaml.Node) error {
		items := itemsOf(node)
		*into = make([]string, len(items))
		for i, item := range items {
			if err := read(&(*into)[i])(resolve(item)); err != nil {
				return at(item, fmt.Sprintf("item %d", i+1), err)
			}
		}
		return nil
	}
}

// command reads a list of words, or a line to split into words.
func command(into *[]string) reader {
	return func(node *yaml.Node) (err error) {
		if node.Kind == yaml.ScalarNode {
			*into, err = splitCommand(node.Value)
			return err
		}
		if err := list(into, verbatim)(node); err != nil || len(*into) > 0 {
			return err
		}
		return errors.New("the command is empty")
	}
}

// exactlyOne checks that one of the named alternatives was chosen.
func exactlyOne(names string, chosen ...bool) error {
	if len(slices.DeleteFunc(chosen, func(is bool) bool { return !is })) != 1 {
		return fmt.Errorf("needs exactly one of %s", names)
	}
	return nil
}
