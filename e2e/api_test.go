package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A rawConn is a stream or a listener to /v1/events, used line by line.
type rawConn struct {
	t *testing.T
	net.Conn
	lines *bufio.Reader
}

type rpcMessage struct {
	ID             any
	Method         string
	Params, Result object
	Error          struct {
		Code int
		Data struct{ Code string }
	}
}

func (a api) dialRaw(path, headers string, want int) rawConn {
	a.t.Helper()
	conn, err := net.Dial("unix", a.socket)
	must(a.t, err)
	a.t.Cleanup(func() { _ = conn.Close() })
	must(a.t, conn.SetDeadline(time.Now().Add(waitLimit)))
	c := rawConn{a.t, conn, bufio.NewReader(conn)}
	c.write("GET /v1/" + path + " HTTP/1.1\r\nHost: localhost\r\n" + headers + "\r")
	response, err := http.ReadResponse(c.lines, nil)
	must(a.t, err)
	equal(a.t, "status of "+path, response.StatusCode, want)
	if want == http.StatusOK {
		c.lines = bufio.NewReader(response.Body)
	}
	return c
}

func (a api) listenToEvents() rawConn { return a.dialRaw("events", "", http.StatusOK) }

func (a api) upgrade() rawConn {
	return a.dialRaw("stream", "Connection: Upgrade\r\nUpgrade: fwdsupervisor\r\n", http.StatusSwitchingProtocols)
}

func (c rawConn) write(line string) {
	c.t.Helper()
	_, err := io.WriteString(c, line+"\n")
	must(c.t, err)
}

func (c rawConn) line() string {
	c.t.Helper()
	line, err := c.lines.ReadString('\n')
	must(c.t, err)
	return line
}

// next skips to the named event, in either framing, and returns its data.
func (c rawConn) next(event string) object {
	c.t.Helper()
	for {
		if line := c.line(); line == "event: "+event+"\n" {
			return decode[object](c.t, strings.TrimPrefix(c.line(), "data: "))
		} else if line[0] == '{' && decode[rpcMessage](c.t, line).Method == event {
			return decode[rpcMessage](c.t, line).Params
		}
	}
}

// send uses the operation's name as the id.
func (c rawConn) send(op string, request object) {
	c.t.Helper()
	line, err := json.Marshal(object{"jsonrpc": "2.0", "id": op, "method": op, "params": request})
	must(c.t, err)
	c.write(string(line))
}

// answer skips events.
func (c rawConn) answer() rpcMessage {
	c.t.Helper()
	for {
		if message := decode[rpcMessage](c.t, c.line()); message.Method == "" {
			return message
		}
	}
}

func (c rawConn) call(op string, request object) object {
	c.t.Helper()
	c.send(op, request)
	got := c.answer()
	if got.ID != op || got.Result == nil {
		c.t.Fatalf("%s: got %+v", op, got)
	}
	return got.Result
}

func (a api) waitForWaiter(key string) {
	a.t.Helper()
	eventually(a.t, "a waiter for "+key, func() bool { return len(a.call("lock/status", object{"key": key})["waiters"].([]any)) > 0 })
}

// wantRows compares some columns of a meta table, in any order of rows.
func (a api) wantRows(table, columns string, want ...string) {
	a.t.Helper()
	var got []string
	for _, row := range decode[[]object](a.t, a.read("meta/"+table).body) {
		var cells []string
		for column := range strings.FieldsSeq(columns) {
			cells = append(cells, fmt.Sprint(row[column]))
		}
		got = append(got, strings.Join(cells, " "))
	}
	slices.Sort(got)
	equal(a.t, "meta table "+table, got, want)
}

func TestAppHooksUnwindInReverseAndResumeInOrder(t *testing.T) {
	t.Parallel()
	for _, framing := range []string{"http", "stream"} {
		t.Run(framing, func(t *testing.T) {
			t.Parallel()
			s := start(t, spec{flags: []string{"--timeout", "-1"}})
			events, call := s.listenToEvents(), s.call
			if framing == "stream" {
				events = s.upgrade()
				call = events.call
			}
			session := call("session/open", object{})["session"]
			call("hook/register", object{"session": session, "name": "a", "phases": []string{"pre-suspend", "suspend", "resume"}})
			call("hook/register", object{"session": session, "name": "b"})
			answer := func(name, phase, failure string) {
				event := events.next("hook")
				equal(t, "event", []any{event["name"], event["phase"], event["session"], event["time_left"]}, []any{name, phase, session, -1.0})
				s.call("hook/done", object{"id": event["id"], "error": failure})
				wantRefusal(t, s.post("hook/done", object{"id": event["id"]}), http.StatusNotFound, "not_found")
			}

			drained := s.postLater("drain", object{})
			answer("a", "pre-suspend", "")
			answer("b", "suspend", "the queue is stuck")
			answer("a", "suspend", "")
			body := (<-drained).body
			contains(t, "report", body, "the queue is stuck")
			got := decode[report](t, body)
			equal(t, "outcome", []any{got.ExitCode, got.hook("a").Result, got.hook("b").Result}, []any{124, "ok", "failed"})
			wantRefusal(t, s.post("hook/register", object{"session": session, "name": "late"}), http.StatusServiceUnavailable, "suspended")

			resumed := s.postLater("resume", object{})
			answer("a", "resume", "")
			answer("b", "resume", "")
			equal(t, "exit code of the resume", decode[report](t, (<-resumed).body).ExitCode, 0)
		})
	}
}

func TestAppHooksSentTogetherKeepTheirOrder(t *testing.T) {
	t.Parallel()
	s := start(t, spec{})
	stream := s.upgrade()
	session := stream.call("session/open", object{})["session"]
	var lines []string
	for i := range 20 {
		lines = append(lines, fmt.Sprintf(`{"id":%d,"method":"hook/register","params":{"session":%q,"name":"%[1]d"}}`, i, session))
	}
	stream.write(strings.Join(lines, "\n"))
	for range lines {
		stream.answer()
	}
	s.signal(syscall.SIGTERM)
	for i := range slices.Backward(lines) {
		event := stream.next("hook")
		equal(t, "hook", fmt.Sprint(event["name"]), fmt.Sprint(i))
		stream.send("hook/done", object{"id": event["id"]})
	}
}

func TestAppHookThatIsNeverAnsweredDoesNotHoldTheStop(t *testing.T) {
	t.Parallel()
	s := start(t, spec{flags: []string{"--timeout", "-1"}})
	stream, closed := s.upgrade(), s.openSession()
	s.call("hook/register", object{"session": s.openSession(), "name": "silent", "timeout": "50ms"})
	stream.call("hook/register", object{"session": stream.call("session/open", object{})["session"], "name": "broken"})
	s.call("hook/register", object{"session": closed, "name": "closed"})
	s.call("session/close", object{"session": closed})

	s.signal(syscall.SIGTERM)
	equal(t, "hook", stream.next("hook")["name"], "broken")
	must(t, stream.Close())
	got := s.report()
	equal(t, "exit code", got.ExitCode, 124)
	equal(t, "results", []string{got.hook("broken").Result, got.hook("silent").Result}, []string{"failed", "timeout"})
	if result := got.hook("closed").Result; result != "" && result != "ok" {
		t.Errorf("the hook of a closed session is %s", result)
	}
}

func TestOnlyInteractiveSessionsHoldAStop(t *testing.T) {
	t.Parallel()
	s := start(t, spec{flags: []string{"--timeout", "-1"}})
	s.call("lock/acquire", object{"session": s.openSession(), "key": "plain"})
	user := s.call("session/open", object{"interactive": true})
	s.signal(syscall.SIGTERM)
	equal(t, "sessions waited for", s.waitHook("sessions").WaitingFor.Count, 1)
	wantRefusal(t, s.post("session/open", object{"interactive": true}), http.StatusServiceUnavailable, "suspended")
	s.call("tx/commit", s.call("tx/begin", user))
	s.wantJournal("app started")
	s.call("session/close", user)
	got := s.report()
	equal(t, "exit code and work finished", []int{got.ExitCode, got.Finished}, []int{0, 2})
}

func TestSessionEndsWithItsProcessOrStream(t *testing.T) {
	t.Parallel()
	s := start(t, spec{})
	worker, stream := newProcess(t, []string{s.env()}, testApp, "hold", "work").launch(), s.upgrade()
	for key, owner := range map[string]struct {
		session object
		end     func() error
	}{
		"process": {s.call("session/open", object{"pid": worker.cmd.Process.Pid}), worker.cmd.Process.Kill},
		"stream":  {stream.call("session/open", object{}), stream.Close},
	} {
		tx := s.call("tx/begin", owner.session)
		s.call("lock/acquire", object{"session": owner.session["session"], "key": key})
		waiting := s.postLater("lock/acquire", object{"session": s.openSession(), "key": key})
		s.waitForWaiter(key)
		must(t, owner.end())
		equal(t, "status of the wait for "+key, (<-waiting).code, http.StatusOK)
		wantRefusal(t, s.post("tx/commit", tx), http.StatusNotFound, "not_found")
	}
	worker.wait()
	wantRefusal(t, s.post("session/open", object{"pid": worker.cmd.Process.Pid}), http.StatusBadRequest, "invalid")
}

func TestMetaTablesAndASwitch(t *testing.T) {
	t.Parallel()
	s := start(t, spec{flags: []string{"--name", "node1", "--tenant-table=false"}})
	ann := s.call("session/open", object{"name": "ann"})["session"]
	bob := s.call("session/open", object{"name": "bob"})["session"]
	s.call("tx/begin", object{"session": ann, "id": "t1"})
	s.call("lock/acquire", object{"session": ann, "key": "k", "table": "orders"})
	s.postLater("lock/acquire", object{"session": bob, "key": "k", "table": "orders"})
	s.waitForWaiter("k")
	s.wantRows("lock", "key name table waiting", "k ann orders false", "k bob orders true")
	s.wantRows("connection", "name locks waiting", "ann 1 false", "bob 0 true")
	s.wantRows("transaction", "id state owner", "t1 active ann@node1")
	s.wantRows("user-table-stat", "name table locks waits", "ann orders 1 0", "bob orders 0 1")
	refusal := s.read("meta/tenant")
	wantRefusal(t, refusal, http.StatusNotFound, "not_found")
	contains(t, "error", refusal.body, "--tenant-table=false")
}

func TestBadRequestsChangeNothing(t *testing.T) {
	t.Parallel()
	s := start(t, spec{})
	stream := s.upgrade()
	session := stream.call("session/open", object{})["session"]
	stream.call("lock/acquire", object{"session": session, "key": "held"})
	entry := s.call("map/put", object{"map": "m", "key": "k", "value": 1})

	put, acquire := `{"map":"m","key":"k","value":`, fmt.Sprintf(`{"session":%q,`, session)
	statuses := map[string]int{"invalid": 400, "not_found": 404, "too_large": 413}
	for _, bad := range []struct{ op, params, code string }{
		{"map/put", put + `2`, "invalid"},
		{"map/put", put + `2} {}`, "invalid"},
		{"map/put", put + `2,"if_version":9}`, "invalid"},
		{"map/put", put + `2,"version":-1}`, "invalid"},
		{"map/put", put + "\"\xff\"}", "invalid"},
		{"map/put", put + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + "}", "invalid"},
		{"map/put", `["m","k",2]`, "invalid"},
		{"map/put", put + `"` + strings.Repeat("v", 1<<20) + `"}`, "too_large"},
		{"map/putt", put + `2}`, "not_found"},
		{"lock/acquire", acquire + `"keys":["a",""]}`, "invalid"},
		{"lock/acquire", acquire + `"keys":["a","` + strings.Repeat("k", 1025) + `"]}`, "too_large"},
		{"lock/acquire", acquire + `"key":"a","wait":"soon"}`, "invalid"},
		{"lock/release", acquire + `"key":"held","keep":"all"}`, "invalid"},
		{"stop", `{"timeout":true}`, "invalid"},
	} {
		wantRefusal(t, exchange(t.Context(), s.client(), http.MethodPost, "http://localhost/v1/"+bad.op, bad.params), statuses[bad.code], bad.code)
		stream.write(`{"jsonrpc":"2.0","id":1,"method":"` + bad.op + `","params":` + bad.params + "}")
		equal(t, fmt.Sprintf("error for %.60s", bad.params), stream.answer().Error.Data.Code, bad.code)
	}

	huge := put + "2" + strings.Repeat(" ", 4<<20) + "}"
	// curl would wait for "100 Continue"; a body of unknown length has to be read.
	for _, rest := range []string{
		fmt.Sprintf("Content-Length: %d\r\nExpect: 100-continue\r\n\r\n", len(huge)),
		fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(huge), huge),
	} {
		conn, err := net.Dial("unix", s.socket)
		must(t, err)
		_, _ = io.WriteString(conn, "POST /v1/map/put HTTP/1.1\r\nHost: localhost\r\n"+rest) // the refusal may cut it short
		contains(t, "reply", rawConn{t, conn, bufio.NewReader(conn)}.line(), " 413 ")
		must(t, conn.Close())
	}
	for line, want := range map[string]string{
		`{"id":1,"method":"map/put","params":` + huge + "}": "-32600 too_large",
		`stop`:                       "-32700 invalid",
		`[{"id":1,"method":"stop"}]`: "-32600 invalid",
		`null`:                       "-32600 invalid",
		`{"id":1}`:                   "-32600 invalid",
	} {
		stream.write(line)
		got := stream.answer().Error
		equal(t, fmt.Sprintf("error for %.60s", line), fmt.Sprint(got.Code, " ", got.Data.Code), want)
	}

	equal(t, "entry", stream.call("map/get", object{"map": "m", "key": "k"}), entry)
	s.wantRows("lock", "key mode", "held exclusive")
	equal(t, "state", s.status().State, "running")
}

func TestClientThatStopsReadingStallsNobody(t *testing.T) {
	t.Parallel()
	s := start(t, spec{})
	s.call("map/put", object{"map": "m", "key": "big", "value": strings.Repeat("v", 256<<10)})
	holder, deaf := s.openSession(), s.upgrade()
	s.listenToEvents()
	s.call("lock/acquire", object{"session": holder, "key": "k"})
	session := deaf.call("session/open", object{})["session"]
	deaf.send("lock/acquire", object{"session": session, "key": "k"})
	s.waitForWaiter("k")
	// These replies are far more than a socket holds. The first byte shows that they have begun.
	for range 20 {
		deaf.send("map/get", object{"map": "m", "key": "big"})
	}
	_, err := deaf.lines.ReadByte()
	must(t, err)

	// Each of these has a grant or an event to send to the deaf client.
	s.call("lock/release", object{"session": holder, "key": "k"})
	s.wantRows("lock", "session", session.(string))
	s.call("lock/force-release", object{"key": "k"})
	s.upgrade().call("lock/acquire", object{"session": holder, "key": "k"})
	s.call("drain", object{})
	s.call("resume", object{})
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
}
