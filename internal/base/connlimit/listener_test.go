package connlimit

import (
	"errors"
	"net"
	"testing"
	"time"
)

func listenAndDial(t *testing.T, p *Pool) (listener net.Listener, client net.Conn) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if client, err = net.Dial("tcp", inner.Addr().String()); err != nil {
		t.Fatal(err)
	}
	listener = p.Listen(Client, inner)
	t.Cleanup(func() { _, _ = listener.Close(), client.Close() })
	return listener, client
}

func TestOnlySilenceInTheQueueCountsAsIdle(t *testing.T) {
	const queued = 100 * time.Millisecond
	for _, words := range []string{"", "GET"} {
		p := New(256)
		busy := fill(p, Client)
		listener, client := listenAndDial(t, p)
		if _, err := client.Write([]byte(words)); err != nil {
			t.Fatal(err)
		}
		freed := make(chan time.Time, 1)
		go func() {
			for !p.Crowded(Client) {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(queued)
			freed <- time.Now()
			busy[0].Release()
		}()
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		grace := conn.(*Conn).shedAfter.Sub(<-freed)
		if shortened := grace < Client.minIdle(); shortened != (words == "") {
			t.Errorf("a client that said %q has %s", words, grace)
		}
		_ = conn.Close()
	}
}

func TestCloseEndsTheWaitForRoom(t *testing.T) {
	p := New(256)
	fill(p, Client)
	listener, _ := listenAndDial(t, p)
	go func() {
		for !p.Crowded(Client) {
			time.Sleep(time.Millisecond)
		}
		_ = listener.Close()
	}()
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Accept: %v", err)
	}
}
