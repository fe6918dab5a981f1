package probe

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// A jsonPointer is a valid, non-empty RFC 6901 pointer.
type jsonPointer string

func parsePointer(text string) (jsonPointer, error) {
	if !strings.HasPrefix(text, "/") {
		return "", fmt.Errorf("pointer %q must start with a slash, as in /jobs/running", text)
	}
	if strings.Count(text, "~") != strings.Count(text, "~0")+strings.Count(text, "~1") {
		return "", fmt.Errorf("pointer %q must write a tilde as ~0", text)
	}
	return jsonPointer(text), nil
}

func (p jsonPointer) count(body string) (int, error) {
	var value any
	if err := json.Unmarshal([]byte(body), &value); err != nil {
		return 0, fmt.Errorf("it is not JSON: %w", err)
	}
	for token := range strings.SplitSeq(string(p[1:]), "/") {
		value = child(value, strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~"))
	}
	switch value := value.(type) {
	case nil:
		return 0, fmt.Errorf("it has no value at %s", p)
	case []any:
		return len(value), nil
	case float64, string:
		count, err := parseCount(fmt.Sprint(value))
		if err != nil {
			return 0, fmt.Errorf("at %s: %w", p, err)
		}
		return count, nil
	default:
		return 0, fmt.Errorf("the value at %s is neither a number nor an array", p)
	}
}

// child returns nil if there is none of that name.
func child(parent any, name string) any {
	switch parent := parent.(type) {
	case map[string]any:
		return parent[name]
	case []any:
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(parent) && name == strconv.Itoa(i) {
			return parent[i]
		}
	}
	return nil
}
