package raftlog

import (
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

func TestAFoundingThatWasCutShortIsFinished(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a")
	// As if it had died between starting its log and storing the id.
	r.check(r.logs["a"].disk.change(func(identity *roster.Identity) { identity.Cluster = "" }))
	r.stop("a")

	put(r.join("a"), "k", 1).OK()
	r.id = r.logs["a"].Identity().Cluster
	logtest.Equal(t, r.id != "", true)
	wantValue(t, r.join("b"), "k", 1, 1)
}
