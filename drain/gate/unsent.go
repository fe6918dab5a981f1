package gate

import (
	"context"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const maxUnsentPause = 50 * time.Millisecond

// hasUnsent reports whether the kernel still holds bytes that the client has
// had no room for. They are lost if a container's network goes down with us.
func (c *clientConn) hasUnsent() (unsent bool) {
	socket, ok := c.Conn.(syscall.Conn)
	if !ok {
		return false
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			// A connection that was reset keeps its count.
			unsent = err == nil && info.Notsent_bytes > 0 && info.State != unix.BPF_TCP_CLOSE
		})
	}
	return unsent
}

// awaitLastWords is awaitSent for a session that has ended.
func (c *clientConn) awaitLastWords() {
	ctx, cancel := context.WithTimeout(c.gate.alive, lingerLimit)
	defer cancel()
	c.awaitSent(ctx)
}

// awaitSent polls, because a socket is writable long before it is empty.
func (c *clientConn) awaitSent(ctx context.Context) {
	for pause := time.Millisecond; c.hasUnsent(); pause = min(2*pause, maxUnsentPause) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}
