package client

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"
)

// A request is one call, from its building to its reply. Its fields are written
// by hand because encoding/json replaces bad UTF-8, making two keys one.
type request struct {
	op     string
	fields []byte // the inside of a JSON object
	// accept, if set, gets a successful result from whoever reads the stream, and so
	// before any later event. It must not block, nor keep result.
	accept func(result []byte) error
	// refused, if set, gets the supervisor's error in the same way.
	refused func(error)
	// cleanup marks a request that frees something. It is sent even if its
	// context has ended or the queue is full.
	cleanup bool
	err     error      // from building it
	outcome chan error // gets one value
}

func newRequest(op string) *request { return &request{op: op, outcome: make(chan error, 1)} }

func newCleanup(op string) *request {
	r := newRequest(op)
	r.cleanup = true
	return r
}

func (r *request) then(accept func(result []byte) error) *request {
	r.accept = accept
	return r
}

// decoding makes a function of JSON from one of what that holds.
func decoding[T any](take func(T)) func(data []byte) error {
	return func(data []byte) error {
		var value T
		err := json.Unmarshal(data, &value)
		if err == nil {
			take(value)
		}
		return err
	}
}

func (r *request) name(name string) {
	if len(r.fields) > 0 {
		r.fields = append(r.fields, ',')
	}
	r.fields = append(append(append(r.fields, '"'), name...), '"', ':')
}

func (r *request) quote(name, text string) {
	if !utf8.ValidString(text) {
		r.err = errorf(Invalid, "field %q is not valid UTF-8: %.40q", name, text)
	}
	out := append(r.fields, '"')
	for _, b := range []byte(text) {
		if b < ' ' || b == '"' || b == '\\' {
			out = fmt.Appendf(out, `\u%04x`, b)
		} else {
			out = append(out, b)
		}
	}
	r.fields = append(out, '"')
}

// text, like texts, flag and duration, leaves out a zero value.
func (r *request) text(name, text string) *request {
	if text != "" {
		r.name(name)
		r.quote(name, text)
	}
	return r
}

func (r *request) texts(name string, texts []string) *request {
	if len(texts) > 0 {
		r.name(name)
		separator := byte('[')
		for _, text := range texts {
			r.fields, separator = append(r.fields, separator), ','
			r.quote(name, text)
		}
		r.fields = append(r.fields, ']')
	}
	return r
}

func (r *request) flag(name string, on bool) *request {
	if on {
		r.name(name)
		r.fields = append(r.fields, "true"...)
	}
	return r
}

func (r *request) duration(name string, d time.Duration) *request {
	if d == 0 {
		return r
	}
	return r.text(name, d.String())
}

func (r *request) number(name string, n uint64) *request {
	r.name(name)
	r.fields = strconv.AppendUint(r.fields, n, 10)
	return r
}

func (r *request) value(name string, value any) *request {
	encoded, err := json.Marshal(value)
	if err != nil {
		r.err = errorf(Invalid, "cannot encode field %q: %v", name, err)
	}
	r.name(name)
	r.fields = append(r.fields, encoded...)
	return r
}

func (r *request) appendLine(out []byte, id uint64) []byte {
	out = strconv.AppendUint(append(out, idPrefix...), id, 10)
	out = append(append(out, `,"method":"`...), r.op...)
	out = append(append(out, `","params":{`...), r.fields...)
	return append(out, "}}\n"...)
}

// seconds is a duration as the supervisor writes it.
type seconds float64

func (s seconds) duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }
