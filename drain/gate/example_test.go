package gate_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/drain/gate"
)

// A gate forwards requests until its ledger refuses them.
func Example() {
	app := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer app.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	spec, err := gate.Parse(listener.Addr().String() + "=" + app.Listener.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	var requests, sessions drain.Ledger
	g := gate.New(gate.Config{Spec: spec, Listener: listener, Requests: &requests, Sessions: &sessions})
	defer g.Close(context.Background())
	g.SetAppReady(true)
	go func() { _ = g.Serve() }()

	for range 2 {
		reply, err := http.Get("http://" + spec.Listen)
		if err != nil {
			log.Fatal(err)
		}
		_ = reply.Body.Close()
		fmt.Println(reply.Status)
		requests.Refuse()
	}
	// Output:
	// 200 OK
	// 503 Service Unavailable
}
