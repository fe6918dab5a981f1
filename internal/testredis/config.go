package testredis

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

func (s *Server) config() []string {
	o := s.options
	lines := []string{"bind 127.0.0.1", fmt.Sprintf("logfile %q", filepath.Join(s.dir, "log")), fmt.Sprint("port ", s.port)}
	if main := o.SentinelOf; main != nil {
		lines = append(lines, fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", main.port))
		if main.options.Password != "" {
			lines = append(lines, fmt.Sprintf("sentinel auth-pass main %q", main.options.Password))
		}
	} else {
		lines = append(lines, `save ""`)
	}
	if o.Dump != "" {
		lines = append(lines, fmt.Sprintf("dir %q", filepath.Dir(o.Dump)), fmt.Sprintf("dbfilename %q", filepath.Base(o.Dump)))
	}
	if o.AppendOnly {
		lines = append(lines, "appendonly yes", "appendfsync always")
	}
	if o.Password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", o.Password))
	}
	if o.TLS {
		lines = append(lines, "port 0", fmt.Sprint("tls-port ", s.port), "tls-cert-file cert.pem", "tls-key-file key.pem", "tls-auth-clients no")
	}
	if o.Cluster {
		lines = append(lines, "cluster-enabled yes", "cluster-announce-ip 127.0.0.1")
	}
	return append(lines, o.Config...)
}

// URL is what --redis takes for this server.
func (s *Server) URL() string {
	u := url.URL{Scheme: "redis", Host: s.Addr()}
	if s.options.TLS {
		u.Scheme = "rediss"
	}
	if s.options.Password != "" {
		u.User = url.UserPassword("", s.options.Password)
	}
	if main := s.options.SentinelOf; main != nil {
		u.RawQuery = url.Values{"master_name": {"main"}, "password": {main.options.Password}}.Encode()
	} else if s.options.Cluster {
		u.RawQuery = "cluster=true"
	}
	return u.String()
}

func (s *Server) formCluster() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client := s.Client()
	defer client.Close()
	err := client.ClusterAddSlotsRange(ctx, 0, 16383).Err()
	for info := ""; err == nil && !strings.Contains(info, "cluster_state:ok"); time.Sleep(20 * time.Millisecond) {
		info, err = client.ClusterInfo(ctx).Result()
	}
	return err
}

// CertFile is the self-signed certificate of a server with TLS.
func (s *Server) CertFile() string { return filepath.Join(s.dir, "cert.pem") }

func (s *Server) trust() *tls.Config {
	if !s.options.TLS {
		return nil
	}
	cert, _ := os.ReadFile(s.CertFile())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	return &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}

func (s *Server) writeCertificate() error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	cert, err1 := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err2 := x509.MarshalPKCS8PrivateKey(private)
	return errors.Join(err1, err2,
		os.WriteFile(s.CertFile(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600),
		os.WriteFile(filepath.Join(s.dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}
