package client

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

const (
	idPrefix = `{"jsonrpc":"2.0","id":`
	maxLine  = 256 << 20
)

// read returns at the first line that it cannot understand, which may have
// told of a lost lock.
func (l *link) read() (err error) {
	for err == nil {
		if err = l.readMessage(); err == nil && l.worthLending() {
			err = l.lend()
		}
	}
	return err
}

func (l *link) readMessage() error {
	line, err := l.readLine()
	if err != nil {
		return err
	}
	if id, result, ok := cutResult(line); ok {
		l.answer(id, result, nil)
		return nil
	}
	return l.dispatch(line)
}

// readLine returns a line that is valid until the next call. After a timeout,
// the next call goes on with the same line.
func (l *link) readLine() ([]byte, error) {
	for len(l.partial) <= maxLine {
		part, err := l.lines.ReadSlice('\n')
		if err != nil || l.partial != nil {
			part = append(l.partial, part...)
		}
		if err == nil {
			l.partial = nil
			return part[:len(part)-1], nil
		}
		if l.partial = part; errors.Is(err, io.EOF) {
			return nil, errorf(Unavailable, "it hung up")
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
	}
	return nil, bufio.ErrTooLong
}

// cutResult takes apart a success as the supervisor spells it, much faster than dispatch.
func cutResult(line []byte) (id uint64, result []byte, ok bool) {
	rest, isReply := bytes.CutPrefix(line, []byte(idPrefix))
	digits, rest, _ := bytes.Cut(rest, []byte(","))
	result, isResult := bytes.CutPrefix(rest, []byte(`"result":`))
	if !isReply || !isResult || !bytes.HasSuffix(result, []byte("}}")) {
		return 0, nil, false
	}
	id, err := strconv.ParseUint(string(digits), 10, 64)
	return id, result[:len(result)-1], err == nil
}

func (l *link) dispatch(line []byte) error {
	var message struct {
		ID             uint64
		Method         string
		Params, Result json.RawMessage
		Error          *struct {
			Message string
			Data    struct{ Code Code }
		}
	}
	switch err := json.Unmarshal(line, &message); {
	case err != nil:
		return fmt.Errorf("cannot read its message: %w", err)
	case message.Method != "":
		return l.event(message.Method, message.Params)
	case message.Error == nil:
		l.answer(message.ID, message.Result, nil)
	case message.ID == 0:
		return fmt.Errorf("it could not read a request: %s", message.Error.Message)
	default:
		l.answer(message.ID, nil, &Error{Code: message.Error.Data.Code, Message: message.Error.Message})
	}
	return nil
}

func (l *link) answer(id uint64, result []byte, err error) {
	l.mu.Lock()
	r := l.pending[id]
	delete(l.pending, id)
	l.mu.Unlock()
	if r == nil {
		return
	}
	if err != nil && r.refused != nil {
		r.refused(err)
	}
	if err == nil && r.accept != nil {
		if err = r.accept(result); err != nil {
			err = errorf(Unavailable, "cannot read the reply to %s: %v", r.op, err)
		}
	}
	r.outcome <- err
}
