package api

import (
	"context"
	"net"
	"net/http"
	"sync"
	"syscall"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/sockdiag"
)

type callerKey struct{}

// withCaller leaves the work to the connection's first request, so that it holds up no other connection.
func (s *Server) withCaller(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, callerKey{}, sync.OnceValue(func() any {
		socket, ok := conn.(*connlimit.Conn).Conn.(syscall.Conn)
		if !ok || s.config.Identify == nil {
			return nil
		}
		pid, _ := sockdiag.PeerPID(socket) // 0 is nobody's
		return s.config.Identify(pid)
	}))
}

// CallerOf is what Config.Identify has said of the process that sent r.
func CallerOf(r *http.Request) any { return r.Context().Value(callerKey{}).(func() any)() }
