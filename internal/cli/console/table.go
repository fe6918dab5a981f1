package console

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// printable quotes text that could break a table or command a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// A table lines its rows up in columns.
type table struct{ writer *tabwriter.Writer }

func newTable(out io.Writer) table { return table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = printable(fmt.Sprint(cell))
	}
	fmt.Fprintln(t.writer, strings.TrimRight(strings.Join(texts, "\t"), "\t"))
}

func (t table) print() { _ = t.writer.Flush() }

func age(d wire.Duration) time.Duration { return time.Duration(d).Round(time.Second) }

func limit(d wire.Duration) string {
	if d < 0 {
		return "no limit"
	}
	return time.Duration(d).String()
}
