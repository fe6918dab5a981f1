package main

import (
	"bufio"
	"cmp"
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
	stubborn := flags.Bool("stubborn", false, "let no signal stop it")
	lock := flags.String("lock", "", "wait for this lock, and then use what it protects")
	used := flags.String("use", "", "use what this lock protects, without taking the lock")
	worker := flags.Bool("worker", false, "share that use with a stubborn NAME-worker in a session of its own")
	must(flags.Parse(args))

	stop := make(chan struct{}, 16)
	journalSignals(*name, *stubborn, stop)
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
	go func() {
		if key := cmp.Or(*lock, *used); key != "" && (*lock == "" || acquire(*name, key)) {
			use(*name, key, *worker)
		}
	}()

	<-stop
	if *cleanup {
		hold(*name + "-cleanup")
	}
	note(*name + " exited")
	return *code
}

func journalSignals(name string, stubborn bool, stop chan<- struct{}) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGQUIT, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH)
	go func() {
		for got := range signals {
			note(name + " got " + unix.SignalName(got.(syscall.Signal)))
			if !stubborn && (got == unix.SIGTERM || got == unix.SIGINT || got == unix.SIGQUIT) {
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
