package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"
)

// fakeMember serves one stream, for what only a member of a cluster says.
// answer returns a result, or "" for none, and may write events first.
func fakeMember(t *testing.T, answer func(op string, conn net.Conn) (result string)) (socket string) {
	t.Helper()
	socket = filepath.Join(tempDir(t), "fake.sock")
	listener := ok(net.Listen("unix", socket))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		// It knows no other operation, as a supervisor of the first release knows no jobs.
		go func() {
			_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, `{"error":{"code":"not_found","message":"there is no such operation"}}`, http.StatusNotFound)
			}))
		}()
		lines := bufio.NewReader(conn)
		if _, err := http.ReadRequest(lines); err != nil {
			return
		}
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n", `{"method":"state","params":{"state":"running"}}`, "\n")
		var request struct {
			ID     int
			Method string
		}
		for requests := json.NewDecoder(lines); requests.Decode(&request) == nil; {
			if result := answer(request.Method, conn); result != "" {
				fmt.Fprintf(conn, `{"id":%d,"result":%s}`+"\n", request.ID, result)
			}
		}
	}()
	return socket
}

func TestSlowSubscriberStallsNothingAndDropsEverything(t *testing.T) {
	t.Parallel()
	c := dialClient(t, fakeMember(t, func(op string, conn net.Conn) string {
		for i := 0; op == "status" && i < 2000; i++ {
			fmt.Fprintf(conn, `{"method":"invalidate","params":{"cache":"prices","keys":["%d"]}}`+"\n", i)
		}
		return "{}"
	}))
	heard := make(chan []string)
	stop := ok(c.Subscribe(t.Context(), "prices", func(keys []string) {
		select {
		case heard <- keys:
		case <-t.Context().Done():
		}
	}))(t)
	defer stop()
	ok(c.Status(t.Context()))(t)
	for i := 0; ; i++ {
		keys := receive(t, "the order to drop everything", heard)
		if keys == nil {
			return
		}
		equal(t, "keys", keys, []string{strconv.Itoa(i)})
	}
}
