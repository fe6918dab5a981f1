package gate

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	maxUnsentPause = 50 * time.Millisecond
	// h2FlushLag covers the step from the end of an HTTP/2 stream to the write
	// that carries it, of which net/http gives no sign.
	h2FlushLag = 2 * time.Millisecond
	// h2Buffer is more than net/http and TLS can hold back between them.
	h2Buffer = 32 << 10
)

// progress tells how many bytes have left, and how many the kernel still holds
// because the client has had no room for them. Those are lost if a container's
// network goes down with us.
func (c *clientConn) progress() (sent, unsent uint64) {
	if c.socket != nil {
		_ = c.socket.Control(func(fd uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			// A connection that was reset keeps its count.
			if err == nil && info.State != unix.BPF_TCP_CLOSE {
				sent, unsent = info.Bytes_sent-info.Bytes_retrans, uint64(info.Notsent_bytes)
			}
		})
	}
	return sent, unsent
}

// hasUnsent is cheaper than progress, and may be true of a connection that was reset.
func (c *clientConn) hasUnsent() bool {
	unsent := 0
	if c.socket != nil {
		_ = c.socket.Control(func(fd uintptr) { unsent, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQNSD) })
	}
	return unsent > 0
}

// awaitFlush returns when what HTTP/2 has buffered is in the kernel: when its
// writes have paused, or have carried more than it can buffer.
func (c *clientConn) awaitFlush() {
	written := func() int {
		c.writing.Lock()
		defer c.writing.Unlock()
		return c.written
	}
	start := written()
	for last := start; ; {
		time.Sleep(h2FlushLag)
		now := written()
		if now == last || now-start > h2Buffer {
			return
		}
		last = now
	}
}

// whenSent calls then once all that has been written so far has left the kernel.
func (c *clientConn) whenSent(then func()) {
	if _, unsent := c.progress(); unsent == 0 {
		then()
		return
	}
	c.sending.add()
	go func() {
		defer c.sending.done()
		c.awaitSent(c.gate.closing)
		then()
	}()
}

// awaitSentAtEnd is awaitSent for a long-lived connection that has ended.
func (c *clientConn) awaitSentAtEnd() {
	ctx, cancel := context.WithTimeout(c.gate.alive, lingerLimit)
	defer cancel()
	c.awaitSent(ctx)
}

// awaitSent polls, because a socket is writable long before it is empty. It does
// not wait for what other streams write meanwhile.
func (c *clientConn) awaitSent(ctx context.Context) {
	sent, unsent := c.progress()
	end := sent + unsent
	for pauses := wait.Backoff(time.Millisecond, maxUnsentPause); unsent > 0 && sent < end && wait.Sleep(ctx, pauses.NextBackOff()); {
		sent, unsent = c.progress()
	}
}
