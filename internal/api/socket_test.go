package api

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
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

func TestQuietSocketCarriesMoreThanItsBufferAndEnds(t *testing.T) {
	ends := socketPair(t)
	sent := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	written := make(chan error, 1)
	go func() {
		_, err := quiet(ends[0]).Write(sent)
		written <- errors.Join(err, ends[0].Close())
	}()
	socket := quiet(ends[1])
	got, err := io.ReadAll(socket)
	if err := errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("got %d of %d bytes: %v", len(got), len(sent), err)
	}
	if _, err := socket.Write(sent); !errors.Is(err, syscall.EPIPE) {
		t.Fatalf("a write to a client that has gone gave %v", err)
	}
	if _, err := quiet(ends[0]).Read(got); err == nil {
		t.Fatal("a closed socket was read")
	}
}
