package certs

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func issue(t *testing.T, serial int64) contents {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	cert, certErr := x509.CreateCertificate(nil, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	must(t, errors.Join(certErr, keyErr))
	return contents{
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
}

type server struct {
	config *tls.Config
	log    bytes.Buffer
}

func newServer(t *testing.T, p *Pair, err error) *server {
	must(t, err)
	s := new(server)
	s.config = p.Config(slog.New(slog.NewTextHandler(&s.log, nil)))
	return s
}

func (s *server) wantServed(t *testing.T, when string, serial int64) {
	t.Helper()
	got, err := s.config.GetCertificate(nil)
	if must(t, err); got.Leaf.SerialNumber.Int64() != serial {
		t.Fatalf("%s, certificate %d is served, not %d", when, got.Leaf.SerialNumber, serial)
	}
}

func (s *server) wantWarnings(t *testing.T, count int) {
	t.Helper()
	if strings.Count(s.log.String(), "WARN") != count {
		t.Errorf("want %d warnings:\n%s", count, &s.log)
	}
}

func TestOnlyAWholePairIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next, issuer := issue(t, 1), issue(t, 2), issue(t, 3)
		files := old
		p, err := load(func() (contents, error) { return files, nil })
		s := newServer(t, p, err)
		keepsTheOld := func(half contents) {
			files = half
			time.Sleep(checkInterval)
			s.wantServed(t, fmt.Sprintf("with %q", half), 1)
		}
		for range 3 {
			keepsTheOld(contents{next.cert, old.key})
		}
		s.wantWarnings(t, 1)
		for n := range len(next.key) - 1 {
			keepsTheOld(contents{next.cert, next.key[:n]})
		}
		for n := 1; n < len(issuer.cert)-1; n++ {
			keepsTheOld(contents{next.cert + issuer.cert[:n], next.key})
		}
		files = contents{next.cert + issuer.cert, next.key}
		s.wantServed(t, "between checks", 1)
		time.Sleep(checkInterval)
		s.wantServed(t, "at the next", 2)
	})
}

func TestADeadMountDelaysOnlyTheFirstHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mount, reads := make(chan contents, 1), 0
		mount <- issue(t, 1)
		p, err := load(func() (contents, error) { reads++; return <-mount, nil })
		s := newServer(t, p, err)
		time.Sleep(time.Hour)
		if reads != 1 {
			t.Errorf("an idle server has read its files %d times", reads)
		}
		began := time.Now()
		for range 10 {
			s.wantServed(t, "while the mount is dead", 1)
			time.Sleep(time.Minute)
		}
		if synctest.Wait(); time.Since(began) != 10*time.Minute+checkTimeout || reads != 2 {
			t.Errorf("ten handshakes waited for %s, and made %d reads", time.Since(began)-10*time.Minute, reads-1)
		}
		s.wantWarnings(t, 1)
		mount <- issue(t, 2)
		synctest.Wait()
		close(mount)
		s.wantServed(t, "once it is back", 2)
	})
}

func TestFilesAsTheyAreSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "both.pem")
		save := func(c contents) {
			must(t, os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(c.cert+"\n"+c.key, "\n", "\r\n")), 0o600))
		}
		save(issue(t, 1))
		p, err := Load(file, file)
		s := newServer(t, p, err)
		must(t, os.Remove(file))
		s.wantServed(t, "with no file", 1)
		save(issue(t, 2))
		time.Sleep(checkInterval)
		s.wantServed(t, "with a new one", 2)
	})
}

func TestAPipeIsReadOnce(t *testing.T) {
	pipe := func(text string) string {
		reader, writer, err := os.Pipe()
		must(t, err)
		t.Cleanup(func() { _ = reader.Close() })
		_, err = writer.WriteString(text)
		must(t, errors.Join(err, writer.Close()))
		return fmt.Sprint("/dev/fd/", reader.Fd())
	}
	c := issue(t, 1)
	p, err := Load(pipe(c.cert), pipe(c.key))
	s := newServer(t, p, err)
	s.wantServed(t, "from pipes", 1)
	s.wantWarnings(t, 0)
}
