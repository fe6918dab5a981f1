package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// serveApp answers /slow with its header at once and its end a little later. On
// SIGTERM it prints how long ago that end was, and exits.
func serveApp(address string) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)

	var lastEnd atomic.Pointer[time.Time]
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	http.HandleFunc("/slow", func(w http.ResponseWriter, _ *http.Request) {
		w.(http.Flusher).Flush()
		// A fixed length could fall in step with a polling loop and hide it.
		time.Sleep(200*time.Millisecond + rand.N(100*time.Millisecond))
		lastEnd.Store(new(time.Now()))
	})
	go func() { log.Fatal(http.ListenAndServe(address, nil)) }()

	<-stop
	if end := lastEnd.Load(); end != nil {
		fmt.Print(time.Since(*end))
	}
}
