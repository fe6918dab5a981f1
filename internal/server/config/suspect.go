package config

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	curlyQuoted = regexp.MustCompile(`(^|[ =])[“”„‘]`)
	coreTags    = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!seq", "!!map", "!!merge"}
)

// warnOfSuspects names the values under node that are good YAML, but seldom
// mean what their writer did. key is the one whose value node is.
func (s *Settings) warnOfSuspects(path, key string, node *yaml.Node) {
	if reason := suspect(key, node); reason != "" {
		s.warn("%s: line %d: %s", path, node.Line, reason)
	}
	for i, child := range node.Content {
		key := ""
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			key = strings.ToLower(node.Content[i-1].Value)
		}
		s.warnOfSuspects(path, key, child)
	}
}

func suspect(key string, node *yaml.Node) string {
	plain := node.Kind == yaml.ScalarNode && node.Style == 0
	switch {
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(coreTags, node.Tag):
		return "the tag does nothing, and what follows is taken as it stands; put a value that starts with ! in quotes"
	case plain && node.Anchor != "" && node.Value == "":
		return "this is an anchor with no value; put a value that starts with & in quotes"
	case plain && curlyQuoted.MatchString(node.Value):
		return `a curly quote is part of the value; to quote, write " or '`
	case plain && strings.Contains(node.Value, nonBreakingSpace):
		return "a non-breaking space is part of the value, and does not separate words"
	case node.Style&yaml.LiteralStyle != 0 && (key == "exec" || key == "stop-command") && hasSeveralLines(node.Value):
		return "these lines are one command, as no shell runs them; write > for | if that is meant, or else wrap them in sh -c '…'"
	}
	return ""
}

func hasSeveralLines(command string) bool {
	return strings.Contains(quotedOrEscaped.ReplaceAllString(strings.TrimSpace(command), ""), "\n")
}
