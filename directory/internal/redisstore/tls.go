package redisstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

// tlsFiles are the options that we add to go-redis's.
type tlsFiles struct {
	roots     *x509.CertPool // nil for the system's
	cert, key string
}

// takeTLSFiles removes its options from query, and checks their files.
func takeTLSFiles(scheme string, query url.Values) (f tlsFiles, err error) {
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	ca := take("tls_ca_file")
	f.cert, f.key = take("tls_cert_file"), take("tls_key_file")
	switch {
	case scheme != "rediss" && ca+f.cert+f.key != "":
		return f, errors.New("tls_ca_file, tls_cert_file and tls_key_file need rediss://")
	case f.cert == "" && f.key != "":
		return f, errors.New("tls_key_file needs tls_cert_file")
	case ca != "":
		pem, err := os.ReadFile(ca)
		if err != nil {
			return f, fmt.Errorf("cannot read tls_ca_file: %w", err)
		} else if f.roots = x509.NewCertPool(); !f.roots.AppendCertsFromPEM(pem) {
			return f, fmt.Errorf("tls_ca_file %s has no PEM certificate", ca)
		}
	}
	_, err = f.certificate(nil)
	return f, err
}

// certificate reads the files each time, since they are renewed while we run.
func (f tlsFiles) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if f.cert == "" {
		return &tls.Certificate{}, nil
	}
	cert, err := tls.LoadX509KeyPair(f.cert, cmp.Or(f.key, f.cert))
	if err != nil {
		return nil, fmt.Errorf("cannot load the client certificate %s: %w", f.cert, err)
	}
	return &cert, nil
}

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// dialer is nil without TLS. Sentinel and Cluster send us to hosts other than
// the URL's, and go-redis would want the URL's name in all their certificates.
// We take that name, for servers that share a certificate, or the host's own.
func (f tlsFiles) dialer(base *tls.Config, timeout time.Duration) dialer {
	if base == nil {
		return nil
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(addr)
		config := base.Clone()
		config.GetClientCertificate = f.certificate
		if !base.InsecureSkipVerify {
			config.InsecureSkipVerify = true // only to replace the check with the next line's
			config.VerifyConnection = func(c tls.ConnectionState) error { return f.verify(c.PeerCertificates, host, base.ServerName) }
		}
		return redis.NewDialer(&redis.Options{TLSConfig: config, DialTimeout: timeout})(ctx, network, addr)
	}
}

func (f tlsFiles) verify(chain []*x509.Certificate, host, shared string) error {
	options := x509.VerifyOptions{Roots: f.roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	if err == nil && (shared == "" || chain[0].VerifyHostname(shared) != nil) {
		err = chain[0].VerifyHostname(host)
	}
	if err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
