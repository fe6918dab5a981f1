package probe

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// FuzzMetric hides a series among other text, which may spoil the count but never lower it.
func FuzzMetric(f *testing.F) {
	f.Add("web", "jobs{queue=\"web\"} 1.5e3 17\n# HELP jobs\n")
	f.Add(`a"},b="`, "jobs{queue=\"")
	f.Fuzz(func(t *testing.T, label, others string) {
		_, _ = parseSelector(others)
		series := fmt.Sprintf("jobs{queue=%q}", label)
		s, err := parseSelector(series)
		if err != nil {
			t.Fatal(err)
		}
		if count, err := s.count(others + "\n" + series + " 3\n"); err == nil && count < 3 {
			t.Fatalf("counted %d", count)
		}
	})
}

func FuzzPointer(f *testing.F) {
	f.Add("a/~b", `{"a":[1,"2"]}`)
	f.Add("/a/1", `{"a":[1,"2"]}`)
	f.Fuzz(func(t *testing.T, name, body string) {
		if p, err := parsePointer(name); err == nil {
			if count, _ := p.count(body); count < 0 {
				t.Fatalf("counted %d", count)
			}
		}
		name = strings.ToValidUTF8(name, "")
		p, err := parsePointer("/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(name))
		if err != nil {
			t.Fatal(err)
		}
		document, _ := json.Marshal(map[string]int{name: 3})
		if count, err := p.count(string(document)); count != 3 {
			t.Fatalf("counted %d at %s in %s: %v", count, p, document, err)
		}
	})
}
