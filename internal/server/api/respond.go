package api

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// longReply is the size past which a listing is sent as it is encoded, in chunks.
const longReply = 1 << 20

// A listing is a result that can be encoded a row at a time.
type listing interface{ WriteJSON(io.Writer) error }

func marshal(result any) ([]byte, error) {
	rows, ok := result.(listing)
	if !ok {
		return json.Marshal(result)
	}
	var whole bytes.Buffer
	err := rows.WriteJSON(&whole)
	return whole.Bytes(), err
}

// respond sends a whole reply, and fails if it did not reach the socket.
func respond(w http.ResponseWriter, result any, err error) error {
	w.Header().Set("Content-Type", "application/json")
	body := &replyBody{w: w}
	if rows, ok := result.(listing); ok && err == nil {
		err = rows.WriteJSON(body)
	} else if err == nil {
		body.unsent, err = json.Marshal(result)
	}
	if err != nil && body.started {
		panic(http.ErrAbortHandler) // half a list must not pass for a whole one
	}
	status := http.StatusOK
	if err != nil {
		failure := wire.AsError(err)
		status = failure.Code.HTTPStatus()
		body.unsent, _ = json.Marshal(map[string]any{"error": failure}) // two strings always encode
	}
	if body.unsent = append(body.unsent, '\n'); !body.started {
		w.Header().Set("Content-Length", strconv.Itoa(len(body.unsent)))
		w.WriteHeader(status)
	}
	return body.flush()
}

type replyBody struct {
	w       http.ResponseWriter
	unsent  []byte
	started bool
}

func (b *replyBody) Write(p []byte) (int, error) {
	if b.unsent = append(b.unsent, p...); len(b.unsent) < longReply {
		return len(p), nil
	}
	return len(p), b.flush()
}

func (b *replyBody) flush() error {
	control := http.NewResponseController(b.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, err := b.w.Write(b.unsent)
	if b.unsent, b.started = b.unsent[:0], true; err != nil {
		return err
	}
	return control.Flush()
}
