package testredis

import (
	"errors"
	"os"
	"testing"
)

// New starts a server that ends with the test. It skips the test under -short,
// and without Redis except in CI, where a skip would go unnoticed.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs Redis, which -short leaves out")
	}
	s, err := Start(options)
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}
