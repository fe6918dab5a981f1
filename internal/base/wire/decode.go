package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"unicode/utf8"
)

// MaxRequest is the largest request, in bytes, in either framing.
const MaxRequest = 4 << 20

// MaxKey is the longest key or name, in bytes.
const MaxKey = 1 << 10

// maxPooled keeps the buffer of a large request from outliving it.
const maxPooled = 4 << 10

// A decoder is reused only after a success, which leaves nothing unread in it.
type decoder struct {
	*json.Decoder
	input bytes.Reader
}

var decoders = sync.Pool{New: func() any {
	d := new(decoder)
	d.Decoder = json.NewDecoder(&d.input)
	d.DisallowUnknownFields()
	return d
}}

// Decode reads a request's parameters into the struct that into points to. No
// parameters at all are an empty object. An unknown field is refused, because
// a misspelt guard such as "version" must not turn into an unguarded write.
func Decode(params []byte, into any) error {
	params = bytes.TrimSpace(params)
	if len(params) == 0 {
		return nil
	}
	// encoding/json would replace bad bytes, making two different keys one.
	if !utf8.Valid(params) {
		return Errorf(Invalid, "the request is not valid UTF-8")
	}
	if hasLoneSurrogate(params) {
		return Errorf(Invalid, "the request is not valid Unicode: it escapes half of a surrogate pair")
	}
	d := decoders.Get().(*decoder)
	d.input.Reset(params)
	start := d.InputOffset()
	err := d.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return Errorf(Invalid, "the request must be a JSON object, not a %s", mismatch.Value)
		}
		return Errorf(Invalid, "field %q cannot be a %s", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return Errorf(Invalid, "cannot read the request: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if d.InputOffset()-start != int64(len(params)) {
		return Errorf(Invalid, "the request has text after its JSON object")
	}
	if len(params) <= maxPooled {
		d.input.Reset(nil)
		decoders.Put(d)
	}
	return nil
}
