package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

func inUTF16(text string) string {
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	return string(wide)
}

func TestBadYAMLGivesTheLineAndTheCause(t *testing.T) {
	// The mistake is on the line that ends with ←.
	for text, cause := range map[string]string{
		"ready:\n\ttcp: 80←":                                 "tab",
		"ready:\n  tcp: 80\n\n\tnotify: no←":                 "tab",
		"name: a\n\t←":                                       "tab",
		"locators:\n-\ta←":                                   "tab",
		"stop-command: |\n\tstop←":                           "tab",
		"# caf\xe9←":                                         "UTF-8",
		"name: M\xfcller←":                                   "UTF-8",
		"name: a\x1b[0m←":                                    "control character",
		"locators: [host[10334], other[10334]]←":             `"host[10334]"`,
		"locators: [\n  a,\n  host[10334],←\n  b\n]":         `"host[10334]"`,
		"gate: [:8080=:8081]←":                               "in quotes",
		"ready: {http: http://a/up?password=s3cret}←":        "in quotes",
		"ready: {exec: [${HOME}/up]}←":                       "in quotes",
		"gate: [1=2←":                                        "not closed",
		"http: [::1]:80←":                                    "starts with [",
		"gate-pass: *.css←":                                  "starts with *",
		"name: *s3cret←":                                     "anchor",
		"name: @a←":                                          "starts with @",
		"name: %H←":                                          "starts with %",
		"stop-command: echo a: b←":                           `": "`,
		"ready:\n  tcp:80←\n\n  notify: no":                  "space after",
		"name: a\n  report: b←":                              "indented too far",
		"name:a←":                                            "space after",
		"name:\u00a0a←":                                      "non-breaking space",
		"ready:\n\u00a0\u00a0tcp: 80←":                       "non-breaking space",
		"name: \"a←":                                         "quote",
		"name: 'it's'←":                                      "quote",
		`name: "a\d"←`:                                       "backslash",
		"ready:\n    tcp: 80\n  notify: no←":                 "indent",
		"ready: {tcp:80}←":                                   "space after",
		"ready: {http: {url: http://a,b/?password=s3cret}}←": "comma",
		"stop-command:\n- echo a: b←":                        "in quotes",
		"name: {{ inventory_hostname }}←":                    "in quotes",
		"kill-after: 1:30←":                                  "not a duration",
		"<<: 5←":                                             "<<",
		"ready: {x-tcp: 80}←":                                "unknown key",
	} {
		for _, before := range []string{"", "# ours\nx-list: [\n  a\n]\n\n"} {
			text := before + text + "\ntimeout: 5\n"
			line := fmt.Sprintf(": line %d: ", 1+strings.Count(text[:strings.Index(text, "←")], "\n"))
			text = strings.Replace(text, "←", "", 1)
			forms := []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n")}
			if cause != "UTF-8" {
				forms = append(forms, inUTF16(text))
			}
			for _, form := range forms {
				_, err := load(t, form, nil)
				_, got, _ := strings.Cut(fmt.Sprint(err), "f.yaml")
				if !strings.HasPrefix(got, line) || !strings.Contains(got, cause) || strings.Contains(got, "s3cret") {
					t.Errorf("%q gave %v, want %q and %q", form, err, line, cause)
					break
				}
			}
		}
	}
}

func TestYAMLFeaturesMeanWhatTheirPlainFormDoes(t *testing.T) {
	for text, plain := range map[string]string{
		"x-t: &t 7\nX-Other: [1]\ntimeout: *t":                                    "timeout: 7",
		"x-a: &a {timeout: 1, name: a}\nTimeout: 2\n<<: *a":                       "{timeout: 2, name: a}",
		"x-a: &a {timeout: 1, name: a}\n<<: *a\ntimeout:":                         "name: a",
		"x-a: &a {name: a}\nx-b: &b {<<: *a, timeout: 1}\n<<: [*b, {name: c}]":    "{timeout: 1, name: a}",
		"&a {<<: *a, name: a}":                                                    "name: a",
		"lock-pools: {a: &p {timeout: 1}, <<: {b: {<<: *p}}}":                     "lock-pools: {a: {timeout: 1}, b: {timeout: 1}}",
		"hooks: [&h {name: a, suspend: {exec: x}}, {<<: *h, name: b}]":            "hooks: [{name: a, suspend: {exec: x}}, {name: b, suspend: {exec: x}}]",
		"ready: {http: {url: 'http://a', headers: {<<: {A: b}, x-key: c}}}":       "ready: {http: {url: 'http://a', headers: {A: b, x-key: c}}}",
		"x-k: &k name\n*k : a":                                                    "name: a",
		"%YAML 1.1\n---\nname: a\n...\n---\n# nothing\n":                          "name: a",
		"ready:\n  http: >\n    http://a/up\n":                                    "ready: {http: 'http://a/up'}",
		"ready:\n  tcp: |\n    80\n":                                              "ready: {tcp: 80}",
		"ready:\n  http:\n    url: http://a\n    body: |\n      b\n":              `ready: {http: {url: "http://a", body: "b\n"}}`,
		"stop-command: >\n  a\n  b\n":                                             "stop-command: [a, b]",
		"stop-command: |\n  a \\\n    b 'c\\\n  d'\n":                             `stop-command: [a, b, "c\\\nd"]`,
		"stop-command:\n- a\n- |\n  b\n":                                          `stop-command: [a, "b\n"]`,
		"gate: |\n  1=2\n  3=4\n":                                                 "gate: [1=2, 3=4]",
		"gate: :1=:2\nhttp: :9090":                                                `{gate: ":1=:2", http: ":9090"}`,
		"stop-tree: On\nname: no":                                                 `{stop-tree: true, name: "no"}`,
		"timeout: ~\nname: null\nhooks:\nready:\ngate: []\nkill-after: ''":        "",
		"timeout: 010\nstop-command: [chmod, 0755, 1:30, 1.10, null, app:, /x]":   `{timeout: 10, stop-command: "chmod 0755 1:30 1.10 null app: /x"}`,
		"name: !!str 1\ntimeout:\t!!int '5'# five\nstop-command: a#b c@d 5% * #e": `{name: "1", timeout: 5, stop-command: ["a#b", "c@d", "5%", "*"]}`,
	} {
		got, err := load(t, text, nil)
		if want := mustLoad(t, plain, nil); err != nil || !meanTheSame(got, want) {
			t.Errorf("%q gave %v, %+v", text, err, got)
		}
	}
}

func TestAGlobInABlockScalarMatches(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.job"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s := mustLoad(t, "hooks:\n- wait:\n    files:\n      glob: >\n        "+dir+"/*.job\n", nil)
	if count, err := s.Hooks[0].Wait.Count(t.Context()); count != 1 || err != nil {
		t.Errorf("got %d, %v", count, err)
	}
}

func TestMergesOfMergesCostNoMoreThanTheFile(t *testing.T) {
	var text strings.Builder
	text.WriteString("x-0: &a0 {timeout: 3}\n")
	for i := range 100 {
		fmt.Fprintf(&text, "x-%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	if s := mustLoad(t, text.String()+"<<: *a100", nil); s.Timeout != 3*time.Second {
		t.Errorf("got %s", s.Timeout)
	}
}

func TestValuesThatMayNotBeWhatWasMeantWarn(t *testing.T) {
	for text, want := range map[string]string{
		"name: !env HOSTNAME":          "tag",
		"name: !!binary YQ==":          "tag",
		"name: &abc":                   "starts with &",
		"name: “shop”":                 "curly quote",
		"stop-command: echo ‘a b’":     "curly quote",
		"stop-command: stop\u00a0now":  "non-breaking space",
		"stop-command: |\n  a\n  b\n":  "one command",
		"ready:\n exec: |\n  a\n  b\n": "one command",
	} {
		warnings := mustLoad(t, "timeout: 1\n"+text, nil).Warnings
		line := fmt.Sprintf("line %d: ", 2+strings.Count(text, "\n exec"))
		if !slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, line) && strings.Contains(w, want) }) {
			t.Errorf("%q gave %q, want %q", text, warnings, want)
		}
	}
	if warnings := mustLoad(t, "name: l’atelier\nstop-command: |\n  sh -c '\n  a\n  b'\nx-a: \"“b”\"", nil).Warnings; len(warnings) > 0 {
		t.Errorf("got %q", warnings)
	}
}
