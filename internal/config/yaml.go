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

// eachPair visits a mapping in order, and refuses a key that is repeated.
func eachPair(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return errors.New("expected keys with values, as in \"key: value\"")
	}
	lines := make(map[string]int)
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if first, repeated := lines[strings.ToLower(key.Value)]; repeated {
			return &lineError{line: key.Line, err: fmt.Errorf("key %q is already set on line %d", key.Value, first)}
		}
		lines[strings.ToLower(key.Value)] = key.Line
		if err := at(key, key.Value, visit(key, resolve(pair[1]))); err != nil {
			return err
		}
	}
	return nil
}

// read takes a mapping. Keys match in any letter case; one with no value is as
// good as absent.
func (known keys) read(node *yaml.Node) error {
	return eachPair(node, func(key, value *yaml.Node) error {
		read, ok := known[strings.ToLower(key.Value)]
		if !ok {
			nearest := Nearest(key.Value, slices.Collect(maps.Keys(known)))
			return &lineError{line: key.Line, err: fmt.Errorf("unknown key %q; the nearest known key is %q", key.Value, nearest)}
		}
		if isNull(value) {
			return nil
		}
		return read(value)
	})
}

// scalar reads a single value with parse.
func scalar[T any](into *T, parse func(*T, string) error) reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.ScalarNode {
			return errors.New("expected a single value")
		}
		return parse(into, node.Value)
	}
}

func text(into *string) reader {
	return scalar(into, func(into *string, value string) error { *into = value; return nil })
}

// list reads a list of single values, or one of them alone.
func list(into *[]string) reader {
	return func(node *yaml.Node) error {
		items := node.Content
		if node.Kind != yaml.SequenceNode {
			items = []*yaml.Node{node}
		}
		*into = make([]string, len(items))
		for i, item := range items {
			if err := text(&(*into)[i])(resolve(item)); err != nil {
				return err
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
		if err := list(into)(node); err != nil || len(*into) > 0 {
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
