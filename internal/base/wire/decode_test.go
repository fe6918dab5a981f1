package wire

import (
	"strings"
	"testing"
)

// Each case follows every other, since decoders are reused.
func TestDecode(t *testing.T) {
	cases := map[string]string{
		`{"key":"a"}`:            "key a",
		` {} `:                   "key ",
		`null`:                   "key ",
		`{"key":"\ud83d\uDE00"}`: "key 😀",
		`{"key":"\\ud800"}`:      `key \ud800`,
		`{"key":"\ud800"}`:       "surrogate",
		`{"key":"\ude00\ud83d"}`: "surrogate",
		`{"key":"\ud83d\n"}`:     "surrogate",
		"{\"key\":\"\xff\"}":     "UTF-8",
		`{"key":"a"}{"key":"b"}`: "text after",
		`{"key":"a"}]`:           "text after",
		`{"key":"\`:              "unexpected EOF",
		`{"other":1}`:            "unknown field",
		`{"key":1}`:              "cannot be a number",
		`[]`:                     "must be a JSON object",
	}
	for first := range cases {
		for second := range cases {
			for _, params := range []string{first, second} {
				var request struct{ Key string }
				err := Decode([]byte(params), &request)
				got := "key " + request.Key
				if err != nil {
					got = err.Error()
				}
				if want := cases[params]; got != want && (strings.HasPrefix(want, "key ") || !strings.Contains(got, want)) {
					t.Fatalf("in %q, %q: %q gave %q, want %q", first, second, params, got, want)
				}
			}
		}
	}
}
