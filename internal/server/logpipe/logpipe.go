// Package logpipe keeps a log reader that has stopped reading from stopping
// the supervisor, whose deadlines hold whether or not anyone hears of them.
package logpipe

import (
	"bytes"
	"io"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	backlog = 2 << 20 // bytes
	// atomicWrite is PIPE_BUF. The app may share the pipe, and gets no word in within so many bytes.
	atomicWrite = 4096
	// keptBuffer is the largest that outlasts a burst.
	keptBuffer = 128 << 10
	// flushTimeout is how long Close waits for the reader.
	flushTimeout = 500 * time.Millisecond
)

var newline = []byte{'\n'}

// A Pipe is a writer that never blocks. It drops the lines past its backlog, and
// those that cannot be written.
type Pipe struct {
	wake, flushed chan struct{}

	mu     sync.Mutex
	queue  []byte
	closed bool
	// These count lines.
	unwritten, dropped, reported int64
}

// New returns a Pipe to out. After writing, it lets lines gather for pause, so that a busy
// log costs few system calls. Once out has caught up after lines were dropped, it calls
// overflowed with their number.
func New(out io.Writer, pause time.Duration, overflowed func(lines int64)) *Pipe {
	p := &Pipe{wake: make(chan struct{}, 1), flushed: make(chan struct{})}
	go func() {
		defer close(p.flushed)
		var batch []byte
		for closed := false; !closed; {
			<-p.wake
			batch, closed = p.swap(batch)
			if len(batch) > 0 && p.send(out, batch) {
				if lines := p.takeUnreported(); lines > 0 {
					overflowed(lines)
				}
			}
			if cap(batch) > keptBuffer {
				batch = nil
			}
			if !closed {
				time.Sleep(pause)
			}
		}
	}()
	return p
}

// Write takes one line, with its end.
func (p *Pipe) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) >= backlog || p.closed {
		p.dropped++
		return len(line), nil
	}
	if len(p.queue) == 0 {
		wait.Wake(p.wake)
	}
	p.queue = append(p.queue, line...)
	p.unwritten++
	return len(line), nil
}

func (p *Pipe) swap(spare []byte) (batch []byte, closed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	batch, p.queue = p.queue, spare[:0]
	return batch, p.closed
}

// send tells whether all of batch was written.
func (p *Pipe) send(out io.Writer, batch []byte) (whole bool) {
	for whole = true; len(batch) > 0; {
		lines := firstLines(batch)
		n, err := out.Write(lines)
		batch, whole = batch[len(lines):], whole && err == nil
		p.mu.Lock()
		p.unwritten -= int64(bytes.Count(lines, newline))
		p.dropped += int64(bytes.Count(lines[n:], newline))
		p.mu.Unlock()
	}
	return whole
}

// firstLines returns as many as fit in one atomic write, and at least one.
func firstLines(text []byte) []byte {
	end := bytes.LastIndexByte(text[:min(len(text), atomicWrite)], '\n')
	if end < 0 {
		if end = bytes.IndexByte(text, '\n'); end < 0 {
			return text
		}
	}
	return text[:end+1]
}

func (p *Pipe) takeUnreported() (lines int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines, p.reported = p.dropped-p.reported, p.dropped
	return lines
}

// Dropped counts the lines so far.
func (p *Pipe) Dropped() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dropped
}

// Close waits a moment for the lines so far to be written. It returns how many were
// not, apart from those that overflowed has heard of.
func (p *Pipe) Close() (lost int64) {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	wait.Wake(p.wake)
	select {
	case <-p.flushed:
	case <-time.After(flushTimeout):
	}
	lost = p.takeUnreported()
	p.mu.Lock()
	defer p.mu.Unlock()
	return lost + p.unwritten
}
