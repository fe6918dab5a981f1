package store_test

import (
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

func TestAPrefixNeedsVersion2AndItsLocksNoCommit(t *testing.T) {
	log := newMemory().log()
	m := logtest.Start(t, "here", log)
	ann := m.Session("ann")
	ann.Lock("t/*").Fails(wire.Invalid, "cluster version 2")
	if err := m.RaiseVersion(t.Context(), 2); err != nil {
		t.Fatal(err)
	}
	token := ann.Lock("t/*").OK().Token

	log.cut()
	logtest.Equal(t, ann.Lock("t/1").OK().Token, token)
	ann.Unlock("t/1").OK()

	// One that waits for its session's last command is answered at the end too.
	ann.Lock("u")
	parked := ann.Lock("t/2")
	if err := m.Close(); err != nil {
		t.Fatal(err)
	}
	parked.Fails(wire.Unavailable)
}
