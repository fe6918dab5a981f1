package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/api"
	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

func Example() {
	socket, stop := serveLocks() // in an app, "" stands for its supervisor's
	defer stop()
	ctx := context.Background()
	supervisor := must(client.Dial(ctx, socket))
	defer supervisor.Close()

	billing := must(supervisor.OpenSession(ctx, client.SessionOptions{Name: "billing"}))
	audit := must(supervisor.OpenSession(ctx, client.SessionOptions{Name: "audit"}))
	lock := must(billing.Acquire(ctx, "invoice/42", client.LockOptions{}))
	_, err := audit.Acquire(ctx, "invoice/42", client.LockOptions{NoWait: true})
	fmt.Println("locked:", errors.Is(err, client.Locked))

	fmt.Println("release:", lock.Release(ctx))
	next := must(audit.Acquire(ctx, "invoice/42", client.LockOptions{}))
	fmt.Println("a higher token:", next.Token() > lock.Token())
	// Output:
	// locked: true
	// release: <nil>
	// a higher token: true
}

// serveLocks is the part of a supervisor that the example calls.
func serveLocks() (socket string, stop func()) {
	dir := must(os.MkdirTemp("", "example"))
	store := must(locks.Open(locks.Config{Member: "a", DataDir: dir}))
	ops := map[string]api.Handler{}
	for _, op := range locks.Operations() {
		ops[op] = func(call api.Call) func() { return store.Serve(call.Stream.Sessions, op, call.Params, call.Reply) }
	}
	server := api.NewServer(api.Config{
		Ops: ops, Store: func() (*locks.Store, error) { return store, nil },
		Greeting: func(any) any { return drain.Status{State: drain.Running} }, Events: new(api.Events), Log: slog.Default(),
	})
	socket = filepath.Join(dir, "api.sock")
	listener := must(net.ListenUnix("unix", &net.UnixAddr{Name: socket}))
	go func() { _ = server.Serve(listener) }()
	return socket, func() {
		server.Close()
		_ = errors.Join(store.Close(), os.RemoveAll(dir))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
