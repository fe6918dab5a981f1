package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRenewedCertificateIsServed(t *testing.T) {
	long(t)
	// As Kubernetes mounts a secret: the files lead through one link, which it replaces.
	volume := tempDir(t)
	publish := func(version, cert, key string) {
		writeFile(t, volume, version+"/tls.crt", readFile(t, cert))
		writeFile(t, volume, version+"/tls.key", readFile(t, key))
		must(t, os.Symlink(version, filepath.Join(volume, "..data_tmp")))
		must(t, os.Rename(filepath.Join(volume, "..data_tmp"), filepath.Join(volume, "..data")))
	}
	mounted := func(name string) string {
		must(t, os.Symlink("..data/"+name, filepath.Join(volume, name)))
		return filepath.Join(volume, name)
	}
	oldCert, oldKey := gateCertificate(t)
	newCert, newKey := gateCertificate(t)
	publish("1", oldCert, oldKey)
	s, url := startGated(t, spec{flags: []string{"--gate-cert", mounted("tls.crt"), "--gate-key", mounted("tls.key")}})
	served := func() string {
		conn := ok(tls.Dial("tcp", strings.TrimPrefix(url, "http://"), &tls.Config{InsecureSkipVerify: true}))(t)
		defer conn.Close()
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: conn.ConnectionState().PeerCertificates[0].Raw}))
	}

	publish("2", newCert, oldKey)
	s.await("a warning", func() bool {
		equal(t, "the certificate, while the pair does not match", served(), readFile(t, oldCert))
		return strings.Contains(s.stderr(), "cannot renew the certificate")
	})
	publish("3", newCert, newKey)
	s.await("the new certificate", func() bool { return served() == readFile(t, newCert) })
	s.waitLog("renewed the certificate")
}
