// Package ports binds a supervisor's TCP ports, or takes them from systemd.
package ports

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

const httpTimeout = 10 * time.Second

// A Binder opens ports.
type Binder struct {
	// Inherited are systemd's sockets that no port has taken. The app gets them.
	Inherited []*os.File
}

// Listen opens the address that flag names. activated says that it is systemd's.
func (b *Binder) Listen(flag, address string) (listener net.Listener, activated bool, err error) {
	listener, b.Inherited, err = systemd.TakeListener(b.Inherited, address)
	if activated = listener != nil; !activated && err == nil {
		listener, err = net.Listen("tcp", address)
	}
	if err != nil {
		return nil, false, fmt.Errorf("cannot open %s %s: %w", flag, address, err)
	}
	return listener, activated, nil
}

// An HTTP port answers probes or people. Its requests are never work.
type HTTP struct {
	net.Listener
	flag string
}

// ListenHTTP is Listen for an HTTP port.
func (b *Binder) ListenHTTP(flag, address string) (HTTP, error) {
	listener, _, err := b.Listen(flag, address)
	if err != nil {
		return HTTP{}, err
	}
	return HTTP{connlimit.Process().Listen(connlimit.Probe, listener), flag}, nil
}

// Serve returns once the port is closed.
func (p HTTP) Serve(handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:      handler,
		ReadTimeout:  httpTimeout,
		WriteTimeout: httpTimeout,
		IdleTimeout:  time.Minute,
		ErrorLog:     slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	defer server.Close()
	if err := server.Serve(p); !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("cannot serve %s: %w", p.flag, err)
	}
	return nil
}
