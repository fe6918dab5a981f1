package e2e

import (
	"regexp"
	"strings"
	"testing"
)

var metricName = regexp.MustCompile(`fwdsupervisor_[a-z_]+`)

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
	shows(`deadlocks_total 1`, `forced_releases_total 1`, `transactions{state="in-doubt"} 1`, `work{kind="request"} 2`)

	m.cli("restart", "--timeout", "0").wantExit(124)
	scrape := shows(`abandoned_work_total{kind="request"} 2`, `hook_failures_total{hook="gates"} 1`, `app_restarts_total 1`,
		`hook_failures_total{hook="registered by the app"} 1`)
	contains(t, "the scrape", scrape, `fwdsupervisor_hook_seconds{hook="app"}`, "fwdsupervisor_lease_left_seconds ", "go_goroutines ")

	manual := readFile(t, "../docs/monitoring.md")
	for _, name := range metricName.FindAllString(scrape, -1) {
		contains(t, "the manual", manual, "`"+strings.TrimPrefix(name, "fwdsupervisor_")+"`")
	}
	for _, name := range metricName.FindAllString(readFile(t, "../docs/alerts.yaml"), -1) {
		contains(t, "the scrape, for an alert,", scrape, "# TYPE "+name+" ")
	}
}
