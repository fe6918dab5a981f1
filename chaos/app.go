package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

const (
	appCommand = "app"
	meanPause  = 100 * time.Millisecond
)

// An app is what each server runs. It finishes the work in hand whatever it is
// told, lock_lost and SIGTERM included, so that only fencing keeps it safe.
type app struct {
	*journal
	stage      stage
	home       string
	supervisor *client.Client
}

func becomeAppIfAsked() {
	if len(os.Args) != 3 || os.Args[1] != appCommand {
		return
	}
	if err := runApp(os.Args[2]); err != nil {
		log.Fatal("app: ", err)
	}
	os.Exit(0)
}

func runApp(home string) (err error) {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	a := &app{stage: stage(filepath.Dir(home)), home: home}
	if a.journal, err = a.stage.newJournal(filepath.Base(home)); err != nil {
		return err
	}
	if err = os.WriteFile(filepath.Join(home, pidFile), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}
	for a.supervisor == nil && stopping.Err() == nil {
		a.supervisor, _ = client.Dial(stopping, "") // a fault may break the handshake
		sleep(stopping, time.Millisecond)
	}
	var workers sync.WaitGroup
	for _, job := range []job{a.sit, a.sit, a.transfer, a.claimKey, a.swap, a.prepare} {
		workers.Go(func() { a.repeat(stopping, job) })
	}
	workers.Wait()
	return nil
}

type job func(context.Context, *client.Session) error

// repeat ends the session after a failure, and with it whatever the job has left.
func (a *app) repeat(stopping context.Context, do job) {
	ctx := context.WithoutCancel(stopping)
	var session *client.Session
	for ; stopping.Err() == nil; sleep(stopping, rand.N(2*meanPause)) {
		if _, err := os.Stat(a.stage.path(quietFile)); err == nil {
			continue
		}
		if session == nil {
			session, _ = a.supervisor.OpenSession(ctx, client.SessionOptions{})
		}
		if session != nil && do(ctx, session) != nil {
			for errors.Is(session.Close(ctx), client.Unavailable) && stopping.Err() == nil {
				sleep(stopping, meanPause)
			}
			session = nil
		}
	}
}

func (a *app) uniqueValue() string { return fmt.Sprintf("%s-%d-%d", a.who, now(), rand.Uint32()) }

// must ends the app if its own files fail it, which the run then reports.
func must(err error) {
	if err != nil {
		log.Fatal("app: ", err)
	}
}
