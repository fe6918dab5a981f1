// Package logpipe keeps a log reader that has stopped reading from stopping
// the supervisor, whose deadlines hold whether or not anyone hears of them.
package logpipe

import (
	"bytes"
	"io"
	"sync/atomic"
	"time"
)

const (
	backlog = 4096 // lines
	// flushTimeout is how long Close waits for the reader.
	flushTimeout = 500 * time.Millisecond
)

// A Pipe is a writer that never blocks. Past its backlog it drops lines.
type Pipe struct {
	lines   chan []byte
	flushed chan struct{}
	dropped atomic.Int64
}

// New returns a Pipe to out. Once out has caught up after lines were dropped,
// it calls overflowed with their number.
func New(out io.Writer, overflowed func(lines int64)) *Pipe {
	p := &Pipe{lines: make(chan []byte, backlog), flushed: make(chan struct{})}
	go func() {
		defer close(p.flushed)
		for line := <-p.lines; line != nil; line = <-p.lines {
			_, _ = out.Write(line) // there is nowhere to say that this failed
			if len(p.lines) == 0 && p.dropped.Load() > 0 {
				overflowed(p.dropped.Swap(0))
			}
		}
	}()
	return p
}

// Write takes one line.
func (p *Pipe) Write(line []byte) (int, error) {
	if len(line) == 0 {
		return 0, nil
	}
	select {
	case p.lines <- bytes.Clone(line):
	default:
		p.dropped.Add(1)
	}
	return len(line), nil
}

// Close waits a moment for the lines so far to be written. Later ones are lost.
func (p *Pipe) Close() {
	giveUp := time.After(flushTimeout)
	select {
	case p.lines <- nil:
	case <-giveUp:
		return
	}
	select {
	case <-p.flushed:
	case <-giveUp:
	}
}
