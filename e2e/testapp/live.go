package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// live is an app of which only one may be active. While it is, it and a worker
// in a session of its own append NAME.PID to the file "writes", without a break.
// It journals "NAME started", and "NAME is live SESSION TOKEN" once it has the
// durable session and its lock.
func live(args []string) {
	flags := flag.NewFlagSet("live", flag.ExitOnError)
	name := flags.String("name", "app", "the name in the journal and of the file NAME.pid")
	listen := flags.String("listen", "", "answer HTTP with the name on this address")
	warm := flags.Bool("warm", false, "stay passive until the server is running")
	must(flags.Parse(args))

	must(os.WriteFile(filepath.Join(stage, *name+".pid"), []byte(strconv.Itoa(os.Getpid())), 0o644))
	if *listen != "" {
		listener, err := net.Listen("tcp", *listen)
		must(err)
		answer := func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, *name) }
		go func() { log.Fatal(http.Serve(listener, http.HandlerFunc(answer))) }()
	}
	note(*name + " started")
	id := fmt.Sprint(*name, ".", os.Getpid())
	if !*warm {
		beActive(id)
	}
	supervisor, err := client.Dial(context.Background(), "")
	must(err)
	for state, changed := supervisor.State(); state != "running"; state, changed = supervisor.State() {
		<-changed
	}
	if *warm {
		beActive(id)
	}
	session, token := carryOn(supervisor)
	note(fmt.Sprint(*name, " is live ", session, " ", token))
	select {}
}

func beActive(id string) {
	worker := exec.Command(os.Args[0], "write", id)
	worker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(worker.Start())
	go keepWriting(id)
}

// carryOn adopts the durable session, or opens it, and writes under its lock.
func carryOn(supervisor *client.Client) (id string, token uint64) {
	ctx := context.Background()
	adopted, err := supervisor.AdoptSessions(ctx, "ledger")
	must(err)
	if len(adopted) > 0 {
		id, token = adopted[0].ID(), adopted[0].Locks["ledger"].Token()
	} else {
		session, err := supervisor.OpenSession(ctx, client.SessionOptions{Name: "ledger", Durable: true})
		must(err)
		lock, err := session.Acquire(ctx, "ledger", client.LockOptions{NoWait: true})
		must(err)
		id, token = session.ID(), lock.Token()
	}
	_, err = supervisor.Map("ledger").Put(ctx, "token", token, client.IfHeld("ledger", token))
	must(err)
	return id, token
}

// write is the worker. It goes on for a moment after the stop signal, and until
// it is killed if "linger" is released by then.
func write(id string) {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go keepWriting(id)
	<-stop
	if _, err := os.Stat(filepath.Join(stage, "linger.released")); err == nil {
		awaitRelease("never")
	}
	time.Sleep(100 * time.Millisecond)
}

func keepWriting(id string) {
	file, err := os.OpenFile(filepath.Join(stage, "writes"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
	for ; err == nil; time.Sleep(5 * time.Millisecond) {
		_, err = file.WriteString(id + "\n")
	}
	log.Fatal(err)
}
