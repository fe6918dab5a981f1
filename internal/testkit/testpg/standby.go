package testpg

import (
	"fmt"
	"testing"
)

// NewStandby starts a hot standby that streams from primary, and ends with the test.
func NewStandby(t testing.TB, primary *Server) *Server {
	t.Helper()
	s, err := start(primary.options, func(s *Server) error {
		backup := s.command("pg_basebackup", "--dbname="+primary.URL(), "--pgdata=data", "--checkpoint=fast", "--no-sync", "--write-recovery-conf")
		if out, err := backup.CombinedOutput(); err != nil {
			return fmt.Errorf("pg_basebackup: %w\n%s", err, out)
		}
		return nil
	})
	return endWith(t, s, err)
}
