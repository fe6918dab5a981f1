package probe

import (
	"fmt"
	"strconv"
	"strings"
)

// A series is a metric's name with labels, as Prometheus's text format writes
// it. The official parser would add protobuf to every start of the supervisor.
type series struct {
	name   string
	labels map[string]string
}

// A selector picks the series that have its name and at least its labels.
type selector struct {
	series
	text string
}

func parseSelector(text string) (selector, error) {
	s, rest, ok := cutSeries(strings.TrimSpace(text))
	if !ok || rest != "" {
		return selector{}, fmt.Errorf(`metric %q must have the form name or name{label="value",...}`, text)
	}
	return selector{s, text}, nil
}

func (s selector) count(body string) (int, error) {
	sum, found := 0.0, false
	for line := range strings.Lines(body) {
		line = strings.TrimSpace(line)
		if name, _ := cutName(line); name != s.name {
			continue
		}
		sample, rest, ok := cutSeries(line)
		fields := strings.Fields(rest) // the value, then perhaps a timestamp
		if !ok || len(fields) == 0 {
			return 0, fmt.Errorf("a line of metric %s is malformed", s.name)
		}
		if !s.selects(sample) {
			continue
		}
		amount, err := parseAmount(fields[0])
		if err != nil {
			return 0, fmt.Errorf("metric %s: %w", s.text, err)
		}
		sum, found = sum+amount, true
	}
	if !found {
		return 0, fmt.Errorf("it has no metric %s", s.text)
	}
	return roundUp(sum), nil
}

func (s selector) selects(sample series) bool {
	for label, value := range s.labels {
		if sample.labels[label] != value {
			return false
		}
	}
	return true
}

func cutSeries(text string) (s series, rest string, ok bool) {
	s.name, rest = cutName(text)
	rest, labelled := cutSymbol(rest, "{")
	if s.name == "" || !labelled {
		return s, rest, s.name != ""
	}
	s.labels = map[string]string{}
	for {
		if rest, ok = cutSymbol(rest, "}"); ok {
			return s, rest, true
		}
		var label string
		label, rest = cutName(rest)
		if rest, ok = cutSymbol(rest, "="); !ok || label == "" {
			return s, "", false
		}
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return s, "", false
		}
		s.labels[label], _ = strconv.Unquote(quoted)
		rest, _ = cutSymbol(rest[len(quoted):], ",")
	}
}

func cutName(text string) (name, rest string) {
	rest = strings.TrimLeftFunc(text, func(c rune) bool {
		return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == ':' || c == '.'
	})
	if rest != "" && !strings.ContainsRune("{= \t", rune(rest[0])) {
		return "", text
	}
	return text[:len(text)-len(rest)], rest
}

// cutSymbol skips symbol, if it comes next, and the spaces around it.
func cutSymbol(text, symbol string) (rest string, found bool) {
	rest, found = strings.CutPrefix(strings.TrimSpace(text), symbol)
	return strings.TrimSpace(rest), found
}
