package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
)

var metricName = regexp.MustCompile(`fwdsupervisor_[a-z_]+`)

// families names the metrics in text, and a histogram only as a whole.
func families(text string) []string {
	return metricName.FindAllString(regexp.MustCompile(`_(bucket|sum|count)\b`).ReplaceAllString(text, ""), -1)
}

func TestMetrics(t *testing.T) {
	c := newCluster(t)
	address, gate, upstream := freeAddr(t), freeAddr(t), freeAddr(t)
	directory := writeFile(t, tempDir(t), "directory.xml", `<directory version="41"/>`)
	m := c.server("shop", "--http", address, "--gate", gate+"="+upstream, "--directory", directory).withApp("-listen", upstream)
	c.found(m)
	shows := func(lines ...string) (scrape string) {
		t.Helper()
		for _, line := range lines {
			m.await(line, func() bool {
				scrape = get(t, "http://"+address+"/metrics").body
				return strings.Contains(scrape, "\nfwdsupervisor_"+line+"\n")
			})
		}
		return scrape
	}
	shows(`state{state="running"} 1`, `state{state="fenced"} 0`, `ready 1`, `work{kind="request"} 0`, `members{state="alive"} 1`,
		`critical_members 1`, `directory_version 41`, `abandoned_work_total{kind="request"} 0`, `app_restarts_total 0`)

	ann, bob := m.openSession(), m.openSession()
	m.call("lock/acquire", object{"session": ann, "key": "a"})
	m.call("lock/acquire", object{"session": bob, "key": "b"})
	waiting := m.postLater("lock/acquire", object{"session": bob, "key": "a"})
	shows(`locks_held 2`, `lock_waiters 1`, `lock_waits_total 1`)
	wantRefusal(t, m.post("lock/acquire", object{"session": ann, "key": "b"}), 409, "deadlock")
	m.call("lock/force-release", object{"key": "a"})
	<-waiting
	m.call("tx/prepare", object{"tx": m.api.begin()})
	m.call("hook/register", object{"session": ann, "name": "a name of the app's own"})
	m.holdRequests("http://"+gate+"/hold/order", 2)
	shows(`deadlocks_total 1`, `forced_releases_total 1`, `transactions{state="in-doubt"} 1`, `work{kind="request"} 2`,
		`connections{gate="`+gate+`"} 2`, `requests_total{class="2xx",gate="`+gate+`"} 0`, `dropped_log_lines_total{log="supervisor"} 0`)

	m.cli("restart", "--timeout", "0").wantExit(124)
	scrape := shows(`abandoned_work_total{kind="request"} 2`, `hook_failures_total{hook="gates"} 1`, `app_restarts_total 1`,
		`hook_failures_total{hook="registered by the app"} 1`)
	contains(t, "the scrape", scrape, `fwdsupervisor_hook_seconds{hook="app"}`, "fwdsupervisor_lease_left_seconds ", "go_goroutines ")

	manual := readFile(t, "../docs/monitoring.md")
	for _, name := range families(scrape) {
		contains(t, "the manual", manual, "`"+strings.TrimPrefix(name, "fwdsupervisor_")+"`")
	}
	for _, name := range families(readFile(t, "../docs/alerts.yaml")) {
		contains(t, "the scrape, for an alert,", scrape, "# TYPE "+name+" ")
	}
}

func TestMetricsShowTheTraffic(t *testing.T) {
	t.Parallel()
	address := freeAddr(t)
	s, url := startGated(t, spec{app: serve("-cleanup"), flags: []string{"--http", address, "--hold-timeout", "100ms"}})
	equal(t, "completed", send(t, url, 3).completed(), 3)
	s.cli("restart")
	s.waitNoted("app-cleanup began")
	equal(t, "status of a request that is held for too long", get(t, url).code, http.StatusServiceUnavailable)

	gate := `gate="` + strings.TrimPrefix(url, "http://") + `"`
	for _, line := range []string{
		`requests_total{class="2xx",GATE} 3`, `requests_total{class="5xx",GATE} 1`, `request_duration_seconds_count{GATE} 4`,
		`holds_expired_total{GATE} 1`, `connections{GATE} 0`,
	} {
		s.await(line, func() bool {
			return strings.Contains(get(t, "http://"+address+"/metrics").body, "\nfwdsupervisor_"+strings.Replace(line, "GATE", gate, 1)+"\n")
		})
	}
}
