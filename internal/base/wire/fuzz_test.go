package wire

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"key":"a"}`, `{"key":"\ud83d\uDE00"}`, `{"key":"\\\ud800"}`, `{"key":"a"}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, params []byte) {
		var got, want struct{ Key string }
		params = bytes.TrimSpace(params)
		if Decode(params, &got) != nil || len(params) == 0 {
			return
		}
		if err := json.Unmarshal(params, &want); err != nil || got != want {
			t.Fatalf("got %q, want %q, %v", got.Key, want.Key, err)
		}
		spelt := strings.ToLower(string(params))
		if strings.Contains(got.Key, "\ufffd") && !strings.Contains(spelt, "\ufffd") && !strings.Contains(spelt, `\ufffd`) {
			t.Fatalf("part of the key was replaced: %q", got.Key)
		}
	})
}

// FuzzParseDuration guards the sign, since a negative timeout is no limit at all.
func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"30", "-1", " 2M", "1e9", "9223372036.9", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDuration(text)
		if negative := strings.HasPrefix(strings.TrimSpace(text), "-"); err == nil && d != 0 && negative != (d < 0) {
			t.Fatalf("read as %s", d)
		}
	})
}
