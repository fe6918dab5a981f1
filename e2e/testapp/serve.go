package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"
)

// serve journals "NAME started", "NAME got SIGX" for every signal, and "NAME
// exited". TERM, INT and QUIT stop it with no regard for requests under way,
// and so does releasing "NAME-exit".
func serve(args []string) int {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	name := flags.String("name", "app", "the name in the journal and of the file NAME.pid")
	listen := flags.String("listen", "", "serve HTTP on this address")
	cleanup := flags.Bool("cleanup", false, "hold NAME-cleanup before exiting")
	read := flags.Bool("read", false, `journal each line of input as "NAME read LINE"`)
	code := flags.Int("exit", 0, "the exit code")
	must(flags.Parse(args))

	stop := make(chan struct{}, 16)
	journalSignals(*name, stop)
	must(os.WriteFile(filepath.Join(stage, *name+".pid"), []byte(strconv.Itoa(os.Getpid())), 0o644))
	if *listen != "" {
		listener, err := net.Listen("tcp", *listen)
		must(err)
		go func() { log.Fatal(http.Serve(listener, routes())) }()
	}
	if *read {
		go journalInput(*name)
	}
	go func() {
		awaitRelease(*name + "-exit")
		stop <- struct{}{}
	}()
	note(*name + " started")

	<-stop
	if *cleanup {
		hold(*name + "-cleanup")
	}
	note(*name + " exited")
	return *code
}

func journalSignals(name string, stop chan<- struct{}) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGQUIT, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH)
	go func() {
		for got := range signals {
			note(name + " got " + unix.SignalName(got.(syscall.Signal)))
			if got == unix.SIGTERM || got == unix.SIGINT || got == unix.SIGQUIT {
				stop <- struct{}{}
			}
		}
	}()
}

func journalInput(name string) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		note(name + " read " + lines.Text())
	}
}

// routes answers "done": at once, or for /hold/NAME when NAME is released.
// /echo is a WebSocket.
func routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "done")
	})
	mux.HandleFunc("/hold/{name}", func(w http.ResponseWriter, r *http.Request) {
		hold(r.PathValue("name"))
		_, _ = fmt.Fprint(w, "done")
	})
	mux.HandleFunc("/echo", echo)
	return mux
}

func echo(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}
