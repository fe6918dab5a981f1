package machine

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
)

const (
	// window is how much of a stream a codec holds, unless one text is longer.
	window = 32 << 10
	// maxText is more than any text, so that a damaged length cannot use up the memory.
	maxText = 64 << 20
)

// A codec writes or reads varints and length-prefixed strings. Each type lists
// its fields once, in a code method that serves both directions. Writing changes
// no field, since a View shares some with the machine.
type codec struct {
	format  int    // a cluster version
	data    []byte // yet to be read, or to be passed to sink
	reading bool
	err     error

	// For a stream.
	source  io.Reader // nil once data has the rest
	buffer  []byte    // of data, when reading
	sink    io.Writer
	written int64
}

func encode(format int, code func(*codec)) []byte {
	x := &codec{format: format, data: make([]byte, 0, 128)}
	number(x, &format)
	code(x)
	return x.data
}

func encodeTo(sink io.Writer, format int, code func(*codec)) (int64, error) {
	x := &codec{format: format, sink: sink}
	number(x, &format)
	code(x)
	x.flush()
	return x.written, x.err
}

func (x *codec) flush() {
	if x.err == nil {
		var n int
		n, x.err = x.sink.Write(x.data)
		x.written += int64(n)
	}
	x.data = x.data[:0]
}

// read takes all of x's data or source.
func (x *codec) read(what string, code func(*codec)) error {
	x.reading = true
	number(x, &x.format)
	if x.err == nil && (x.format < roster.FirstVersion || x.format > roster.LatestVersion) {
		return fmt.Errorf("cannot read a %s of format %d: this program knows formats up to %d", what, x.format, roster.LatestVersion)
	}
	code(x)
	x.require(!x.has(1), "bytes after the end")
	if x.err != nil {
		return fmt.Errorf("cannot read a %s: %w", what, x.err)
	}
	return nil
}

// has reports whether n more bytes can be read, and brings them into data.
func (x *codec) has(n int) bool {
	if len(x.data) < n && x.source != nil {
		x.fill(n)
	}
	return len(x.data) >= n
}

func (x *codec) fill(n int) {
	if len(x.buffer) < n {
		x.buffer = make([]byte, n+window)
	}
	x.data = x.buffer[:copy(x.buffer, x.data)]
	for len(x.data) < n && x.source != nil {
		got, err := x.source.Read(x.buffer[len(x.data):])
		x.data = x.buffer[:len(x.data)+got]
		if err == io.EOF {
			x.source = nil
		} else if err != nil {
			x.fail(err)
		}
	}
}

func (x *codec) fail(err error) { x.err, x.data, x.source = err, nil, nil }

// require fails a read unless ok. All that is read afterwards is zero.
func (x *codec) require(ok bool, problem string) bool {
	if !ok && x.reading && x.err == nil {
		x.fail(errors.New(problem))
	}
	return ok
}

func number[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int64 | ~int](x *codec, fields ...*T) {
	for _, field := range fields {
		if !x.reading {
			x.data = binary.AppendUvarint(x.data, uint64(*field))
			continue
		}
		x.has(binary.MaxVarintLen64)
		if value, size := binary.Uvarint(x.data); x.require(size > 0 && uint64(T(value)) == value, "bad number") {
			*field, x.data = T(value), x.data[size:]
		}
	}
}

func (x *codec) flag(field *bool) {
	var bit uint8
	if *field {
		bit = 1
	}
	if number(x, &bit); x.reading {
		*field = bit != 0
	}
}

// length codes a count of things that take at least a byte each.
func (x *codec) length(n int) int {
	number(x, &n)
	if x.reading && !x.require(n >= 0 && (n <= len(x.data) || x.source != nil), "cut short") {
		return 0
	}
	return n
}

func (x *codec) text(fields ...*string) {
	for _, field := range fields {
		n := x.length(len(*field))
		if !x.reading {
			if x.data = append(x.data, *field...); x.sink != nil && len(x.data) >= window {
				x.flush()
			}
		} else if x.require(n <= maxText && x.has(n), "cut short") {
			*field, x.data = string(x.data[:n]), x.data[n:]
		}
	}
}

func (x *codec) texts(field *[]string) {
	sequence(x, field, func(item *string, x *codec) { x.text(item) })
}

func sequence[T any](x *codec, field *[]T, code func(*T, *codec)) {
	n := x.length(len(*field))
	if x.reading && n > 0 {
		*field = make([]T, 0, min(n, 1024)) // a stream has yet to show that n is true
	}
	for i := 0; i < n && x.err == nil; i++ {
		if x.reading {
			var zero T
			*field = append(*field, zero)
		}
		code(&(*field)[i], x)
	}
}
