package store_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/logtest"
)

func ofService(name, service, version string, accepts ...string) roster.Terms {
	joining := terms(name)
	joining.Profile.Service, joining.Profile.AppVersion, joining.Profile.Accepts = service, version, accepts
	return joining
}

func TestAppVersionsAreComparedWithinAService(t *testing.T) {
	shop, billing := ofService("a", "shop", "1"), ofService("b", "billing", "2")
	for name, test := range map[string]struct {
		present []roster.Terms
		joiner  roster.Terms
		refusal string
	}{
		"a third service":               {[]roster.Terms{shop, billing}, ofService("c", "mail", ""), ""},
		"the same version":              {[]roster.Terms{shop, billing}, ofService("c", "shop", "1"), ""},
		"an upgrade":                    {[]roster.Terms{shop, billing}, ofService("c", "shop", "3", "1"), ""},
		"the other service's version":   {[]roster.Terms{shop, billing}, ofService("c", "billing", "1"), `b has the app version "2", and this member has "1"`},
		"no service":                    {[]roster.Terms{shop}, ofService("c", "", "1"), ""},
		"no service, and an upgrade":    {[]roster.Terms{shop}, ofService("c", "", "2", "1"), ""},
		"no service, another version":   {[]roster.Terms{shop}, ofService("c", "", "2"), `a has the app version "1", and this member has "2"`},
		"the first to have a service":   {[]roster.Terms{ofService("a", "", "1")}, ofService("c", "shop", "1"), ""},
		"the first, and an upgrade":     {[]roster.Terms{ofService("a", "", "1")}, ofService("c", "shop", "2", "1"), ""},
		"the first, and a new version":  {[]roster.Terms{ofService("a", "", "1")}, ofService("c", "shop", "2"), `a has the app version "1", and this member has "2"`},
		"a version that one there took": {[]roster.Terms{ofService("a", "shop", "2", "1")}, ofService("c", "", "1"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				shared := newMemory()
				for _, present := range test.present {
					logtest.Join(t, shared.log(), present)
				}
				joiner := logtest.Knock(t, shared.log(), test.joiner)
				pass(lease)
				if test.refusal != "" {
					logtest.Equal(t, len(joiner.Said(test.refusal)) > 0, true)
					return
				}
				members, _ := joiner.Members()
				last := members[len(members)-1]
				logtest.Equal(t, last.Name+" "+last.AppVersion, "c "+test.joiner.Profile.AppVersion)
			})
		})
	}
}

func TestAYieldNeverCountsAnotherServiceThatBecameReadyOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		link := newMemory().log()
		shop, billing := logtest.Join(t, link, ofService("a", "shop", "")), logtest.Join(t, link.log(), ofService("b", "billing", ""))
		statusOfShop := func() roster.Status {
			synctest.Wait()
			members, _ := billing.Members()
			return members[0].Status
		}
		shop.SetStatus(roster.Ready)
		synctest.Wait()

		link.mute()
		yielded := make(chan error)
		go func() { yielded <- shop.Yield(t.Context(), 1) }()
		synctest.Wait()
		billing.SetStatus(roster.Ready)
		link.heal()
		if err := <-yielded; err == nil || !strings.Contains(err.Error(), "servers of shop that are ready number 0") {
			t.Fatalf("error = %v", err)
		}
		logtest.Equal(t, statusOfShop(), roster.Ready)

		logtest.Join(t, link.log(), terms("c")).SetStatus(roster.Ready)
		synctest.Wait()
		logtest.Equal(t, shop.Yield(t.Context(), 2) != nil, true)
		logtest.Equal(t, shop.Yield(t.Context(), 1) == nil, true)
		logtest.Equal(t, statusOfShop(), roster.Unready)
	})
}

func TestANewAppVersionLeavesTheStatusAsItWas(t *testing.T) {
	for minReady, want := range map[int]roster.Status{1: roster.Unready, 2: roster.Ready} { // a yield that is granted, and one that is not
		synctest.Test(t, func(t *testing.T) {
			shared := newMemory()
			a, b := logtest.Join(t, shared.log(), ofService("a", "", "1")), logtest.Join(t, shared.log(), ofService("b", "", "1"))
			status := func() roster.Status {
				synctest.Wait()
				members, _ := b.Members()
				return members[0].Status
			}
			a.SetStatus(roster.Ready)
			b.SetStatus(roster.Ready)
			synctest.Wait()
			logtest.Equal(t, a.Yield(t.Context(), minReady) == nil, want == roster.Unready)
			logtest.Equal(t, a.SetAppVersion(t.Context(), "2", []string{"1"}) == nil, true)
			logtest.Equal(t, status(), want)

			a.SetStatus(roster.Ready)
			logtest.Equal(t, a.SetAppVersion(t.Context(), "1", nil) == nil, true)
			logtest.Equal(t, status(), roster.Ready)
		})
	}
}
