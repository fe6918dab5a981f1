package store_test

import (
	"testing"
	"testing/synctest"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

// grouped starts a live member and its backup.
func grouped(t *testing.T) (live, backup *logtest.Member, liveLink, backupLink *memoryLog) {
	join := func(name string, link *memoryLog) *logtest.Member {
		terms := terms(name)
		terms.Profile.Group = "g"
		return logtest.Join(t, link, terms)
	}
	liveLink = newMemory().log()
	backupLink = liveLink.log()
	live, backup = join("live", liveLink), join("backup", backupLink)
	live.GoLive()
	return live, backup, liveLink, backupLink
}

func awaitLive(t *testing.T, m *logtest.Member) <-chan error {
	took := make(chan error, 1)
	go func() { took <- m.AwaitLive(t.Context()) }()
	synctest.Wait()
	return took
}

func TestALiveMemberThatHoldsNothingIsFencedBeforeItsBackupTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live, backup, link, _ := grouped(t)
		took := awaitLive(t, backup)
		link.cut()
		pass(roster.KillAfter(lease))
		logtest.Equal(t, len(live.Said("lease lapsed, rejoining: false")), 1)
		logtest.Equal(t, len(took), 0)
		pass(lease - roster.KillAfter(lease))
		logtest.Equal(t, len(took), 1)
		logtest.Equal(t, <-took, nil)
	})
}

func TestABackupOutlastsItsLapse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live, backup, _, link := grouped(t)
		live.Session("ann", logtest.Durable).Lock("a").OK()
		took := awaitLive(t, backup)
		link.cut()
		pass(roster.LapseAfter(lease))
		logtest.Equal(t, len(backup.Said("lease lapsed, rejoining: true")), 1)
		logtest.Equal(t, live.Leave(t.Context()), nil)
		link.heal()
		logtest.Equal(t, <-took, nil)
		backup.Adopts("ann a:exclusive")
	})
}

func TestAClaimThatIsAppliedUnheardOfIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live, backup, _, link := grouped(t)
		logtest.Equal(t, live.StepDown(t.Context()), nil)
		synctest.Wait()
		link.pause()
		took := awaitLive(t, backup)
		logtest.Equal(t, live.Lives(), "backup")
		pass(roster.LapseAfter(lease))
		live.GoLive()
		link.heal()
		pass(2 * lease)
		logtest.Equal(t, len(took), 0)
		logtest.Equal(t, backup.Lives(), "live")
	})
}

func TestASnapshotThatHidesTheAdoptionLosesNoSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		live, backup, liveLink, link := grouped(t)
		live.Session("ann", logtest.Durable).Lock("a").OK()
		logtest.Equal(t, live.StepDown(t.Context()), nil)
		synctest.Wait()
		link.pause()
		took := awaitLive(t, backup)
		link.resumeFrom(liveLink)
		logtest.Equal(t, <-took, nil)
		backup.Adopts("ann a:exclusive")
	})
}
