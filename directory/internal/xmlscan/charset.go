package xmlscan

import (
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
)

// javaNames gives the registered name for each of Java's own, in lower case and
// without punctuation. Browsers' tables know some of these, but read ASCII,
// ISO 8859-1 and others as a Windows code page.
var javaNames = map[string]string{
	"ascii": "US-ASCII", "cp858": "IBM00858", "koi8r": "KOI8-R", "koi8u": "KOI8-U", "macroman": "macintosh",
	"ms874": "windows-874",
	"ms932": "Shift_JIS", "sjis": "Shift_JIS", "windows31j": "Shift_JIS", "eucjp": "EUC-JP", "iso2022jp": "ISO-2022-JP",
	"ms936": "GBK", "mswin936": "GBK", "gb2312": "GBK", "euccn": "GBK",
	"ms949": "EUC-KR", "windows949": "EUC-KR", "euckr": "EUC-KR",
	"ms950": "Big5", "windows950": "Big5", "big5hkscs": "Big5",
}

var (
	numbered = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(cp125|cp|ibm|windows|iso8859|8859)(\d+)(?:fdis)?$`)
	})
	families = map[string]string{
		"cp125": "windows-125", "cp": "IBM", "ibm": "IBM", "windows": "windows-", "iso8859": "ISO-8859-", "8859": "ISO-8859-",
	}
)

// charset returns the encoding of a document whose declaration could be read
// byte by byte, or nil. That is not UTF-16 or UTF-32, whatever it says.
func charset(name string) encoding.Encoding {
	key := strings.NewReplacer("-", "", "_", "").Replace(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "x-"))
	for _, unicode := range []string{"utf8", "utf16", "utf32", "unicodebig", "unicodelittle", "unicode11utf8"} {
		if strings.HasPrefix(key, unicode) {
			return encoding.Nop
		}
	}
	names := []string{name, javaNames[key]}
	if match := numbered().FindStringSubmatch(key); match != nil {
		names = append(names, families[match[1]]+match[2])
	}
	for _, name := range names {
		if found, _ := ianaindex.IANA.Encoding(name); found != nil {
			return found
		}
	}
	return nil
}
