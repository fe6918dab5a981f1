package testpg

import (
	"net"
	"os"
	"testing"
)

func TestRestartKeepsTheDataAndCloseLeavesNothing(t *testing.T) {
	s := New(t, Options{Settings: map[string]string{"max_connections": "17"}, Listen: []string{"127.0.0.2"}})
	Connect(t, s.URL(), "BEGIN", "PREPARE TRANSACTION 'kept'")
	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
	var gid, limit string
	row := Connect(t, s.URL()+"&host=127.0.0.2").QueryRow(t.Context(), "SELECT gid, current_setting('max_connections') FROM pg_prepared_xacts")
	if err := row.Scan(&gid, &limit); err != nil || gid != "kept" || limit != "17" {
		t.Fatalf("got %q, %q, %v", gid, limit, err)
	}

	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := net.Dial("tcp", s.Addr()); err == nil {
		t.Error("the server still listens")
	}
	if _, err := os.Stat(s.dir); err == nil {
		t.Error("the data is still there")
	}
}
