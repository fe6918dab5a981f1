package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	nonBreakingSpace = "\u00a0"
	causeNonBreaking = "a non-breaking space stands where YAML needs a plain one: type the spaces again"

	// restOfLine is how much more is read after a mistake, to have its whole line.
	restOfLine = 4096
)

var (
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	tabIndent    = regexp.MustCompile(`^[ -]*\t`)
	gluedValue   = regexp.MustCompile(`^[ -]*[\w-]+:\S`)
	bracketPort  = regexp.MustCompile(`(^|[\[, ])[\w.-]+\[\d+\]`)
	// badStart finds a value that starts with a character that YAML keeps for itself.
	badStart = regexp.MustCompile("(?:^ *|[:,-] +|[\\[,])([@%`*&!|>]|- )|: +(\\[)[^\\]]*\\][^\\s,\\]}]")
)

// parseYAML returns the root of each document in file.
func parseYAML(file io.Reader) ([]*yaml.Node, error) {
	var seen bytes.Buffer
	roots, err := decodeAll(io.TeeReader(file, &seen))
	if err == nil {
		return roots, nil
	}
	text, _ := io.ReadAll(transform.NewReader(io.MultiReader(&seen, io.LimitReader(file, restOfLine)), unicode.BOMOverride(transform.Nop)))
	if explained := explain(string(text)); explained != nil {
		return nil, explained
	}
	return nil, err
}

func decodeAll(file io.Reader) (roots []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(file); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content[0])
	}
}

// explain places the mistake in text, if it has one. The parser gives no line,
// or that of the enclosing block, so this looks for the fewest lines that fail
// in the same way as all of them.
func explain(text string) error {
	lines := slices.Collect(strings.Lines(text))
	failure := func(count int) string {
		// Of a block on its first line the parser gives no line, but that of the end.
		if _, err := decodeAll(strings.NewReader("\n" + strings.Join(lines[:count], ""))); err != nil {
			return err.Error()
		}
		return ""
	}
	whole := failure(len(lines))
	if whole == "" {
		return nil
	}
	if i := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) }); i >= 0 && strings.Contains(whole, "UTF-8") {
		return &lineError{line: i + 1, err: errors.New("the text is not UTF-8, but perhaps Latin-1: save the file as UTF-8")}
	}
	i := sort.Search(len(lines), func(i int) bool { return failure(i+1) == whole })
	problem := parserPrefix.ReplaceAllString(whole, "")
	// A block that opens with "key:value" is taken for a text, which fails only at the next key.
	above := strings.TrimRight(strings.Join(lines[:i], ""), " \r\n")
	if last := strings.Count(above, "\n"); strings.Contains(problem, "mapping values") && i > 0 && gluedValue.MatchString(lines[last]) {
		i, problem = last, "expected ':'"
	}
	return &lineError{line: i + 1, err: errors.New(cause(problem, lines[i]))}
}

// cause puts the parser's problem with a line in the writer's terms. It quotes
// nothing from the line, which may have a password.
func cause(problem, line string) string {
	says := func(words string) bool { return strings.Contains(problem, words) }
	inFlow := says("expected ',' or") || says("node content")
	start := badStart.FindStringSubmatch(line)
	switch {
	case says("control characters"):
		return "the text has a control character: remove it, or save the file as UTF-8"
	case says("tab character"), tabIndent.MatchString(line):
		return "a tab indents this line: YAML takes only spaces there"
	case says("incompatible YAML"):
		return "only %YAML 1.1 can be declared: leave this line out"
	case says("unknown anchor"):
		return "no anchor above has this name: define it with &, or put a value that starts with * in quotes"
	case says("escape"), says("hexdecimal"):
		return "a backslash in double quotes starts an escape: double it, or use single quotes"
	case says("end of stream"), says("document indicator"):
		return "a quote is not closed"
	case strings.Contains(line, nonBreakingSpace):
		return causeNonBreaking
	case inFlow && bracketPort.MatchString(line):
		return `inside [ ] or { }, an address with brackets must be in quotes, as in ["host[10334]"]`
	case says("mapping values"):
		return `a value that has ": " must be in quotes; or else this line is indented too far`
	case says("expected ':'"):
		return `expected "key: value", with a space after the colon`
	case start != nil && (!inFlow || says("node content")):
		return "a value that starts with " + strings.TrimSpace(start[1]+start[2]) + " must be in quotes"
	case inFlow:
		return "a [ or { is not closed, a comma is missing, or a value inside must be in quotes, as it has one of ?[]{} or starts with a colon"
	case says("expected key"), says("'-' indicator"):
		return "this line is not indented like the others of its block, or a quote ends too early or was left open above"
	}
	return problem
}
