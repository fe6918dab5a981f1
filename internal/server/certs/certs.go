// Package certs serves a certificate from PEM files, and follows its renewals.
package certs

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

const (
	checkInterval = 2 * time.Second
	// checkTimeout is how long handshakes wait for a check. One that takes longer goes on without them.
	checkTimeout = 250 * time.Millisecond
)

// A Pair is a certificate with its key. Handshakes have it read its files again, so an
// idle server never wakes for it, and how the files were replaced does not matter.
type Pair struct {
	read    func() (contents, error)
	fixed   bool // it came through a pipe, which can be read only once
	current atomic.Pointer[tls.Certificate]

	// These belong to the one check that is under way.
	served    contents
	complaint string

	mu     sync.Mutex
	latest *check
}

type contents struct{ cert, key string }

type check struct {
	began time.Time
	done  chan struct{}
	slow  sync.Once
}

// Load reads the files for the first time.
func Load(certFile, keyFile string) (*Pair, error) {
	p, err := load(func() (c contents, err error) {
		if c.cert, err = readText(certFile); err == nil {
			c.key, err = readText(keyFile)
		}
		return c, err
	})
	if err == nil {
		p.fixed = !isRegular(certFile) || !isRegular(keyFile)
	}
	return p, err
}

func load(read func() (contents, error)) (*Pair, error) {
	first, err := read()
	if err != nil {
		return nil, err
	}
	p := &Pair{read: read}
	return p, p.serve(first)
}

func readText(path string) (string, error) {
	text, err := os.ReadFile(path)
	return string(bytes.TrimPrefix(text, []byte("\ufeff"))), err
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func (p *Pair) serve(c contents) error {
	certificate, err := tls.X509KeyPair([]byte(c.cert), []byte(c.key))
	if err == nil {
		p.served = c
		p.current.Store(&certificate)
	}
	return err
}

// Config is for a server. That of a nil Pair is nil.
func (p *Pair) Config(log *slog.Logger) *tls.Config {
	if p == nil {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if !p.fixed {
			p.recentCheck(log).await(log)
		}
		return p.current.Load(), nil
	}}
}

// recentCheck starts none while one is under way, so a dead mount costs one thread.
func (p *Pair) recentCheck(log *slog.Logger) *check {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.latest; c != nil && (time.Since(c.began) < checkInterval || !wait.Closed(c.done)) {
		return c
	}
	c := &check{began: time.Now(), done: make(chan struct{})}
	p.latest = c
	go func() {
		defer close(c.done)
		if err := p.renew(log); err == nil {
			p.complaint = ""
		} else if err.Error() != p.complaint {
			p.complaint = err.Error()
			log.Warn("cannot renew the certificate, so the old one is still served", "error", err)
		}
	}()
	return c
}

func (c *check) await(log *slog.Logger) {
	if wait.Closed(c.done) {
		return
	}
	select {
	case <-c.done:
	case <-time.After(checkTimeout - time.Since(c.began)):
		c.slow.Do(func() { log.Warn("the certificate's files are slow to read, so the old one is served meanwhile") })
	}
}

func (p *Pair) renew(log *slog.Logger) error {
	found, err := p.read()
	if err != nil || found == p.served {
		return err
	}
	if isCutShort(found.cert) {
		return errors.New("the certificate's file ends within a PEM block")
	}
	if err := p.serve(found); err != nil {
		return err
	}
	log.Info("renewed the certificate")
	return nil
}

// isCutShort finds a chain that is written only in part, which would pass for a shorter one.
func isCutShort(pem string) bool {
	const begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
	lastLine := pem[strings.LastIndexByte(pem, '\n')+1:]
	return strings.Count(pem, begin) > strings.Count(pem, end) || lastLine != "" && strings.HasPrefix(begin, lastLine)
}
