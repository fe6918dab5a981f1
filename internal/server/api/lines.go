package api

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

// lineReader reads conn, starting with what the HTTP server had read ahead.
func lineReader(ahead *bufio.Reader, conn io.Reader) *bufio.Reader {
	return bufio.NewReaderSize(io.MultiReader(io.LimitReader(ahead, int64(ahead.Buffered())), conn), 16<<10)
}

// readLine returns the next line, valid until the next read. One that is too
// large is skipped, so that the client's other sessions survive it.
func readLine(r *bufio.Reader) ([]byte, error) {
	part, err := r.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		return part, err
	}
	line := bytes.Clone(part)
	for errors.Is(err, bufio.ErrBufferFull) {
		part, err = r.ReadSlice('\n')
		if len(line) <= wire.MaxRequest {
			line = append(line, part...)
		}
	}
	if err == nil && len(line) > wire.MaxRequest {
		return nil, errTooLarge
	}
	return line, err
}

// hasLine tells whether readLine would return without waiting for the client.
func hasLine(r *bufio.Reader) bool {
	ahead, _ := r.Peek(r.Buffered())
	return bytes.IndexByte(ahead, '\n') >= 0
}
