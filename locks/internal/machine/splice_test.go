package machine

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// checkSplice also wants whatever was patched once to be spliced the next time.
func checkSplice(t rapid.TB, target, patch string) {
	want, err := reencoded(target, patch)
	if got, ok := spliced(target, patch); ok && (err != nil || got != want) {
		t.Fatalf("%s patched by %s is %s, %v, and was spliced to %s", target, patch, want, err, got)
	}
	if err == nil {
		if _, ok := spliced(want, "{}"); !ok {
			t.Fatalf("%s cannot be spliced", want)
		}
	}
}

func drawJSON(t *rapid.T, depth int) string {
	texts := rapid.SampledFrom([]string{
		`"a"`, `"b"`, `"c"`, `""`, `"{"`, `"\u0061"`, `"\n"`, `"\u000a"`, `"\u001f"`, `"\u001F"`, `"\b\f\"\\"`, `"\/"`,
		`"<é>"`, `"\u2028"`, "\"\u2029\"", "\"\xff\"", `"\ud800"`, "\"\x7f\"", `"]"`,
	})
	space := rapid.SampledFrom([]string{"", "", "", "", "", "", "", " "})
	kind := rapid.IntRange(0, min(1+4*depth, 5)).Draw(t, "kind")
	switch kind {
	case 0:
		return rapid.SampledFrom([]string{"null", "true", "1.50", "-0E+1"}).Draw(t, "word")
	case 1:
		return texts.Draw(t, "text")
	}
	parts := make([]string, rapid.IntRange(0, 4).Draw(t, "parts"))
	for i := range parts {
		if parts[i] = space.Draw(t, "before") + drawJSON(t, depth-1) + space.Draw(t, "after"); kind > 2 {
			parts[i] = texts.Draw(t, "name") + ":" + parts[i]
		}
	}
	if kind == 2 {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestSplicingGivesTheBytesOfReencoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		target := drawJSON(t, 3)
		for range 3 {
			patch := drawJSON(t, 3)
			checkSplice(t, target, patch)
			target, _ = reencoded(target, patch)
		}
	})
}

func FuzzSplice(f *testing.F) {
	f.Add(`{"\n":[1,{"x":"\u001f"}],"a":{"b":1.0,"c":null},"d":"é"}`, `{"a":{"b":null,"bb":{"x":null}},"e":[null]}`)
	f.Add(`{"b":1, "a":"\/"}`, `{"c":2} x`)
	f.Fuzz(func(t *testing.T, target, patch string) { checkSplice(t, target, patch) })
}

func BenchmarkPatch(b *testing.B) {
	fields := make([]string, 60_000)
	for i := range fields {
		fields[i] = fmt.Sprintf(`"f%06d":%d`, i, i%10_000)
	}
	for shape, target := range map[string]string{
		"one text":    `{"text":"` + strings.Repeat("x", 900_000) + `"}`,
		"many fields": "{" + strings.Join(fields, ",") + "}",
	} {
		for way, apply := range map[string]func(string, string) (string, error){"spliced": patched, "reencoded": reencoded} {
			b.Run(shape+"/"+way, func(b *testing.B) {
				for b.Loop() {
					if _, err := apply(target, `{"n":1}`); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
