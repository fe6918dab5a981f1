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
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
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
	atWork     sync.RWMutex // jobs share it for as long as they have a session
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
		wait.Sleep(stopping, time.Millisecond)
	}
	var workers sync.WaitGroup
	for _, job := range []job{a.sit, a.sit, a.transfer, a.claimKey, a.swap, a.takeTimed, a.prepare} {
		workers.Go(func() { a.repeat(stopping, job) })
	}
	workers.Go(func() { a.followAppModes(stopping) })
	workers.Wait()
	return nil
}

type job func(context.Context, *client.Session) error

func (a *app) repeat(stopping context.Context, do job) {
	for ; stopping.Err() == nil; wait.Sleep(stopping, rand.N(2*meanPause)) {
		if !a.quiet() && a.appMode() == busy {
			a.inSession(stopping, do)
		}
	}
}

func (a *app) quiet() bool {
	_, err := os.Stat(a.stage.path(quietFile))
	return err == nil
}

// inSession ends the session after a failure, and with it whatever the job has left.
func (a *app) inSession(stopping context.Context, do job) {
	a.atWork.RLock()
	defer a.atWork.RUnlock()
	ctx := context.WithoutCancel(stopping)
	s, err := a.supervisor.OpenSession(ctx, client.SessionOptions{})
	if err != nil {
		return
	}
	for a.appMode() == busy && (a.quiet() || do(ctx, s) == nil) {
		if wait.Sleep(stopping, rand.N(2*meanPause)); stopping.Err() != nil {
			return
		}
	}
	a.end(stopping, s)
}

func (a *app) end(stopping context.Context, s *client.Session) {
	for errors.Is(s.Close(context.WithoutCancel(stopping)), client.Unavailable) && stopping.Err() == nil {
		wait.Sleep(stopping, meanPause)
	}
}

func (a *app) uniqueValue() string { return fmt.Sprintf("%s-%d-%d", a.who, now(), rand.Uint32()) }

// must ends the app if its own files fail it, which the run then reports.
func must(err error) {
	if err != nil {
		log.Fatal("app: ", err)
	}
}
