package store

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
)

// A page is a reply with a part of a listing, or all of it. Its rows are made
// only as they are written.
type page struct {
	listing
	start, end int
	next       string // the cursor of the page after, if there is one

	field   string // of the rows in an object; empty for a bare list
	counted bool   // it has the field "total"
}

// WriteJSON spares a long reply being whole in memory.
func (p page) WriteJSON(w io.Writer) (err error) {
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	if p.field != "" {
		_, _ = fmt.Fprintf(out, `{%q:`, p.field)
	}
	_ = out.WriteByte('[')
	var row bytes.Buffer
	encoder, separator := json.NewEncoder(&row), ""
	write := func(value any) {
		row.Reset()
		row.WriteString(separator)
		if err = cmp.Or(err, encoder.Encode(value)); err == nil {
			_, err = out.Write(row.Bytes()[:row.Len()-1]) // without the newline
		}
		separator = ","
	}
	for i := p.start; i < p.end && err == nil; i++ {
		p.rows(i, write)
	}
	_ = out.WriteByte(']')
	if p.field != "" {
		if p.next != "" {
			_, _ = fmt.Fprintf(out, `,"next":%q`, p.next)
		}
		if p.counted {
			_, _ = fmt.Fprintf(out, `,"total":%d`, p.total)
		}
		_ = out.WriteByte('}')
	}
	return cmp.Or(err, out.Flush())
}

func (p page) MarshalJSON() ([]byte, error) {
	var whole bytes.Buffer
	err := p.WriteJSON(&whole)
	return whole.Bytes(), err
}
