package gate

import (
	"bytes"
	"encoding/binary"
	"io"
	"sync"
	"sync/atomic"
)

// messages follows a stream, to know when it is between two of them.
type messages interface {
	// advance takes the next bytes, and returns how many it has used: at least one,
	// and none past the end of a message.
	advance(p []byte) int
	between() bool
	// lastWords is what ends the stream from here.
	lastWords() []byte
}

// A goodbye reads what the app sends, and can end that between two messages.
type goodbye struct {
	source    io.Reader
	interrupt func() // makes a read of source fail
	expected  atomic.Bool

	said bool // the gate has ended the stream
	rest bytes.Reader

	mu       sync.Mutex
	messages messages
	asked    bool
}

func (g *goodbye) ask() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.asked = true; g.messages.between() {
		g.interrupt()
	}
}

func (g *goodbye) Read(p []byte) (int, error) {
	if g.said {
		return g.rest.Read(p)
	}
	n, err := g.source.Read(p)
	g.mu.Lock()
	defer g.mu.Unlock()
	used := 0
	for used < n && (!g.asked || !g.messages.between()) {
		used += g.messages.advance(p[used:n])
	}
	if g.said = g.messages.between() && (g.asked || err != nil && g.expected.Load()); g.said {
		g.rest.Reset(g.messages.lastWords())
		return used, nil
	}
	return n, err
}

// events follows text/event-stream, in which a blank line ends a message.
type events struct{ inEvent, inLine, afterCR bool }

func (e *events) advance(p []byte) int {
	for i, b := range p {
		afterCR := e.afterCR
		switch e.afterCR = b == '\r'; {
		case b == '\n' && afterCR:
		case b != '\n' && b != '\r':
			e.inEvent = e.inEvent || !e.inLine && b != ':' // a comment is no message
			e.inLine = true
		case e.inLine:
			e.inLine = false
		default:
			e.inEvent = false
			return i + 1
		}
	}
	return len(p)
}

func (e *events) between() bool   { return !e.inEvent }
func (*events) lastWords() []byte { return nil }

// frames follows one direction of a WebSocket, by RFC 6455, section 5.2.
type frames struct {
	header     []byte // of the frame that is arriving, until it is whole
	payload    uint64 // how much of that is still to come
	fragmented bool
	closing    bool // a Close frame has begun
}

const (
	finalBit, controlBit, maskBit = 0x80, 0x08, 0x80
	opClose                       = 0x08
	length16, length64            = 126, 127
)

func (f *frames) advance(p []byte) int {
	if f.payload > 0 {
		n := min(f.payload, uint64(len(p)))
		f.payload -= n
		return int(n)
	}
	f.header = append(f.header, p[0])
	h := f.header
	if len(h) < 2 || len(h) < headerLength(h[1]) {
		return 1
	}
	switch f.payload = uint64(h[1] &^ maskBit); f.payload {
	case length16:
		f.payload = uint64(binary.BigEndian.Uint16(h[2:]))
	case length64:
		f.payload = binary.BigEndian.Uint64(h[2:])
	}
	if h[0]&controlBit == 0 {
		f.fragmented = h[0]&finalBit == 0
	}
	f.closing = f.closing || h[0]&0x0f == opClose
	f.header = h[:0]
	return 1
}

func headerLength(second byte) int {
	length := 2
	if second&maskBit != 0 {
		length += 4
	}
	switch second &^ maskBit {
	case length16:
		length += 2
	case length64:
		length += 8
	}
	return length
}

func (f *frames) between() bool { return len(f.header) == 0 && f.payload == 0 && !f.fragmented }

// lastWords is a Close frame with code 1001, "going away".
func (f *frames) lastWords() []byte {
	if f.closing {
		return nil
	}
	return []byte{finalBit | opClose, 2, 1001 >> 8, 1001 & 0xff}
}
