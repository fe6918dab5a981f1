package peer

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadText(t *testing.T, text string) (*Secret, error) {
	path := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadSecret(path)
}

// member listens with the secret in text, if there is any, and counts the
// connections that reach its channel "echo".
func member(t *testing.T, text, cluster, id string) (*Net, *atomic.Int32) {
	var secret *Secret
	var err error
	if text != "" {
		secret, err = loadText(t, text)
		check(t, err)
	}
	n, err := Listen("127.0.0.1:0", secret)
	check(t, err)
	t.Cleanup(func() { _ = n.Close() })
	n.Identify(cluster, id)
	served := new(atomic.Int32)
	n.Handle("echo", func(conn net.Conn) {
		defer conn.Close()
		served.Add(1)
		_, _ = io.Copy(conn, conn)
	})
	return n, served
}

func TestMembersTalkUntilOneCloses(t *testing.T) {
	secret := NewSecretText()
	for _, texts := range [][2]string{{"", ""}, {secret, "\ufeff" + secret + " \r\n\r\n"}} {
		a, _ := member(t, texts[0], "shop", "a")
		b, _ := member(t, texts[1], "shop", "b")
		a.Learn("b", b.Addr().String())
		conn, err := a.Dial(t.Context(), "b", "echo")
		check(t, err)
		var got string
		check(t, WriteJSON(conn, "hello"))
		if check(t, ReadJSON(conn, &got)); got != "hello" {
			t.Fatalf("got %q", got)
		}
		if check(t, b.Close()); ReadJSON(conn, &got) == nil {
			t.Fatal("the connection outlived its member")
		}
	}
}

func TestOthersAreTurnedAway(t *testing.T) {
	secret := NewSecretText()
	for name, c := range map[string]struct{ secret, cluster, to, channel, want string }{
		"another secret":  {NewSecretText(), "shop", "b", "echo", "another secret"},
		"no secret":       {"", "shop", "b", "echo", "cannot reach"},
		"another cluster": {secret, "test", "b", "echo", "not in this cluster"},
		"no cluster":      {secret, "", "b", "echo", "not in this cluster"},
		"another id":      {secret, "shop", "wiped", "echo", "another member has its address"},
		"another channel": {secret, "shop", "b", "ping", "does not serve ping"},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := member(t, c.secret, c.cluster, "a")
			b, served := member(t, secret, "shop", "b")
			a.Learn(c.to, b.Addr().String())
			_, err := a.Dial(t.Context(), c.to, c.channel)
			if check(t, b.Close()); err == nil || !strings.Contains(err.Error(), c.want) || served.Load() > 0 {
				t.Fatalf("got %v and %d served, want %q", err, served.Load(), c.want)
			}
		})
	}
}

func TestTheListenerChecksTheSecretToo(t *testing.T) {
	a, _ := member(t, NewSecretText(), "shop", "a")
	a.secret.Load().mutualTLS().VerifyConnection = nil
	b, served := member(t, NewSecretText(), "shop", "b")
	a.Learn("b", b.Addr().String())
	_, err := a.Dial(t.Context(), "b", "echo")
	if check(t, b.Close()); err == nil || served.Load() > 0 {
		t.Fatalf("got %v and %d served", err, served.Load())
	}
}

func TestAnotherProtocolIsTurnedAway(t *testing.T) {
	b, _ := member(t, "", "shop", "b")
	conn, err := net.Dial("tcp", b.Addr().String())
	check(t, err)
	defer conn.Close()
	var answer welcome
	check(t, WriteJSON(conn, hello{99, "shop", "b", "echo"}))
	if check(t, ReadJSON(conn, &answer)); !strings.Contains(answer.Error, "protocols up to 2, and this member 99") || ReadJSON(conn, &answer) == nil {
		t.Fatalf("got %+v", answer)
	}
}

func TestAShortSecretIsRefusedAndNotShown(t *testing.T) {
	if _, err := loadText(t, "hunter2\n"); err == nil || !strings.Contains(err.Error(), "keygen") || strings.Contains(err.Error(), "hunter2") {
		t.Fatal(err)
	}
}

func FuzzReadFrame(f *testing.F) {
	for _, seed := range []string{"", "\x00\x00", "\x00\x00\x00\x00", "\x00\x00\x00\x02ab and more", "\x00\x00\x00\x09short", "GET / HTTP/1.1\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 64
		source := bytes.NewReader(data)
		frame, err := ReadFrame(source, limit)
		if len(frame) > limit {
			t.Fatalf("took %d bytes", len(frame))
		}
		if err != nil {
			return
		}
		var again bytes.Buffer
		check(t, WriteFrame(&again, frame[:len(frame)/2], frame[len(frame)/2:]))
		if read := data[:len(data)-source.Len()]; !bytes.Equal(again.Bytes(), read) {
			t.Fatalf("read %q for the frame %q", read, frame)
		}
	})
}
