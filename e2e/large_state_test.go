package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func valueOf(key string, size int) object {
	return object{"map": "m", "key": key, "value": strings.Repeat("x", size)}
}

func wantMapLimit(t *testing.T, got reply) {
	t.Helper()
	wantRefusal(t, got, http.StatusRequestEntityTooLarge, "too_large")
	contains(t, "refusal", got.body, "--map-limit")
}

func TestMapsAboveTheirLimitOpenAndShrink(t *testing.T) {
	t.Parallel()
	dir := tempDir(t)
	s := start(t, spec{flags: []string{"--data-dir", dir, "--map-limit", "10KiB"}})
	s.call("map/put", valueOf("a", 4000))
	s.call("map/put", valueOf("b", 4000))
	wantMapLimit(t, s.post("map/put", valueOf("c", 4000)))
	s.cli("stop").wantExit(0)
	s.wantExit(0)

	s = start(t, spec{flags: []string{"--data-dir", dir, "--map-limit", "1KiB"}})
	wantRefusal(t, s.post("map/get", object{"map": "m", "key": "c"}), http.StatusNotFound, "not_found")
	wantMapLimit(t, s.post("map/patch", valueOf("a", 4001)))
	s.call("map/patch", valueOf("a", 100))
	s.call("map/delete", object{"map": "m", "key": "b"})
	s.call("map/put", valueOf("c", 100))
}

func TestMembersWithDifferentMapLimitsAgree(t *testing.T) {
	onBothLogs(t, func(t *testing.T, c *cluster, join func(...*member)) {
		c.raceOnly("strict")
		strict, lenient := c.server("strict", "--map-limit", "1KiB"), c.server("lenient")
		join(strict, lenient)
		eventually(t, "cluster version 2", func() bool { return strict.clusterVersion() == 2 })
		wantMapLimit(t, strict.post("map/put", valueOf("refused", 4000)))
		lenient.call("map/put", valueOf("stored", 4000))
		for _, m := range []*member{strict, lenient} {
			m.wantQuorum()
			m.call("map/get", object{"map": "m", "key": "stored"})
			wantRefusal(t, m.post("map/get", object{"map": "m", "key": "refused"}), http.StatusNotFound, "not_found")
		}
	})
}

func TestALongListingIsWholeInBothFramings(t *testing.T) {
	t.Parallel()
	s, keys := start(t, spec{}), make([]string, 2500)
	for i := range keys {
		keys[i] = fmt.Sprintf("%0500d", i)
	}
	s.call("lock/acquire", object{"session": s.openSession(), "keys": keys})
	type rows []struct{ Key string }
	whole := s.read("meta/lock")
	equal(t, "length of a chunked reply", whole.header.Get("Content-Length"), "")
	all := decode[rows](t, whole.body)
	equal(t, "rows", len(all), len(keys))
	equal(t, "locks on the stream", len(s.upgrade().call("lock/list", object{"limit": len(keys)})["locks"].([]any)), len(keys))

	var paged rows
	for cursor := ""; paged == nil || cursor != ""; {
		page := decode[struct {
			Rows rows
			Next string
		}](t, s.read("meta/lock?cursor="+cursor).body)
		paged, cursor = append(paged, page.Rows...), page.Next
	}
	equal(t, "rows of the pages", paged, all)
	wantRefusal(t, s.read("meta/lock?limit=many"), http.StatusBadRequest, "invalid")
}
