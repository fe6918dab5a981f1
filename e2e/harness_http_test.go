package e2e

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// A reply is the outcome of an HTTP request. Its code is 0 if there was no answer.
type reply struct {
	code   int
	header http.Header
	body   string
	err    error
}

func exchange(ctx context.Context, client *http.Client, method, url, body string) reply {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return reply{err: err}
	}
	return replyTo(client, request)
}

func replyTo(client *http.Client, request *http.Request) reply {
	response, err := client.Do(request)
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text), err}
}

// get uses a connection of its own, so that no retry hides a failure.
func get(t *testing.T, url string) reply {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * waitLimit}
	return exchange(t.Context(), client, http.MethodGet, url, "")
}

// requests are under way in the background.
type requests chan reply

func send(t *testing.T, url string, n int) requests {
	replies := make(requests, n)
	for range n {
		go func() { replies <- get(t, url) }()
	}
	return replies
}

// completed waits for all of them, and counts those that were answered "done".
func (r requests) completed() (n int) {
	for range cap(r) {
		if got := <-r; got.err == nil && got.code == http.StatusOK && strings.TrimSpace(got.body) == "done" {
			n++
		}
	}
	return n
}

// api is the local API on one socket.
type api struct {
	t      *testing.T
	socket string
}

type object = map[string]any

type status struct {
	State  string
	Ready  bool
	PID    int
	AppPID int `json:"app_pid"`
	Active struct{ Requests, Sessions, Transactions int }
	Java   struct {
		Work    []struct{ Kind, ID string }
		Unknown string
	}
	InDoubt    []struct{ ID string } `json:"in_doubt"`
	Heuristic  []struct{ ID string }
	WaitingFor struct {
		Hook, Text string
		Count      int
	} `json:"waiting_for"`
}

func (a api) client() *http.Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", a.socket)
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: waitLimit}
}

func (a api) read(path string) reply {
	return exchange(a.t.Context(), a.client(), http.MethodGet, "http://localhost/v1/"+path, "")
}

func (a api) tryStatus() (got status, err error) {
	answer := a.read("status")
	if answer.err != nil {
		return got, answer.err
	}
	err = json.Unmarshal([]byte(answer.body), &got)
	return got, err
}

func (a api) status() status {
	a.t.Helper()
	got, err := a.tryStatus()
	must(a.t, err)
	return got
}

// post may be used from any goroutine.
func (a api) post(op string, request object) reply {
	body, err := json.Marshal(request)
	if err != nil {
		return reply{err: err}
	}
	return exchange(a.t.Context(), a.client(), http.MethodPost, "http://localhost/v1/"+op, string(body))
}

// postLater is for an operation that waits.
func (a api) postLater(op string, request object) <-chan reply {
	answer := make(chan reply, 1)
	go func() { answer <- a.post(op, request) }()
	return answer
}

// call runs an operation that must succeed.
func (a api) call(op string, request object) object {
	a.t.Helper()
	got := a.post(op, request)
	if got.code != http.StatusOK {
		a.t.Fatalf("%s: %d %s %v", op, got.code, got.body, got.err)
	}
	return decode[object](a.t, got.body)
}

// openSession and begin return an id, to be passed back as it is.
func (a api) openSession() any {
	a.t.Helper()
	return a.call("session/open", object{})["session"]
}

func (a api) begin() any {
	a.t.Helper()
	return a.call("tx/begin", object{"session": a.openSession()})["tx"]
}

func wantRefusal(t *testing.T, got reply, httpStatus int, code string) {
	t.Helper()
	must(t, got.err)
	equal(t, "status of "+got.body, got.code, httpStatus)
	equal(t, "error code", decode[struct{ Error struct{ Code string } }](t, got.body).Error.Code, code)
}
