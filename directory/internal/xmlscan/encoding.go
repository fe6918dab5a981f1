package xmlscan

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

var declared = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\s*<\?xml\s[^>]*?encoding\s*=\s*["'])([^"'\n]*)`)
})

// normalize returns data as UTF-8 with LF line ends, and declared as such.
func normalize(data []byte) ([]byte, error) {
	data, err := decode(data)
	if err != nil {
		return nil, Errorf(1, "%v", err)
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	if at := declared().FindSubmatchIndex(data); at != nil && string(data[at[4]:at[5]]) != "UTF-8" {
		data = bytes.Join([][]byte{data[:at[4]], data[at[5]:]}, []byte("UTF-8"))
	}
	return data, checkCharacters(data)
}

// decode trusts a byte-order mark over the declaration, which editors leave as
// it is when they change the encoding.
func decode(data []byte) ([]byte, error) {
	if rest, marked := bytes.CutPrefix(data, []byte("\xef\xbb\xbf")); marked {
		return rest, nil
	}
	switch string(data[:min(2, len(data))]) {
	case "\xff\xfe", "<\x00":
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	case "\xfe\xff", "\x00<":
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(data)
	}
	match := declared().FindSubmatch(data)
	if match == nil {
		return data, nil
	}
	found := charset(string(match[2]))
	switch found {
	case nil:
		return nil, fmt.Errorf("unknown encoding %s: save the file as UTF-8, and declare that", match[2])
	case encoding.Nop:
		return data, nil
	}
	data, err := found.NewDecoder().Bytes(data)
	if err == nil && bytes.ContainsRune(data, utf8.RuneError) {
		// The decoders replace what they cannot read. Make checkCharacters find it.
		data = bytes.Replace(data, []byte("\ufffd"), []byte{0xff}, 1)
	}
	return data, err
}

func checkCharacters(data []byte) error {
	for at, line := 0, 1; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		switch {
		case r == '\n':
			line++
		case r == utf8.RuneError && size == 1:
			return Errorf(line, "the text is not in its declared encoding (UTF-8 if none is declared)")
		case !IsChar(r):
			return Errorf(line, "XML cannot hold the character %U", r)
		}
		at += size
	}
	return nil
}

// IsChar says whether XML 1.0 can hold r, escaped or not.
func IsChar(r rune) bool {
	return r >= ' ' && r != 0xfffe && r != 0xffff || r == '\t' || r == '\n' || r == '\r'
}
