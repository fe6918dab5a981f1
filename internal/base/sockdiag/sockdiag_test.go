package sockdiag

import (
	"net"
	"os"
	"testing"
)

func TestOwnerOfASocketIsKnownOnlyWhileItIsOpen(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Skip(err)
			}
			defer listener.Close()
			client, err := net.Dial("tcp", listener.Addr().String())
			check(t, err)
			server, err := listener.Accept()
			check(t, err)
			defer server.Close()
			for _, end := range []net.Conn{client, server} {
				if uid, err := ownerOf(end); err != nil || int(uid) != os.Geteuid() {
					t.Errorf("got %d, %v", uid, err)
				}
			}
			check(t, client.Close())
			if uid, err := ownerOf(server); err == nil {
				t.Errorf("a closed socket belongs to %d", uid)
			}
		})
	}
}

func ownerOf(conn net.Conn) (uint32, error) {
	socket, err := Find(conn.RemoteAddr().(*net.TCPAddr).AddrPort(), conn.LocalAddr().(*net.TCPAddr).AddrPort())
	return socket.UID, err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
