package config

import (
	"testing"
	"time"
)

func TestGracePeriodLeavesTheAppTimeToExit(t *testing.T) {
	const ms = time.Millisecond
	for yaml, want := range map[string]struct {
		timeout, killAfter time.Duration
		warnings           int
	}{
		"grace-period: 10":                {4250 * ms, 4250 * ms, 0},
		"grace-period: 10\ntimeout: 20":   {4250 * ms, 4250 * ms, 1},
		"grace-period: 10\ntimeout: 6":    {6000 * ms, 2500 * ms, 1},
		"grace-period: 10\nkill-after: 1": {7500 * ms, 1000 * ms, 0},
		"grace-period: 30":                {22000 * ms, 5000 * ms, 0},
		"grace-period: 60\ntimeout: 15":   {15000 * ms, 42000 * ms, 0},
	} {
		s := mustLoad(t, yaml, nil)
		if s.Timeout != want.timeout || s.KillAfter != want.killAfter || len(s.Warnings) != want.warnings {
			t.Errorf("%q gave timeout %s, kill-after %s and warnings %q", yaml, s.Timeout, s.KillAfter, s.Warnings)
		}
	}
}
