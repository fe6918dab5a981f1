package gate

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]Spec{
		"0.0.0.0:8080=127.0.0.1:8081":   {Listen: "0.0.0.0:8080", Upstream: "127.0.0.1:8081"},
		" 8080 = :8081\r":               {Listen: ":8080", Upstream: "127.0.0.1:8081"},
		"TCP://[::]:3333=[::1]:3334":    {Scheme: "tcp", Listen: "[::]:3333", Upstream: "[::1]:3334"},
		"https://:443=h2c://app:443/":   {Scheme: "https", Listen: ":443", Upstream: "app:443", H2C: true},
		"80=unix:///run/App.sock":       {Listen: ":80", Upstream: "/run/App.sock", Via: "unix"},
		"tcp://80=PROXY://81":           {Scheme: "tcp", Listen: ":80", Upstream: "127.0.0.1:81", Via: "proxy"},
		"80=https://81":                 {Listen: ":80", Upstream: "127.0.0.1:81", Via: "https"},
		"http://127.0.0.2:80=http://80": {Scheme: "http", Listen: "127.0.0.2:80", Upstream: "127.0.0.1:80"},
	} {
		equal(t, text, must(Parse(text)), want)
	}
	for text, want := range map[string]string{
		"8080": "LISTEN=UPSTREAM", "8080=": "upstream address is missing", "udp://1=2": "unknown scheme",
		"70000=1": "1 to 65535", "0=1": "1 to 65535", "::1:80=81": "[IPV6]:PORT", "80=app:81/path": "HOST:PORT",
		"80=ajp://81": "not ajp", "80=unix://app.sock": "absolute path", "tcp://80=h2c://81": "cannot speak h2c",
		"80=80": "itself", "localhost:80=127.0.0.1:80": "itself", "[::]:80=[::1]:080": "itself",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want an error with %q", text, err, want)
		}
	}
}

func TestMatches(t *testing.T) {
	spec := must(Parse("tcp://0.0.0.0:3333=3334"))
	for name, want := range map[string]bool{
		"3333": true, ":3333": true, "0.0.0.0:3333": true, "tcp://:3333": true,
		"3334": false, "http://3333": false, "10.0.0.1:3333": false, "/3333": false, "": false,
	} {
		equal(t, name, spec.Matches(name), want)
	}
	equal(t, "place", spec.place(), ":3333")
}

func TestPassPathsMatchWholeSegments(t *testing.T) {
	passes := newPassPaths([]string{"/pass/"})
	for path, want := range map[string]bool{
		"/pass": true, "/pass/a": true, "//pass/./a..b": true, "/passage": false, "/": false,
		"/pass/../other": false, "/pass/..;x/other": false, `/pass/..\x`: false, "/other/../pass": false,
	} {
		equal(t, path, passes.cover(path), want)
	}
}

func TestWorkIDsAreShortAndHoldNoSecret(t *testing.T) {
	for target, want := range map[string]string{
		"/orders?key=secret":           "/orders",
		"/a%0Ab;jsessionid=secret/c":   "/a%0Ab",
		"/" + strings.Repeat("x", 999): "/" + strings.Repeat("x", maxPathInID-1) + "...",
	} {
		r := httptest.NewRequest(http.MethodPost, target, nil)
		equal(t, "id", describe(r.Method, newRecord(r, origin{}).Path, r.RemoteAddr), fmt.Sprintf("POST %s from %s", want, r.RemoteAddr))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"8080=8081", "TCP://[::]:3333=[::1]:3334", "https://:443=h2c://app:443/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := Parse(text)
		if err != nil {
			return
		}
		spelt := spec.Scheme + "://" + spec.Listen + "=" + map[bool]string{true: "h2c"}[spec.H2C] + spec.Via + "://" + spec.Upstream
		if again, err := Parse(spelt); again != spec {
			t.Fatalf("%+v came back as %+v, %v", spec, again, err)
		}
	})
}
