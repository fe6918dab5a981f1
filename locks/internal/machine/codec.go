package machine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/fwdsupervisor/fwdsupervisor/internal/roster"
)

// A codec writes or reads varints and length-prefixed strings. Each type lists
// its fields once, in a code method that serves both directions.
type codec struct {
	format  int // a cluster version
	data    []byte
	reading bool
	err     error
}

func encode(format int, code func(*codec)) []byte {
	x := &codec{format: format, data: make([]byte, 0, 128)}
	number(x, &format)
	code(x)
	return x.data
}

func decode(what string, data []byte, code func(*codec)) error {
	x := &codec{data: data, reading: true}
	number(x, &x.format)
	if x.err == nil && (x.format < roster.FirstVersion || x.format > roster.LatestVersion) {
		return fmt.Errorf("cannot read a %s of format %d: this program knows formats up to %d", what, x.format, roster.LatestVersion)
	}
	code(x)
	x.require(len(x.data) == 0, "bytes after the end")
	if x.err != nil {
		return fmt.Errorf("cannot read a %s: %w", what, x.err)
	}
	return nil
}

// require fails a read unless ok. All that is read afterwards is zero.
func (x *codec) require(ok bool, problem string) bool {
	if !ok && x.reading && x.err == nil {
		x.err, x.data = errors.New(problem), nil
	}
	return ok
}

func number[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int64 | ~int](x *codec, fields ...*T) {
	for _, field := range fields {
		if !x.reading {
			x.data = binary.AppendUvarint(x.data, uint64(*field))
		} else if value, size := binary.Uvarint(x.data); x.require(size > 0 && uint64(T(value)) == value, "bad number") {
			*field, x.data = T(value), x.data[size:]
		}
	}
}

func (x *codec) flag(field *bool) {
	var bit uint8
	if *field {
		bit = 1
	}
	number(x, &bit)
	*field = bit != 0
}

// length codes a count of things that take at least a byte each.
func (x *codec) length(n int) int {
	number(x, &n)
	if x.reading && !x.require(n >= 0 && n <= len(x.data), "cut short") {
		return 0
	}
	return n
}

func (x *codec) text(fields ...*string) {
	for _, field := range fields {
		if n := x.length(len(*field)); x.reading {
			*field, x.data = string(x.data[:n]), x.data[n:]
		} else {
			x.data = append(x.data, *field...)
		}
	}
}

func (x *codec) texts(field *[]string) {
	sequence(x, field, func(item *string, x *codec) { x.text(item) })
}

func sequence[T any](x *codec, field *[]T, code func(*T, *codec)) {
	n := x.length(len(*field))
	if x.reading && n > 0 {
		*field = make([]T, n)
	}
	for i := range n {
		code(&(*field)[i], x)
	}
}
