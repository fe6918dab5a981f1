package api

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/quiet"
)

func socketPair(t *testing.T) (ends [2]net.Conn) {
	t.Helper()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "socket")
		if ends[i], err = net.FileConn(file); errors.Join(err, file.Close()) != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = ends[i].Close() })
	}
	return ends
}

// eachKind gives test the stream that has the thread, and then one that has not.
func eachKind(t *testing.T, test func(t *testing.T, socket io.ReadWriteCloser, client net.Conn)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	first, second := socketPair(t), socketPair(t)
	thread, other := takeOver(first[0]).(threadSocket), takeOver(second[0]).(*quiet.Socket)
	defer thread.Close()
	t.Run("thread", func(t *testing.T) { test(t, thread, first[1]) })
	t.Run("quiet", func(t *testing.T) { test(t, other, second[1]) })
}

func TestSocketCarriesMoreThanItsBufferAndEnds(t *testing.T) {
	sent := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	eachKind(t, func(t *testing.T, socket io.ReadWriteCloser, client net.Conn) {
		go func() {
			_, _ = io.CopyN(client, client, int64(len(sent)))
			_ = client.Close()
		}()
		written := make(chan error, 1)
		go func() { _, err := socket.Write(sent); written <- err }()
		got, err := io.ReadAll(socket)
		if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) {
			t.Fatalf("got %d of %d bytes: %v", len(got), len(sent), err)
		}
		if _, err := socket.Write(sent); !errors.Is(err, syscall.EPIPE) {
			t.Fatalf("a write to a client that has gone gave %v", err)
		}
	})
}

func TestCloseEndsCallsThatAreStuck(t *testing.T) {
	eachKind(t, func(t *testing.T, socket io.ReadWriteCloser, client net.Conn) {
		ended := make(chan error, 2)
		go func() { _, err := socket.Read(make([]byte, 1)); ended <- err }()
		go func() { _, err := socket.Write(make([]byte, 64<<20)); ended <- err }()
		_, err := client.Read(make([]byte, 1))
		if err := errors.Join(err, socket.Close()); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if <-ended == nil {
				t.Fatal("a call on a closed socket succeeded")
			}
		}
	})
}
