package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"
)

// lent returns a link whose stream is on loan, and the supervisor's end of it.
// The events' names go to heard, and then "broken".
func lent(t *testing.T) (l *link, far net.Conn, heard chan string) {
	t.Helper()
	address := &net.UnixAddr{Name: filepath.Join(t.TempDir(), "s")}
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err1 := net.DialUnix("unix", nil, address)
	far, err2 := listener.Accept()
	if err := errors.Join(err1, err2); err != nil {
		t.Fatal(err)
	}
	l, heard = newLink(near), make(chan string, 8)
	l.streak, l.lastIdle = 2, time.Now().Add(time.Hour) // the first message begins a loan
	l.run(bufio.NewReader(near), func(name string, _ []byte) error { heard <- name; return nil }, func(error) { heard <- "broken" })
	t.Cleanup(func() {
		_ = far.Close()
		l.workers.Wait()
	})
	fmt.Fprintln(far, `{"method":"state"}`)
	hear(t, heard, "state")
	return l, far, heard
}

func hear(t *testing.T, heard <-chan string, want string) {
	t.Helper()
	select {
	case got := <-heard:
		if got != want {
			t.Fatalf("heard %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("did not hear %q", want)
	}
}

func TestEventsArriveWhenNobodyBorrows(t *testing.T) {
	_, far, heard := lent(t)
	fmt.Fprintln(far, `{"method":"lock_lost"}`)
	hear(t, heard, "lock_lost")
}

func TestBorrowerHearsEventsBeforeItsReply(t *testing.T) {
	l, far, heard := lent(t)
	go func() {
		_, _ = bufio.NewReader(far).ReadString('\n')
		fmt.Fprint(far, `{"method":"before"}`+"\n"+`{"id":1,"result":{}}`+"\n"+`{"method":"after"}`+"\n")
	}()
	if err := l.call(t.Context(), newRequest("status").then(func([]byte) error { heard <- "reply"; return nil })); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"before", "reply", "after"} {
		hear(t, heard, want)
	}
}

func TestBorrowerWhoGivesUpLeavesHalfALineToTheReader(t *testing.T) {
	l, far, heard := lent(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_, _ = bufio.NewReader(far).ReadString('\n')
		fmt.Fprint(far, `{"method":"lock`)
	}()
	if err := l.call(ctx, newRequest("status")); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	fmt.Fprintln(far, `_lost"}`)
	hear(t, heard, "lock_lost")
}

func TestBorrowerWhoReadsNonsenseBreaksTheLink(t *testing.T) {
	l, far, heard := lent(t)
	go func() {
		_, _ = bufio.NewReader(far).ReadString('\n')
		fmt.Fprint(far, "nonsense\n"+`{"id":1,"result":{}}`+"\n")
	}()
	if err := l.call(t.Context(), newRequest("status")); !errors.Is(err, Unavailable) {
		t.Fatal(err)
	}
	hear(t, heard, "broken")
}
