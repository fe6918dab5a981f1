package config

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/mattn/go-shellwords"
	"github.com/xrash/smetrics"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

const maxName = 128

func parseDuration(into *time.Duration, text string) (err error) {
	*into, err = wire.ParseDuration(text)
	return err
}

func parseNonNegative(into *time.Duration, text string) error {
	if err := parseDuration(into, text); err != nil || *into >= 0 {
		return err
	}
	return fmt.Errorf("%q must not be negative", text)
}

func parsePositive(into *time.Duration, text string) error {
	if err := parseDuration(into, text); err != nil || *into > 0 {
		return err
	}
	return fmt.Errorf("%q must be more than 0", text)
}

func parseSwitch(into *bool, text string) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		*into = true
	case "false", "no", "off", "0":
		*into = false
	default:
		return fmt.Errorf("%q is neither true nor false", text)
	}
	return nil
}

func parseCount(most int) func(*int, string) error {
	return func(into *int, text string) (err error) {
		if *into, err = strconv.Atoi(text); err != nil || *into < 0 || *into > most {
			return fmt.Errorf("%q is not a whole number from 0 to %d", text, most)
		}
		return nil
	}
}

func parseChoice(choices ...string) func(*string, string) error {
	return func(into *string, text string) error {
		if *into = strings.ToLower(text); !slices.Contains(choices, *into) {
			return fmt.Errorf("%q is not one of: %s", text, strings.Join(choices, ", "))
		}
		return nil
	}
}

// parseEither takes one of two words, which stand for false and true.
func parseEither(off, on string) func(*bool, string) error {
	return func(into *bool, text string) error {
		*into = strings.ToLower(text) == on
		return parseChoice(off, on)(new(string), text)
	}
}

func parseText(into *string, text string) error { *into = text; return nil }

// parsePath makes the path absolute, since the app inherits some and may
// change its working folder.
func parsePath(into *string, text string) (err error) {
	*into, err = filepath.Abs(text)
	return err
}

func parseName(longest int) func(*string, string) error {
	return func(into *string, text string) error {
		if len(text) > longest || strings.ContainsFunc(text, func(r rune) bool { return r == '/' || !unicode.IsPrint(r) }) {
			return fmt.Errorf("%q must be at most %d printable characters, with no slash", text, longest)
		}
		return parseText(into, text)
	}
}

// parseAddress takes HOST:PORT, :PORT or PORT.
func parseAddress(into *string, text string) error {
	*into = text
	if !strings.Contains(text, ":") {
		*into = ":" + text
	}
	_, port, err := net.SplitHostPort(*into)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not an address: write HOST:PORT or :PORT", text)
	}
	return nil
}

// quotedOrEscaped matches the parts of a command in which a line break is not a plain one.
var quotedOrEscaped = regexp.MustCompile(`(?s)'[^']*'|"(?:\\.|[^"\\])*"|\\.`)

// joinContinued joins each line that ends in a backslash to the next.
func joinContinued(command string) string {
	return quotedOrEscaped.ReplaceAllStringFunc(command, func(part string) string { return strings.TrimPrefix(part, "\\\n") })
}

// splitCommand splits text as a shell would, but runs and expands nothing.
func splitCommand(text string) ([]string, error) {
	parser := shellwords.NewParser()
	words, err := parser.Parse(joinContinued(text))
	switch {
	case err != nil:
		return nil, errors.New("the command has an unclosed quote or a bare parenthesis")
	case parser.Position >= 0:
		return nil, errors.New("no shell runs this command, so it cannot have ; & | < or >: wrap it in sh -c '…'")
	case len(words) == 0:
		return nil, errors.New("the command is empty")
	}
	return words, nil
}

// Nearest returns the known word that is fewest edits away from word.
func Nearest(word string, known []string) string {
	distance := func(candidate string) int { return smetrics.WagnerFischer(strings.ToLower(word), candidate, 1, 1, 2) }
	return slices.MinFunc(slices.Sorted(slices.Values(known)), func(a, b string) int { return distance(a) - distance(b) })
}
