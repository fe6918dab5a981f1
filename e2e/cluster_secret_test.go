package e2e

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	byteorder "encoding/binary"
	"math/big"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/peer"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testnet"
)

func TestKeygen(t *testing.T) {
	t.Parallel()
	path := newSecret(t)
	secret := readFile(t, path)
	equal(t, "mode", ok(os.Stat(path))(t).Mode().Perm(), 0o600)
	equal(t, "bytes", len(ok(base64.StdEncoding.DecodeString(secret))(t)), 32)
	newProcess(t, nil, binary, "keygen", path).launch().wantExit(125)
	equal(t, "the file after a second keygen", readFile(t, path), secret)
	printed := newProcess(t, nil, binary, "keygen").launch().wantExit(0).stdout()
	equal(t, "a new secret is printed", len(printed) == len(secret) && printed != secret, true)
}

// record returns a function that gives all packets seen on the host so far.
func record(t *testing.T, host *testnet.Host) func() []byte {
	t.Helper()
	var tap *os.File
	must(t, host.Do(func() error {
		all := byteorder.NativeEndian.Uint16(byteorder.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(all))
		tap = os.NewFile(uintptr(fd), "packets")
		return err
	}))
	var mu sync.Mutex
	var seen []byte
	var reading sync.WaitGroup
	reading.Go(func() {
		for packet := make([]byte, 1<<16); ; {
			n, err := tap.Read(packet)
			if err != nil {
				return
			}
			mu.Lock()
			seen = append(seen, packet[:n]...)
			mu.Unlock()
		}
	})
	t.Cleanup(func() {
		_ = tap.Close()
		reading.Wait()
	})
	return func() []byte {
		mu.Lock()
		defer mu.Unlock()
		return seen
	}
}

func dialFrom(t *testing.T, host *testnet.Host, network, address string) (conn net.Conn) {
	t.Helper()
	must(t, host.Do(func() (err error) {
		conn, err = net.DialTimeout(network, address, waitLimit)
		return err
	}))
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	return conn
}

func TestClusterKeepsItsSecrets(t *testing.T) {
	c := newClusterOnHosts(t, "--cluster-name=private-cluster")
	c.raceOnly("private-locator")
	a, s := c.locator("private-locator"), c.server("private-server")
	// The same secret, as an editor on another system would save it.
	secret := strings.TrimSpace(readFile(t, c.secret))
	s.secret = writeFile(t, tempDir(t), "secret", "\ufeff"+secret+"\r\n\r\n")
	packets := record(t, a.host)
	c.list(a)
	c.start(a, s)
	held := s.hold("private-lock")
	ok(s.dial().Map("private-map").Put(bounded(t), "key", "private-value"))(t)
	a.wantQuorum()

	ok(dialFrom(t, s.host, "udp", a.bind).Write([]byte("in the clear")))(t)
	eventually(t, "the recording to catch up", func() bool { return bytes.Contains(packets(), []byte("in the clear")) })
	for _, text := range []string{"private", base64.StdEncoding.EncodeToString([]byte("private-c")), a.clusterID(), secret} {
		equal(t, text+" is on the wire", bytes.Contains(packets(), []byte(text)), false)
	}

	exposed, wrong, none := c.server("exposed"), c.server("wrong"), c.server("none")
	exposed.secret, wrong.secret, none.secret = "", newSecret(t), ""
	none.host, none.bind, none.peer = a.host, "127.0.0.1:20334", "127.0.0.1:21334"
	exposed.begin().wantRefused("only loopback", "keygen")
	for _, m := range []*member{wrong, none} {
		m.begin().wantRefused("--secret-file")
		for _, text := range []string{a.name, s.name, a.clusterID()} {
			equal(t, m.name+" learnt "+text, strings.Contains(m.stderr(), text), false)
		}
	}
	checkPeerPortIsSilent(t, wrong.host, a.peer)

	equal(t, "members", a.named(func(memberRow) bool { return true }), a.name+" "+s.name)
	must(t, held.Release(bounded(t)))
	equal(t, "the secret is logged", strings.Contains(a.stderr()+s.stderr(), secret), false)
}

// checkPeerPortIsSilent is a caller that, unlike a member, does not mind whom it
// reaches. A member would be told why its greeting is refused.
func checkPeerPortIsSilent(t *testing.T, from *testnet.Host, address string) {
	public, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	own := tls.Certificate{Certificate: [][]byte{ok(x509.CreateCertificate(rand.Reader, template, template, public, key))(t)}, PrivateKey: key}
	for name, config := range map[string]*tls.Config{
		"no TLS":         nil,
		"no certificate": {InsecureSkipVerify: true},
		"another key":    {InsecureSkipVerify: true, Certificates: []tls.Certificate{own}},
	} {
		conn := dialFrom(t, from, "tcp", address)
		if config != nil {
			conn = tls.Client(conn, config)
		}
		var answer any
		if peer.WriteJSON(conn, object{"protocol": 1}) == nil && peer.ReadJSON(conn, &answer) == nil {
			t.Errorf("a caller with %s was answered %v", name, answer)
		}
	}
}
