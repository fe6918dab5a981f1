package machine

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A splicer patches a target by copying all that the patch leaves alone. That
// needs a target spelt as reencoded would spell it, as is any that was patched
// before: no spaces, sorted fields, and no needless escapes.
type splicer struct {
	rest    string // of the target, which is valid JSON
	out     bytes.Buffer
	encoder *json.Encoder
}

// spliced gives what reencoded would, many times faster, or else false.
func spliced(target, patch string) (string, bool) {
	var changes any
	decoder := json.NewDecoder(strings.NewReader(patch))
	decoder.UseNumber()
	if decoder.Decode(&changes) != nil || !json.Valid([]byte(target)) || !utf8.ValidString(target) ||
		strings.Contains(target, "\u2028") || strings.Contains(target, "\u2029") {
		return "", false
	}
	s := &splicer{rest: target}
	s.out.Grow(len(target) + len(patch))
	s.encoder = json.NewEncoder(&s.out)
	s.encoder.SetEscapeHTML(false)
	if !s.merge(changes) {
		return "", false
	}
	return s.out.String(), true
}

// merge reads a value, and writes it patched.
func (s *splicer) merge(patch any) bool {
	changes, isObject := patch.(map[string]any)
	if !isObject || s.rest[0] != '{' {
		s.encode(merge(nil, patch))
		return s.skip()
	}
	names := slices.Sorted(maps.Keys(changes))
	s.out.WriteByte('{')
	ok := s.fields(func(name, from string) bool {
		for ; len(names) > 0 && names[0] < name; names = names[1:] {
			s.add(names[0], changes[names[0]])
		}
		if len(names) == 0 || names[0] != name {
			ok := s.skip()
			s.separate()
			s.out.WriteString(from[:len(from)-len(s.rest)])
			return ok
		}
		if names = names[1:]; changes[name] == nil {
			return s.skip()
		}
		s.beginField(name)
		return s.merge(changes[name])
	})
	for _, name := range names {
		s.add(name, changes[name])
	}
	s.out.WriteByte('}')
	return ok
}

func (s *splicer) add(name string, change any) {
	if change != nil {
		s.beginField(name)
		s.encode(merge(nil, change))
	}
}

func (s *splicer) beginField(name string) {
	s.separate()
	s.encode(name)
	s.out.WriteByte(':')
}

func (s *splicer) separate() {
	if !bytes.HasSuffix(s.out.Bytes(), []byte("{")) {
		s.out.WriteByte(',')
	}
}

func (s *splicer) encode(value any) {
	_ = s.encoder.Encode(value) // what was decoded can be encoded
	s.out.Truncate(s.out.Len() - len("\n"))
}

func (s *splicer) take(c byte) bool {
	if s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

// fields reads an object. value reads each value, and is given the text from its name on.
func (s *splicer) fields(value func(name, from string) bool) bool {
	s.take('{')
	for last, first := "", true; !s.take('}'); first = false {
		if !first && !s.take(',') {
			return false
		}
		from := s.rest
		name, escaped, ok := s.text()
		if escaped && ok {
			name, _ = strconv.Unquote(from[:len(name)+2]) // Go has all of these escapes
		}
		if !ok || !first && name <= last || !s.take(':') || !value(name, from) {
			return false
		}
		last = name
	}
	return true
}

// skip reads a value.
func (s *splicer) skip() bool {
	switch s.rest[0] {
	case '{':
		return s.fields(func(string, string) bool { return s.skip() })
	case '[':
		s.take('[')
		for first := true; !s.take(']'); first = false {
			if !first && !s.take(',') || !s.skip() {
				return false
			}
		}
		return true
	case '"':
		_, _, ok := s.text()
		return ok
	}
	// A number, true, false or null.
	end := 0
	for end < len(s.rest) && s.rest[end] > ' ' && s.rest[end] != ',' && s.rest[end] != ']' && s.rest[end] != '}' {
		end++
	}
	s.rest = s.rest[end:]
	return end > 0
}

// text reads a string, and returns what is between its quotes.
func (s *splicer) text() (inner string, escaped, ok bool) {
	if !s.take('"') {
		return "", false, false
	}
	end := 0
	for ; s.rest[end] != '"'; end++ {
		if s.rest[end] == '\\' {
			if end, escaped = end+1, true; !neededEscape(s.rest[end:]) {
				return "", true, false
			}
		}
	}
	inner, s.rest = s.rest[:end], s.rest[end+1:]
	return inner, escaped, true
}

// neededEscape reports whether encoding/json writes what follows this backslash.
func neededEscape(escape string) bool {
	if escape[0] != 'u' {
		return escape[0] != '/'
	}
	code := escape[1:5]
	if code[:3] == "000" && strings.Contains("89acd", code[3:]) {
		return false // it has a letter
	}
	return code == "2028" || code == "2029" || code < "0020" && (code[3] <= '9' || code[3] >= 'a')
}
