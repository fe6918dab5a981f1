package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// acquire waits for the lock key, and journals "NAME lost KEY" if it is told
// so. It returns false if the wait fails.
func acquire(name, key string) bool {
	ctx := context.Background()
	supervisor, err := client.Dial(ctx, "")
	must(err)
	session, err := supervisor.OpenSession(ctx, client.SessionOptions{Name: name})
	var lock *client.Lock
	if err == nil {
		lock, err = session.Acquire(ctx, key, client.LockOptions{Wait: -1})
	}
	if err != nil {
		note(name + " never got " + key)
		return false
	}
	go func() {
		<-lock.Lost()
		note(name + " lost " + key)
	}()
	return true
}

// use takes what the lock key protects, and keeps it until this process and its
// worker are dead. The kernel is the witness: the journal gets "NAME uses KEY",
// or "NAME clashed on KEY" if any process of an earlier user still lives.
func use(name, key string, withWorker bool) {
	// A bare descriptor, which no finalizer closes and the worker inherits.
	fd, err := syscall.Open(filepath.Join(stage, key+".resource"), syscall.O_CREAT|syscall.O_RDWR, 0o666)
	must(err)
	if syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		note(name + " clashed on " + key)
		return
	}
	if withWorker {
		worker := exec.Command(os.Args[0], "serve", "-stubborn", "-name", name+"-worker")
		worker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		must(worker.Start())
	}
	note(name + " uses " + key)
}
