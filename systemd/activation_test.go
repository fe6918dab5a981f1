package systemd

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestAppEnvDropsOnlySystemdsVariables(t *testing.T) {
	environ := strings.Fields("A=1 NOTIFY_SOCKET=/n WATCHDOG_PID=1 WATCHDOG_USEC=1 LISTEN_PID=1 LISTEN_FDS=1 LISTEN_FDNAMES=a LISTEN_PORT=80")
	if got := AppEnv(environ); !slices.Equal(got, []string{"A=1", "LISTEN_PORT=80"}) {
		t.Errorf("AppEnv = %q", got)
	}
	if environ[1] != "NOTIFY_SOCKET=/n" {
		t.Errorf("the argument became %q", environ)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTakeListener(t *testing.T) {
	for _, test := range []struct {
		bound, gate string
		taken       bool
	}{
		{"127.0.0.1:0", "127.0.0.1:PORT", true},
		{"127.0.0.1:0", "localhost:PORT", true},
		{"127.0.0.1:0", ":PORT", true},
		{"127.0.0.1:0", "0.0.0.0:PORT", true},
		{":0", "127.0.0.1:PORT", true},
		{"127.0.0.1:0", "127.0.0.2:PORT", false},
		{"127.0.0.1:0", "127.0.0.1:1", false},
	} {
		t.Run(test.bound+" for "+test.gate, func(t *testing.T) {
			tcp := must(net.Listen("tcp", test.bound)).(*net.TCPListener)
			defer tcp.Close()
			_, port, _ := net.SplitHostPort(tcp.Addr().String())
			udp := must(net.ListenPacket("udp", "127.0.0.1:"+port)).(*net.UDPConn)
			defer udp.Close()
			sockets := []*os.File{must(udp.File()), must(tcp.File()), os.Stdin}

			ln, rest, err := TakeListener(sockets, strings.Replace(test.gate, "PORT", port, 1))
			if err != nil || (ln != nil) != test.taken {
				t.Fatalf("listener = %v, error = %v", ln, err)
			}
			want := sockets
			if test.taken {
				defer ln.Close()
				want = []*os.File{sockets[0], sockets[2]}
				if ln.Addr().String() != tcp.Addr().String() {
					t.Errorf("took %s, want %s", ln.Addr(), tcp.Addr())
				}
			}
			if !slices.Equal(rest, want) {
				t.Errorf("rest = %v, want %v", rest, want)
			}
		})
	}
}
