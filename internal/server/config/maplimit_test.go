package config

import (
	"strings"
	"testing"
)

func TestMapLimit(t *testing.T) {
	const database = "database=postgres://127.0.0.1/shop"
	for flags, want := range map[string]uint64{
		"":                             1 << 30,
		database:                       512 << 20,
		"map-limit=2GB":                2e9,
		"map-limit=1.5gib":             3 << 29,
		"map-limit=1000":               1000,
		database + " map-limit=768MiB": 768 << 20,
	} {
		if got := mustLoad(t, "", nil, strings.Fields(flags)...).MapLimit; got != want {
			t.Errorf("%q gave %d, want %d", flags, got, want)
		}
	}
	for _, flags := range []string{"map-limit=0", "map-limit=-1", "map-limit=much", "map-limit=99EiB", database + " map-limit=1GiB"} {
		if _, err := load(t, "", nil, strings.Fields(flags)...); err == nil || !strings.Contains(err.Error(), "map-limit") {
			t.Errorf("%q gave %v", flags, err)
		}
	}
}
