// Package xmlscan reads XML as people save it, token by token. It adds the
// checks of well-formedness that encoding/xml leaves to its caller.
package xmlscan

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// Kind is the sort of a token.
type Kind int

// Markup is a comment, a processing instruction or a DOCTYPE.
const (
	Start Kind = iota
	End
	Text
	Markup
)

// An Attr is an XML attribute: its name, with any prefix, and its value.
type Attr [2]string

// A Token is one piece of a document.
type Token struct {
	Kind  Kind
	Tag   string
	Attrs []Attr
	Raw   []byte // as written, in UTF-8; empty for the end of <a/>
	Line  int
}

// Errorf is an `invalid` error that names its line.
func Errorf(line int, format string, args ...any) error {
	return wire.Errorf(wire.Invalid, "line %d: "+format, append([]any{line}, args...)...)
}

// Blank says whether text is only XML's white space.
func Blank(text []byte) bool { return len(bytes.Trim(text, " \t\r\n")) == 0 }

type scanner struct {
	maxDepth              int
	open                  []Token
	begun, rooted, hasDTD bool
}

// Scan gives visit every token of data, and stops at the first error.
func Scan(data []byte, maxDepth int, visit func(Token) error) error {
	data, err := normalize(data)
	if err != nil {
		return err
	}
	s := scanner{maxDepth: maxDepth}
	decoder := xml.NewDecoder(bytes.NewReader(data))
	for {
		from := decoder.InputOffset()
		line, _ := decoder.InputPos()
		raw, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return s.finish(line)
		} else if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return Errorf(syntax.Line, "%s", syntax.Msg)
		} else if err != nil {
			return Errorf(line, "%v", err)
		}
		t := Token{Kind: Markup, Raw: data[from:decoder.InputOffset()], Line: line}
		if err := s.classify(&t, raw); err != nil {
			return err
		}
		if err := visit(t); err != nil {
			return err
		}
	}
}

func (s *scanner) classify(t *Token, raw xml.Token) error {
	begun := s.begun
	s.begun = begun || !Blank(t.Raw)
	switch raw := raw.(type) {
	case xml.StartElement:
		return s.start(t, raw)
	case xml.EndElement:
		return s.end(t, qualified(raw.Name))
	case xml.CharData:
		t.Kind = Text
		if len(s.open) == 0 && !Blank(t.Raw) {
			blank := t.Raw[:len(t.Raw)-len(bytes.TrimLeft(t.Raw, " \t\n"))]
			return Errorf(t.Line+bytes.Count(blank, []byte("\n")), "text outside the root element")
		}
	case xml.ProcInst:
		if begun && strings.EqualFold(raw.Target, "xml") {
			return Errorf(t.Line, "the XML declaration must come first")
		}
	case xml.Directive:
		if s.rooted || s.hasDTD || !bytes.HasPrefix(raw, []byte("DOCTYPE")) {
			return Errorf(t.Line, "a <!…> declaration does not belong here")
		}
		s.hasDTD = true
	}
	return nil
}

func (s *scanner) start(t *Token, element xml.StartElement) error {
	t.Kind, t.Tag = Start, qualified(element.Name)
	if s.rooted && len(s.open) == 0 {
		return Errorf(t.Line, "<%s> is a second root element", t.Tag)
	} else if len(s.open) == s.maxDepth {
		return wire.Errorf(wire.TooLarge, "line %d: the elements are nested too deeply", t.Line)
	}
	// XML reads a literal line end or tab in a value as a space, and encoding/xml does not.
	if bytes.ContainsAny(t.Raw, "\n\t") {
		flat := strings.NewReplacer("\n", " ", "\t", " ").Replace(string(t.Raw))
		again, _ := xml.NewDecoder(strings.NewReader(flat)).RawToken()
		element, _ = again.(xml.StartElement)
	}
	seen := map[string]bool{}
	t.Attrs = make([]Attr, len(element.Attr))
	for i, a := range element.Attr {
		name := qualified(a.Name)
		if seen[name] {
			return Errorf(t.Line, "<%s> has the attribute %s twice", t.Tag, name)
		}
		seen[name], t.Attrs[i] = true, Attr{name, a.Value}
	}
	s.open, s.rooted = append(s.open, *t), true
	return nil
}

func (s *scanner) end(t *Token, tag string) error {
	t.Kind, t.Tag = End, tag
	if len(s.open) == 0 {
		return Errorf(t.Line, "</%s> closes nothing", tag)
	}
	last := s.open[len(s.open)-1]
	if last.Tag != tag {
		return Errorf(t.Line, "</%s> does not close the <%s> of line %d", tag, last.Tag, last.Line)
	}
	s.open = s.open[:len(s.open)-1]
	return nil
}

func (s *scanner) finish(line int) error {
	if n := len(s.open); n > 0 {
		return Errorf(line, "the <%s> of line %d is never closed", s.open[n-1].Tag, s.open[n-1].Line)
	} else if !s.rooted {
		return Errorf(line, "there is no root element")
	}
	return nil
}

func qualified(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return name.Space + ":" + name.Local
}
