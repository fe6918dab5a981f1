package gate

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"
)

// A field is one line of a head. name is spelt as it came, and key is canonical.
type field struct{ name, key, value string }

// fields keep the order and spelling that an http.Header loses.
type fields []field

// spareFields is room for those that a gate adds.
const spareFields = 5

func fieldsOf(header http.Header) fields {
	all := make(fields, 0, len(header)+spareFields)
	for _, key := range slices.Sorted(maps.Keys(header)) {
		if httpguts.ValidHeaderFieldName(key) {
			for _, value := range header[key] {
				all = all.with(key, value)
			}
		}
	}
	return all
}

func (f fields) with(key, value string) fields { return append(f, field{key, key, value}) }

func (f fields) without(key string) fields {
	return slices.DeleteFunc(f, func(line field) bool { return line.key == key })
}

func (f fields) has(key string) bool {
	return slices.ContainsFunc(f, func(line field) bool { return line.key == key })
}

func (f fields) addTo(header http.Header) {
	for _, line := range f {
		header[line.key] = append(header[line.key], line.value)
	}
}

// A reply is a response with its fields as they came.
type reply struct {
	*http.Response
	fields fields
}

var errHeadTooLarge = errors.New("the headers are too large")

// An input reads HTTP/1 messages. net/http parses them, and input keeps a copy of
// each head, since the parser drops, adds and respells fields.
type input struct {
	*bufio.Reader
	tap tap
}

// A tap lies beneath the buffer.
type tap struct {
	source io.Reader
	head   *bytes.Buffer // nil between heads
	limit  int
	// onSplit, unless nil, is called when a head first needs more than was buffered.
	onSplit func()
	split   bool
}

func newInput(source io.Reader, limit int) *input {
	in := &input{tap: tap{source: source, limit: limit}}
	in.Reader = bufio.NewReader(&in.tap)
	return in
}

func (t *tap) Read(p []byte) (int, error) {
	if t.head == nil {
		return t.source.Read(p)
	}
	room := t.limit - t.head.Len()
	if room <= 0 {
		return 0, errHeadTooLarge
	}
	if !t.split && t.onSplit != nil {
		t.onSplit()
	}
	t.split = true
	n, err := t.source.Read(p[:min(len(p), room)])
	t.head.Write(p[:n])
	return n, err
}

// readHead has parse read a head, and returns its fields. They are nil if a
// line is folded or has a space in its name, which servers read differently.
func (in *input) readHead(parse func() error) (fields, error) {
	head := newScratch()
	buffered, _ := in.Peek(in.Buffered())
	head.Write(buffered)
	in.tap.head, in.tap.split = head, false
	err := parse()
	in.tap.head = nil
	defer recycle(head)
	switch {
	case err == nil:
		return splitHead(string(head.Bytes()[:head.Len()-in.Buffered()])), nil
	case head.Len() >= in.tap.limit: // the parser may complain of the line that was cut
		return nil, errHeadTooLarge
	default:
		return nil, err
	}
}

// splitHead takes a head that net/http has accepted.
func splitHead(head string) fields {
	_, head, _ = strings.Cut(head, "\n")
	all := make(fields, 0, strings.Count(head, "\n")+spareFields)
	for line := range strings.Lines(head) {
		if line == "\r\n" || line == "\n" {
			break
		}
		name, value, _ := strings.Cut(line, ":")
		if !httpguts.ValidHeaderFieldName(name) {
			return nil
		}
		all = append(all, field{name, textproto.CanonicalMIMEHeaderKey(name), textproto.TrimString(value)})
	}
	return all
}

// An output writes HTTP/1 messages. A head waits for the next send, so that a
// small message takes one write.
type output struct {
	to      io.Writer
	chunked bool
	pending *bytes.Buffer
}

func (o *output) head(f fields, startLine ...string) {
	b := newScratch()
	for _, part := range startLine {
		b.WriteString(part)
	}
	b.WriteString("\r\n")
	for _, line := range f {
		b.WriteString(line.name)
		b.WriteString(": ")
		b.WriteString(line.value)
		b.WriteString("\r\n")
	}
	b.WriteString("\r\n")
	o.pending = b
}

// send writes a piece of the body, which may be empty. trailer counts only with the last.
func (o *output) send(piece []byte, last bool, trailer http.Header) error {
	b := o.pending
	if o.pending = nil; b == nil && !o.chunked {
		return write(o.to, piece)
	} else if b == nil {
		b = newScratch()
	}
	defer recycle(b)
	if !o.chunked {
		b.Write(piece)
		return write(o.to, b.Bytes())
	}
	if len(piece) > 0 {
		b.Write(strconv.AppendInt(b.AvailableBuffer(), int64(len(piece)), 16))
		b.WriteString("\r\n")
		b.Write(piece)
		b.WriteString("\r\n")
	}
	if last {
		b.WriteString("0\r\n")
		_ = trailer.WriteSubset(b, notInTrailers)
		b.WriteString("\r\n")
	}
	return write(o.to, b.Bytes())
}

var notInTrailers = map[string]bool{"Content-Length": true, "Transfer-Encoding": true, "Trailer": true}

func write(to io.Writer, p []byte) (err error) {
	if len(p) > 0 {
		_, err = to.Write(p)
	}
	return err
}

const bufferSize = 32 << 10

var (
	buffers   = sync.Pool{New: func() any { return new([bufferSize]byte) }}
	scratches = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

func newBuffer() *[bufferSize]byte { return buffers.Get().(*[bufferSize]byte) }
func newScratch() *bytes.Buffer    { return scratches.Get().(*bytes.Buffer) }

func recycle(scratch *bytes.Buffer) {
	if scratch.Reset(); scratch.Cap() <= 4*bufferSize {
		scratches.Put(scratch)
	}
}
