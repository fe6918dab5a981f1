// Package api serves the local API: one table of operations in two framings,
// HTTP and a stream of JSON-RPC lines, on a Unix socket.
package api

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/connlimit"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

const (
	readTimeout  = 30 * time.Second
	writeTimeout = 30 * time.Second
	// farewell bounds how long the reply to stop may keep the process alive, and
	// lastWords how long any other may.
	farewell  = time.Second
	lastWords = 200 * time.Millisecond
)

// A Call is one request for an operation.
type Call struct {
	Op string
	// Params is JSON, and is valid only until the Handler returns.
	Params []byte
	// Caller is what Config.Identify has said of it.
	Caller any
	// Stream is nil in the HTTP framing.
	Stream *Stream
	// Reply must be called exactly once, from any goroutine. It does not block.
	Reply func(result any, err error)
}

// A Handler begins an operation and does not wait for it. If it returns a
// cancel function, that is called when the caller has gone without its reply.
type Handler func(call Call) (cancel func())

// Blocking makes a Handler of an operation that may wait.
func Blocking(do func(ctx context.Context, call Call) (any, error)) Handler {
	return func(call Call) func() {
		call.Params = slices.Clone(call.Params)
		ctx, cancel := context.WithCancel(context.Background())
		go func() {
			defer cancel()
			call.Reply(do(ctx, call))
		}()
		return cancel
	}
}

// Config is what a Server serves.
type Config struct {
	Ops map[string]Handler
	// Reads are the GET routes, by their pattern under /v1/.
	Reads map[string]func(r *http.Request) (any, error)
	// Import and Export move the whole directory.
	Import func(ctx context.Context, xml io.Reader, force bool) (any, error)
	Export func(ctx context.Context, w io.Writer) error
	// Identify, unless nil, says whose a connection from the process pid is.
	Identify func(pid int) (caller any)
	// Greeting is the data of the state event that each listener gets first.
	Greeting func(caller any) any
	// Store owns the sessions that a stream opens. An error says why there can be
	// no stream yet.
	Store func() (*locks.Store, error)
	// Linger keeps the reply to stop open until its caller hangs up. A
	// container's end kills that caller before it can pass on the exit code.
	Linger bool
	Events *Events
	Log    *slog.Logger
}

// Server is the local API.
type Server struct {
	config Config
	http   *http.Server
	slots  *connlimit.Pool

	mu          sync.Mutex
	closing     context.Context // ends, under mu, when Close begins
	beginClose  context.CancelFunc
	busy, stops sync.WaitGroup
}

// NewServer returns a Server that is not yet serving.
func NewServer(config Config) *Server {
	s := &Server{config: config, slots: connlimit.Process()}
	s.closing, s.beginClose = context.WithCancel(context.Background())
	s.http = &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: readTimeout,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return s.withCaller(withSlot(ctx, conn), conn)
		},
		ErrorLog: slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
	}
	return s
}

// Serve answers on listener until either is closed.
func (s *Server) Serve(listener net.Listener) error {
	err := s.http.Serve(s.slots.Listen(connlimit.Command, listener))
	if errors.Is(err, http.ErrServerClosed) || errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// Close gives the replies under way a moment to arrive, and hangs up.
func (s *Server) Close() {
	s.mu.Lock()
	s.beginClose()
	s.mu.Unlock()

	var waits sync.WaitGroup
	waits.Go(func() { waitAtMost(&s.stops, farewell) })
	waitAtMost(&s.busy, lastWords)
	waits.Wait()
	_ = s.http.Close()
}

func waitAtMost(group *sync.WaitGroup, limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	_ = wait.Call(ctx, func() error { group.Wait(); return nil })
}

// enter counts a request that Close should wait for, unless it is too late.
func (s *Server) enter(group *sync.WaitGroup) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.closing.Err() == nil
	if open {
		group.Add(1)
	}
	return open
}
