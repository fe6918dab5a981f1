package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// release is one version of an app that is deployed, and answers with its name. It
// journals as serve does. Releasing "NAME-exit" makes it crash, and "NAME-ill" fails
// /health until "NAME-well".
func release(args []string) int {
	flags := flag.NewFlagSet("release", flag.ExitOnError)
	name := flags.String("name", "", "default: the text of the file ./name")
	port := flags.String("port", "", "serve HTTP on this port of loopback")
	held := flags.Bool("held", false, "hold NAME-start before listening")
	cleanup := flags.Bool("cleanup", false, "hold NAME-cleanup before exiting")
	must(flags.Parse(args))
	if *name == "" {
		text, err := os.ReadFile("name")
		must(err)
		*name = strings.TrimSpace(string(text))
	}

	stop := make(chan struct{}, 16)
	journalSignals(*name, false, stop)
	must(os.WriteFile(filepath.Join(stage, *name+".pid"), []byte(strconv.Itoa(os.Getpid())), 0o644))
	note(*name + " started")
	if isReleased(*name + "-exit") {
		return 3
	}
	go func() {
		awaitRelease(*name + "-exit")
		os.Exit(3)
	}()
	go func() {
		if *held {
			hold(*name + "-start")
		}
		log.Fatal(http.ListenAndServe("127.0.0.1:"+*port, releaseRoutes(*name)))
	}()
	if <-stop; *cleanup {
		hold(*name + "-cleanup")
	}
	note(*name + " exited")
	return 0
}

func isReleased(name string) bool {
	_, err := os.Stat(filepath.Join(stage, name+".released"))
	return err == nil
}

func releaseRoutes(name string) http.Handler {
	ctx, mux := context.Background(), http.NewServeMux()
	supervisor := sync.OnceValue(func() *client.Client {
		dialled, err := client.Dial(ctx, "")
		must(err)
		return dialled
	})
	answer := func(pattern string, do func(w http.ResponseWriter, r *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := do(w, r); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			} else {
				_, _ = fmt.Fprint(w, name)
			}
		})
	}
	inSession := func(pattern string, do func(*client.Session, string) error) {
		answer(pattern, func(_ http.ResponseWriter, r *http.Request) error {
			session, err := supervisor().OpenSession(ctx, client.SessionOptions{Name: name})
			if err != nil {
				return err
			}
			return do(session, r.PathValue("name"))
		})
	}
	answer("/", func(http.ResponseWriter, *http.Request) error { return nil })
	answer("/login", func(w http.ResponseWriter, _ *http.Request) error {
		w.Header().Set("Set-Cookie", "SID="+name)
		return nil
	})
	answer("/health", func(http.ResponseWriter, *http.Request) error {
		if isReleased(name+"-ill") && !isReleased(name+"-well") {
			return fmt.Errorf("%s is ill", name)
		}
		return nil
	})
	answer("/hold/{name}", func(_ http.ResponseWriter, r *http.Request) error { hold(r.PathValue("name")); return nil })
	answer("/order", func(_ http.ResponseWriter, r *http.Request) error {
		id, err := io.ReadAll(r.Body)
		appendLine("orders", string(id))
		return err
	})
	answer("/state", func(w http.ResponseWriter, _ *http.Request) error {
		status, err := supervisor().Status(ctx)
		_, _ = fmt.Fprint(w, status.State, " ")
		return err
	})
	answer("/subscribe/{cache}", func(_ http.ResponseWriter, r *http.Request) error {
		_, err := supervisor().Subscribe(ctx, r.PathValue("cache"), func(keys []string) { note(fmt.Sprint(name, " dropped ", keys)) })
		return err
	})
	answer("/invalidate/{cache}/{key}", func(_ http.ResponseWriter, r *http.Request) error {
		return supervisor().Invalidate(ctx, r.PathValue("cache"), r.PathValue("key"))
	})
	inSession("/lock/{name}", func(s *client.Session, key string) error {
		_, err := s.Acquire(ctx, key, client.LockOptions{NoWait: true})
		return err
	})
	inSession("/tx/{name}", func(s *client.Session, id string) error {
		tx, err := s.Begin(ctx, client.TxOptions{})
		if err == nil {
			go func() { hold(id); must(tx.Commit(ctx)) }()
		}
		return err
	})
	inSession("/hook", func(s *client.Session, _ string) error {
		return s.RegisterHook(ctx, client.Hook{Name: "own", Suspend: func(context.Context) error { note(name + " suspended"); return nil }})
	})
	mux.HandleFunc("/echo", echo)
	return mux
}
