package peer

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"os"
)

const minSecret = 16

// A Secret is what the members of a cluster share. Its keys are derived from
// the text of one file.
type Secret struct {
	// GossipKey encrypts gossip.
	GossipKey []byte
	tls       *tls.Config
}

// NewSecretText returns the contents for a new secret file.
func NewSecretText() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	return base64.StdEncoding.EncodeToString(key)
}

// LoadSecret reads a secret file, however an editor has ended or marked it.
func LoadSecret(path string) (*Secret, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
	if len(text) < minSecret {
		return nil, fmt.Errorf("%s must hold at least %d characters; `fwdsupervisor keygen` makes a secret", path, minSecret)
	}
	keys, err := hkdf.Key(sha256.New, text, nil, "fwdsupervisor cluster keys 1", 32+ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	config, err := mutualTLS(ed25519.NewKeyFromSeed(keys[32:]))
	return &Secret{GossipKey: keys[:32], tls: config}, err
}

// mutualTLS has each side prove that it holds key. There is nothing else to
// check: no authority, name or date, so no clock can lock a member out.
func mutualTLS(key ed25519.PrivateKey) (*tls.Config, error) {
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection does it
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer has another secret")
			}
			return nil
		},
	}, nil
}
