package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"
)

// MaxRequest is the largest request, in bytes, in either framing.
const MaxRequest = 4 << 20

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
	decoder := json.NewDecoder(bytes.NewReader(params))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return Errorf(Invalid, "the request must be a JSON object, not a %s", mismatch.Value)
		}
		return Errorf(Invalid, "field %q cannot be a %s", mismatch.Field, mismatch.Value)
	}
	if err != nil {
		return Errorf(Invalid, "cannot read the request: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if decoder.InputOffset() != int64(len(params)) {
		return Errorf(Invalid, "the request has text after its JSON object")
	}
	return nil
}
