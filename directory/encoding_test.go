package directory_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
)

func declare(encoding string) string { return `<?xml version="1.0" encoding="` + encoding + `"?>` }

func valued(value string) string {
	return `<directory><node class="string" name="a"><node-attribute name="value" value="` + value + `"/></node></directory>`
}

func TestEncodingsByTheirJavaNames(t *testing.T) {
	for _, c := range []struct{ names, bytes, text string }{
		{"UTF8 utf-8 unicode-1-1-utf-8", "é", "é"},
		{"ASCII US-ASCII", "e", "e"},
		{"Cp1252 windows-1252", "\x80\xe9", "€é"},
		{"Cp1250", "\xb9", "ą"},
		{"Cp1251", "\xe6", "ж"},
		{"ISO8859_1 8859_1 ISO8859-1 ISO_8859_1 iso88591", "\x80\xa4", "\u0080¤"},
		{"ISO8859_2", "\xb1", "ą"},
		{"ISO8859_9", "\x80\xf0", "\u0080ğ"},
		{"ISO8859_15 ISO8859_15_FDIS 8859_15", "\xa4", "€"},
		{"Cp437 Cp850 IBM-850", "\x82", "é"},
		{"Cp858", "\xd5", "€"},
		{"KOI8_R KOI8_U", "\xd6", "ж"},
		{"MacRoman x-MacRoman", "\x8e", "é"},
		{"MS874 x-windows-874", "\xa1", "ก"},
		{"MS932 SJIS windows-31j", "\x93\xfa\x95\x5c", "日表"},
		{"EUC_JP", "\xc6\xfc", "日"},
		{"ISO2022JP", "\x1b$BF|\x1b(B", "日"},
		{"MS936 x-mswin-936 GB2312 EUC_CN", "\xc8\xd5", "日"},
		{"MS949 x-windows-949 EUC_KR", "\xc7\xd1", "한"},
		{"MS950 x-windows-950 Big5_HKSCS", "\xa4\xe9", "日"},
		// An editor has saved these as UTF-8, and left the declaration.
		{"UnicodeLittle UnicodeBigUnmarked x-UTF-16LE-BOM UTF-16 UTF_32", "é", "é"},
	} {
		for name := range strings.FieldsSeq(c.names) {
			t.Run(name, func(t *testing.T) {
				n := newNode(t, "", declare(name)+valued(c.bytes)).open()
				n.want("set", `{"path":"/b","value":"→"}`, `{"version":1}`)
				contains(t, n.file(), declare("UTF-8"), `"`+c.text+`"`, `"→"`)

				n.edit(declare(name) + `<directory><xml filename="` + c.bytes + `"/></directory>`)
				b, err := directory.ReadBootstrap(n.config.File)
				check(t, err)
				same(t, filepath.Base(b.File), c.text)
			})
		}
	}
}

func TestUTF16ByItsJavaNames(t *testing.T) {
	for name, c := range map[string]struct{ mark, unit string }{
		"UnicodeLittle": {"\xff\xfe", "%s\x00"}, "UnicodeLittleUnmarked": {"", "%s\x00"},
		"UnicodeBig": {"\xfe\xff", "\x00%s"}, "UnicodeBigUnmarked": {"", "\x00%s"},
	} {
		xml := c.mark
		for _, r := range declare(name) + valued("é") {
			xml += fmt.Sprintf(c.unit, []byte{byte(r)})
		}
		n := newNode(t, "", xml).open()
		n.want("set", `{"path":"/b"}`, `{"version":1}`)
		contains(t, n.file(), declare("UTF-8"), `"é"`)
	}
}

// Browsers read each of these as some other encoding.
func TestNoEncodingIsGuessed(t *testing.T) {
	for names, want := range map[string]string{
		"ASCII ANSI_X3.4-1968": "line 2: the text is not in its declared encoding",
		"KOI8-RU x-user-defined ISO-2022-KR ISO2022CN replacement UTF-7 Cp874 Cp943 MacCyrillic TIS620": "line 1: unknown encoding",
	} {
		for name := range strings.FieldsSeq(names) {
			contains(t, name+fmt.Sprint(newNode(t, "", declare(name)+"\n"+valued("\x80")).config.Validate()), want)
		}
	}
}
