package store_test

import (
	"testing"
	"testing/synctest"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

func TestARejoiningLocatorLeavesItsHoldersTheWholeLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locator := terms("holder")
		locator.Profile.Locator = true
		holder, other, link := leased(t, locator)
		holder.Session("ann").Lock("a").OK()
		link.pause() // it hears nothing, but is heard
		pass(roster.LapseAfter(lease))
		logtest.Equal(t, hasLapsed(holder), true)
		link.change(func() { link.paused = false })
		pass(roster.KillAfter(lease) - roster.LapseAfter(lease))
		other.Shows("a", "ann:exclusive")

		pass(lease)
		other.Session("bob").Lock("a", logtest.NoWait).OK()
		holder.Session("cy").Lock("b").OK()
	})
}

func TestAMemberThatIsRejoiningRefusesReadsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		locator := terms("holder")
		locator.Profile.Locator = true
		holder, _, link := leased(t, locator)
		link.pause()
		pass(roster.LapseAfter(lease))
		logtest.Equal(t, hasLapsed(holder), true)
		for op, fields := range map[string]string{"map/get": `"map":"m","key":"k"`, "lock/list": "", "tx/list": ""} {
			holder.Send(op, "%s", fields).Fails(wire.Unavailable)
		}
	})
}
