package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/nodeclass"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/cli/console"
)

func setNode(c *cli.Context) error {
	words, err := operands(c, escapeValues(c), 2)
	if err != nil {
		return err
	}
	class := c.String("class")
	request := map[string]any{"path": words[0], "class": class}
	if !c.Bool("lines") {
		request["value"] = words[1]
	} else if request["attributes"], request["version"], err = withLines(c, words[0], words[1]); err != nil {
		return err
	}
	if err := writeNode(c, "directory/set", request); err != nil {
		return err
	}
	if nearest := nodeclass.Misspelt(class); nearest != "" {
		fmt.Fprintf(c.App.ErrWriter, "fwdsupervisor: the node now has the class %q, whose values are not checked: did you mean %s?\n", class, nearest)
	}
	return nil
}

// withLines returns a node's attributes with the lines of text as its values,
// and the version at which it had the others.
func withLines(c *cli.Context, path, text string) (attributes []wire.Attribute, version uint64, err error) {
	var node console.DirectoryNode
	if err := call(c, "directory/get", map[string]string{"path": path}, &node); err != nil {
		return nil, 0, err
	}
	name := node.ValueName()
	isValue := func(a wire.Attribute) bool { return a.Name == name }
	first := slices.IndexFunc(node.Attributes, isValue)
	if first < 0 {
		return nil, 0, fmt.Errorf("%s has no values for --lines to replace", node.Path)
	}
	var values []wire.Attribute
	for line := range strings.Lines(text) {
		values = append(values, wire.Attribute{Name: name, Value: strings.TrimRight(line, "\r\n")})
	}
	if len(values) == 0 {
		return nil, 0, fmt.Errorf("--lines needs at least one line: `directory delete` removes %s", node.Path)
	}
	return slices.Insert(slices.DeleteFunc(node.Attributes, isValue), first, values...), node.Version, nil
}

// escapeValues puts "--" before a word such as -5 or -Xmx2g, which has one dash
// and is neither a flag nor a flag's value.
func escapeValues(c *cli.Context) (words []string) {
	flagOf := func(word string) int {
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		return slices.IndexFunc(c.Command.Flags, func(f cli.Flag) bool { return word != name && slices.Contains(f.Names(), name) })
	}
	taken := false
	for _, word := range c.Args().Slice() {
		i := flagOf(word)
		if !taken && i < 0 && strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") {
			words = append(words, "--")
		}
		words = append(words, word)
		wantsValue := i >= 0 && c.Command.Flags[i].(cli.DocGenerationFlag).TakesValue() && !strings.Contains(word, "=")
		taken = !taken && (word == "--" || wantsValue)
	}
	return words
}
