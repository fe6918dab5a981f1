package main

import (
	"fmt"
	"net/http"
	"time"
)

const orderTime = 2 * time.Second

// serveShop is the example app. Like many servers it handles no signals, so
// SIGTERM ends it in the middle of whatever it is doing.
func serveShop(address string) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "open")
	})
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "received")
		if http.NewResponseController(w).Flush() != nil {
			return
		}
		time.Sleep(orderTime)
		fmt.Fprintln(w, "saved")
	})
	return http.ListenAndServe(address, mux)
}

// serveBrokenShop starts and binds its port, as a server does whose app has failed.
func serveBrokenShop(address string) error {
	return http.ListenAndServe(address, http.NotFoundHandler())
}
