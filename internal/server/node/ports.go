package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/metrics"
	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

const healthTimeout = 10 * time.Second

type openGate struct {
	*gate.Gate
	spec      gate.Spec
	activated bool // its socket is systemd's
}

// serveGate leaves an activated socket's connections queued until the app is
// ready: the request that starts a service expects to be answered by it.
func (n *node) serveGate(ctx context.Context, g openGate) error {
	if g.activated && len(n.Settings.GatePass) == 0 {
		select {
		case <-n.started:
		case <-ctx.Done():
			return nil
		}
	}
	return g.Serve()
}

// openPorts binds the gates and --http, or takes their sockets from systemd.
func (n *node) openPorts() (err error) {
	s := n.Settings
	n.app.sockets = systemd.Sockets()
	slots := connlimit.Process()
	slots.SetLog(n.Log)
	if s.HTTP != "" {
		if n.health, err = n.listen("--http", s.HTTP); err != nil {
			return err
		}
		n.health = slots.Listen(connlimit.Probe, n.health)
		n.closeLater(n.health.Close)
	}
	if s.UI != "" {
		if n.page, err = n.listen("--ui", s.UI); err != nil {
			return err
		}
		n.page = slots.Listen(connlimit.Probe, n.page)
		n.closeLater(n.page.Close)
	}
	if s.StickyCookie != "" {
		n.sticky = gate.NewSticky(s.StickyCookie, s.StickyIdle, &n.sessions, &n.stickyRequests)
	}
	for _, spec := range s.Gates {
		unclaimed := len(n.app.sockets)
		listener, err := n.listen("--gate", spec.Listen)
		if err != nil {
			return err
		}
		g := gate.New(gate.Config{
			Spec:               spec,
			Listener:           listener,
			TLS:                s.GateTLS,
			Requests:           &n.requests,
			Sessions:           &n.sessions,
			HandedOver:         &n.handedOver,
			HandedOverSessions: &n.handedOverSessions,
			Passed:             &n.passed,
			Sticky:             n.sticky,
			HoldLimit:          s.HoldLimit,
			HoldTimeout:        s.HoldTimeout,
			PassAll:            s.PassesGate(spec),
			PassPaths:          s.PassPaths(),
			Log:                n.Log,
		})
		n.gates = append(n.gates, openGate{Gate: g, spec: spec, activated: len(n.app.sockets) < unclaimed})
	}
	n.holding.gates = n.gates
	return nil
}

// closeGates is for when the app is gone, and only the tails of replies are left.
func (n *node) closeGates() {
	ctx, cancel := context.WithTimeout(context.Background(), n.Settings.CleanupTimeout/4)
	defer cancel()
	var closing sync.WaitGroup
	for _, g := range n.gates {
		closing.Go(func() { g.Close(ctx) })
	}
	closing.Wait()
}

func (n *node) listen(flag, address string) (listener net.Listener, err error) {
	listener, n.app.sockets, err = systemd.TakeListener(n.app.sockets, address)
	if listener == nil && err == nil {
		listener, err = net.Listen("tcp", address)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s %s: %w", flag, address, err)
	}
	return listener, nil
}

// serveHealth answers probes and scrapes. They pass no gate, so they are never work.
func (n *node) serveHealth(context.Context) error {
	if n.health == nil {
		return nil
	}
	mux := http.NewServeMux()
	// haproxy checks with OPTIONS, so any method will do.
	mux.HandleFunc("/livez", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, n.life.State())
	})
	mux.HandleFunc("/readyz", func(w http.ResponseWriter, _ *http.Request) {
		state := n.life.State()
		if state != drain.Running {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, state)
	})
	mux.Handle("GET /metrics", metrics.Handler(n.sample))
	return n.serveHTTP("--http", n.health, mux)
}

// serveHTTP serves until listener, which may be nil, is closed.
func (n *node) serveHTTP(flag string, listener net.Listener, handler http.Handler) error {
	if listener == nil {
		return nil
	}
	server := &http.Server{
		Handler:      handler,
		ReadTimeout:  healthTimeout,
		WriteTimeout: healthTimeout,
		IdleTimeout:  time.Minute,
		ErrorLog:     slog.NewLogLogger(n.Log.Handler(), slog.LevelDebug),
	}
	defer server.Close()
	if err := server.Serve(listener); !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("cannot serve %s: %w", flag, err)
	}
	return nil
}
