package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"
)

// gateCertificate returns the PEM files of a certificate for 127.0.0.1.
func gateCertificate(t *testing.T) (certFile, keyFile string) {
	t.Helper()
	key := ok(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = "gate"
	save := func(kind string, der []byte) string {
		return writeFile(t, tempDir(t), "gate.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return save("CERTIFICATE", ok(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))(t)),
		save("PRIVATE KEY", ok(x509.MarshalPKCS8PrivateKey(key))(t))
}

// The HttpClient of JDK 17.0.15 fails every open stream on any GOAWAY.
func TestJDKClientFinishesItsPostsOverHTTP2(t *testing.T) {
	long(t)
	posts := javaApp(t, "Posts")
	cert, key := gateCertificate(t)
	s, url := startGated(t, spec{flags: []string{"--gate-cert", cert, "--gate-key", key}})
	client := newProcess(t, nil, append(posts, cert, strings.Replace(url, "http:", "https:", 1),
		"/hold/first", "/hold/rest", "/hold/rest", "/hold/rest", "/hold/rest")...).launch()
	s.waitRequests(5)
	s.signal(syscall.SIGTERM)
	s.waitHook("gates")
	s.release("first")
	client.await("the first outcome", func() bool { return client.stdout() != "" })
	s.release("rest")

	equal(t, "outcomes", client.wantExit(0).stdout(), strings.Repeat("HTTP_2 200 done\n", 5))
	s.wantExit(0)
	equal(t, "finished", s.report().Finished, 5)
}
