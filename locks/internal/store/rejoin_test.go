package store_test

import (
	"testing"
	"testing/synctest"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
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
