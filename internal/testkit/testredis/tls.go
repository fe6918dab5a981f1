package testredis

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// authority signs the certificates of all servers in this process, so that they trust each other.
var authority = sync.OnceValues(func() (tls.Certificate, error) {
	return issue(&x509.Certificate{Subject: pkix.Name{CommonName: "testredis"}, IsCA: true, BasicConstraintsValid: true}, nil)
})

// issue signs with the new key itself if there is no signer.
func issue(template *x509.Certificate, signer *tls.Certificate) (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	signer = cmp.Or(signer, &tls.Certificate{Leaf: template, PrivateKey: private})
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, public, signer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}, err
}

// CAFile is the authority of every server with TLS.
func (s *Server) CAFile() string { return filepath.Join(s.dir, "ca.pem") }

// CertFile is the certificate of a server with TLS. A client can show it too.
func (s *Server) CertFile() string { return filepath.Join(s.dir, "cert.pem") }

// KeyFile is the key of CertFile.
func (s *Server) KeyFile() string { return filepath.Join(s.dir, "key.pem") }

func (s *Server) host() string { return cmp.Or(s.options.Host, "127.0.0.1") }

func (s *Server) writeCertificate() error {
	ca, err := authority()
	if err != nil {
		return err
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: s.host()}, DNSNames: []string{s.host()}}
	if ip := net.ParseIP(s.host()); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	cert, err := issue(template, &ca)
	if err != nil {
		return err
	}
	s.tls = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: s.host(), Certificates: []tls.Certificate{cert}}
	s.tls.RootCAs.AddCert(ca.Leaf)
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	write := func(file, kind string, der []byte) error {
		return os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
	}
	return errors.Join(err, write(s.CAFile(), "CERTIFICATE", ca.Leaf.Raw), write(s.CertFile(), "CERTIFICATE", cert.Leaf.Raw), write(s.KeyFile(), "PRIVATE KEY", key))
}
