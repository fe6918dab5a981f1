package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const unknown = -1

func expect(t *testing.T, what string, counter Counter, want int) {
	t.Helper()
	if got, err := counter(t.Context()); (err != nil) != (want == unknown) || err == nil && got != want {
		t.Errorf("%s: got %d, %v; want %d", what, got, err, want)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestExec(t *testing.T) {
	for output, want := range map[string]int{
		"0": 0, "\ufeff 3\r\n": 3, "3.0": 3, "0.01": 1, "1e3": 1000, "1e300": 1<<31 - 1,
		"": unknown, "none": unknown, "-1": unknown, "-0.5": unknown, "NaN": unknown, "Inf": unknown, "0\n5": unknown,
	} {
		expect(t, output, Exec(func(context.Context) ([]byte, error) { return []byte(output), nil }), want)
	}
	expect(t, "a failed command", Exec(func(context.Context) ([]byte, error) { return []byte("0"), errors.New("exit 1") }), unknown)
}

func TestHTTP(t *testing.T) {
	const document = `{"n": 2, "text": "3", "list": [0, {"a/b~": 7}], "null": null, "no": false, "minus": -1}`
	const metrics = "# TYPE jobs gauge\r\njobs{queue=\"a\",note=\"x}, \\\"y\\\"\",} 1.0 1700000000\r\n" +
		"jobs { queue = \"b\" } 2\njobs_total 99\njobs-old 50\nidle 0\nodd NaN\ntorn{a=\"b 0\n"
	server := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	check := func(body, pointer, metric string, want int) {
		counter, err := HTTP(Request{URL: server.URL, Body: body}, pointer, metric)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, pointer+metric, counter, want)
	}
	check("5\n", "", "", 5)
	check("<html>", "/n", "", unknown)
	for pointer, want := range map[string]int{
		"/n": 2, "/text": 3, "/list": 2, "/list/0": 0, "/list/1/a~1b~0": 7, "/list/1": unknown, "/list/2": unknown,
		"/list/-1": unknown, "/null": unknown, "/no": unknown, "/minus": unknown, "/absent/n": unknown,
	} {
		check("\ufeff"+document, pointer, "", want)
	}
	for metric, want := range map[string]int{
		"jobs": 3, `jobs{queue="b"}`: 2, `jobs{note="x}, \"y\"", queue="a"}`: 1, "idle": 0,
		`jobs{queue="c"}`: unknown, "job": unknown, "odd": unknown, "torn": unknown,
	} {
		check(metrics, "", metric, want)
	}
	for _, bad := range [][2]string{{"n", ""}, {"/~2", ""}, {"/n", "jobs"}, {"", `jobs{a=~"b"}`}, {"", "a b"}, {"", "a{"}} {
		if _, err := HTTP(Request{URL: server.URL}, bad[0], bad[1]); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

func TestDo(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/?key=secret", http.StatusFound)
		case "/huge":
			_, _ = w.Write(make([]byte, maxBody+1))
		default:
			_, password, _ := r.BasicAuth()
			_, _ = fmt.Fprintln(w, r.Method, r.Host, password, r.Header.Get("Own"), r.Header.Get("Extra"), r.Close)
		}
	})
	base := strings.Replace(server.URL, "://", "://user:secret@", 1)
	request := Request{URL: base, Method: "post", Headers: map[string]string{"host": "shop", "own": "a"}}
	if got, err := request.Do(t.Context(), http.Header{"Extra": {"b"}}); string(got) != "POST shop secret a b true\n" {
		t.Errorf("got %q, %v", got, err)
	}
	fails := func(r Request, want string) {
		t.Helper()
		_, err := r.Do(t.Context(), nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want an error with %q and no secret", err, want)
		}
	}
	fails(Request{URL: base + "/moved?key=secret"}, "302")
	fails(Request{URL: base + "/huge"}, "larger than")
	fails(Request{URL: base + "/%zz"}, "must have the form")
	fails(Request{URL: base, Method: "a b"}, "method")
	fails(Request{URL: base, Headers: map[string]string{"a b": ""}}, "header name")
	fails(Request{URL: base, Headers: map[string]string{"a": "secret\n"}}, "line break")

	address := server.Listener.Addr().String()
	if err := TCP(t.Context(), address); err != nil {
		t.Error(err)
	}
	server.Close()
	fails(Request{URL: base + "?key=secret"}, "refused")
	if TCP(t.Context(), address) == nil {
		t.Error("a closed port counts as ready")
	}
}
