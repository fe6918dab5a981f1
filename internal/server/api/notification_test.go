package api

import "testing"

func TestANotificationGetsNoReply(t *testing.T) {
	for line, replied := range map[string]bool{
		`{"jsonrpc":"2.0","method":"echo"}`:                  false,
		`{"jsonrpc":"2.0","method":"echo","params":{"x":1}}`: false,
		`{"jsonrpc":"2.0","method":"unknown"}`:               false,
		`{"jsonrpc":"2.0","method":"unknown","id":null}`:     true,
		// These are not requests at all.
		`{"jsonrpc":"2.0","method":1}`: true,
		`{"jsonrpc":"2.0"}`:            true,
		`{"jsonrpc":"2.0","meth`:       true,
	} {
		if output := converse([]byte(line+"\n"), 4096); (len(output) > 0) != replied {
			t.Errorf("%s was answered %q", line, output)
		}
	}
}
