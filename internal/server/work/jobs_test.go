package work

import (
	"errors"
	"maps"
	"testing"
	"testing/synctest"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
)

func TestAJobIsFinishedByItsEndAndLostWithItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		jobs, ended := &New().Jobs, make(chan struct{})
		lost := map[string]bool{}
		jobs.Observe = func(e drain.Ending) { lost[e.ID] = e.Lost }
		begin := func(session, name string) error {
			return jobs.Begin(session, jobs.Admit(drain.Work{Kind: "job", ID: name}), ended)
		}
		if err := errors.Join(begin("1", "finished"), begin("2", "lost"), jobs.End("1")); err != nil {
			t.Fatal(err)
		}
		if err := begin("2", "second"); wire.AsError(err).Code != wire.Duplicate {
			t.Errorf("a second job: %v", err)
		}
		close(ended)
		synctest.Wait()
		if err := jobs.End("2"); wire.AsError(err).Code != wire.NotFound || jobs.Len() != 0 || !maps.Equal(lost, map[string]bool{"finished": false, "lost": true}) {
			t.Errorf("error = %v, %d left, lost = %v", err, jobs.Len(), lost)
		}
	})
}
