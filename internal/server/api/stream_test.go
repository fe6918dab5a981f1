package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// converse returns all that a stream answers to input, which arrives in pieces.
func converse(input []byte, bufferSize int) []byte {
	var output bytes.Buffer
	echo := func(call Call) func() {
		var request struct{ Text string }
		err := wire.Decode(call.Params, &request)
		call.Reply(request, err)
		return nil
	}
	st := &Stream{ops: map[string]Handler{"echo": echo}, calls: map[*streamCall]func(){}}
	st.out = newOutbox(func(data []byte) error { _, err := output.Write(data); return err })
	st.read(bufio.NewReaderSize(iotest.HalfReader(bytes.NewReader(input)), bufferSize))
	return output.Bytes()
}

func FuzzStreamLines(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"echo","params":{"text":"a\nb"}}`,
		"{\"id\":\"a\",\"method\":\"echo\"}\r\n\r\n{\"method\":\"echo\"}",
		"{\"id\":\"\xff\",\"method\":\"echo\"}",
		"{\"id\":[1,\r2],\"method\":\"echo\"}",
		`{"id":1,"method":7}`, `{"id":1,"method":"echo","params":[]}`, `{"id":1,"me`, `[]`, `null`, "\x00",
	} {
		f.Add([]byte(seed))
	}
	const last, lastReply = `{"id":"last","method":"echo"}`, `{"jsonrpc":"2.0","id":"last","result":{"Text":""}}` + "\n"
	f.Fuzz(func(t *testing.T, garbage []byte) {
		input := []byte(string(garbage) + "\n" + last + "\n")
		output := converse(input, 4096)
		if !bytes.HasSuffix(output, []byte(lastReply)) {
			t.Fatalf("the next request got no reply: %q", output)
		}
		if split := converse(input, 16); !bytes.Equal(split, output) {
			t.Fatalf("in small pieces the replies are %q, not %q", split, output)
		}
		for line := range bytes.Lines(output) {
			var reply struct{ ID, Result, Error json.RawMessage }
			// Java's readLine also ends a line at a carriage return.
			whole := json.Unmarshal(line, &reply) == nil && utf8.Valid(line) && !bytes.ContainsRune(line, '\r')
			if !whole || reply.ID == nil || (reply.Result == nil) == (reply.Error == nil) {
				t.Fatalf("%q is not one JSON-RPC reply", line)
			}
		}
	})
}
