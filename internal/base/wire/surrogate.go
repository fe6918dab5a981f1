package wire

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf16"
)

const escapeSize = len(`\u0000`)

// hasLoneSurrogate tells whether JSON text escapes half of a UTF-16 pair, as
// Java and JavaScript do with a string that was cut in the middle of one.
func hasLoneSurrogate(text []byte) bool {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 || at+1 == len(text) {
			return false
		}
		text = text[at:]
		if first := escaped(text); !utf16.IsSurrogate(first) {
			text = text[2:]
		} else if utf16.DecodeRune(first, escaped(text[escapeSize:])) != unicode.ReplacementChar {
			text = text[2*escapeSize:]
		} else {
			return true
		}
	}
}

// escaped is the code unit of the \u escape that text starts with, or zero.
func escaped(text []byte) rune {
	if len(text) < escapeSize || !bytes.HasPrefix(text, []byte(`\u`)) {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:escapeSize]), 16, 16) // the decoder reports bad digits
	return rune(unit)
}
