package e2e

import (
	"encoding/base64"
	"flag"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

var screenshot = flag.String("screenshot", "", "save the status page during a drain to this PNG file")

func TestStatusPageFollowsADrain(t *testing.T) {
	c := newCluster(t)
	c.raceOnly("shop-1")
	page, gate, upstream := freeAddr(t), freeAddr(t), freeAddr(t)
	config := writeFile(t, tempDir(t), "shop.yaml", strings.ReplaceAll(`
timeout: 40s
announce-delay: 2s
hooks:
  - name: order queue
    suspend: {exec: [TESTAPP, note, paused]}
`, "TESTAPP", testApp))
	shop := c.server("shop-1", "--ui", page, "--gate", gate+"="+upstream, "--config", config).withApp("-listen", upstream)
	other, locator := c.server("shop-2"), c.locator("locator-1")
	c.list(locator)
	c.start(locator, shop, other)
	shop.waitVoters("locator-1 shop-1 shop-2")

	named := func(m *member, name string) any { return m.call("session/open", object{"name": name})["session"] }
	checkout, billing := named(shop, "checkout"), named(other, "billing")
	prepared := other.call("tx/begin", object{"session": named(other, "payments"), "id": "payment-7731"})["tx"]
	other.call("tx/prepare", object{"tx": prepared})
	active := shop.call("tx/begin", object{"session": checkout})["tx"]
	shop.call("lock/acquire", object{"session": checkout, "key": "order/1042"})
	other.postLater("lock/acquire", object{"session": billing, "key": "order/1042"})

	tab := openBrowser(t, "http://"+page+"/")
	tab.waitText("state", "running")
	tab.waitText("members", "locator-1 alive ready locator", "shop-2 alive ready server", "leader")
	tab.waitText("locks", "billing on shop-2, exclusive order/1042 checkout on shop-1, exclusive")
	tab.waitText("transactions", "in-doubt payment-7731 payments@shop-2")

	sent := shop.holdRequests("http://"+gate+"/hold/order", 3)
	shop.signal(syscall.SIGTERM)
	tab.waitText("waiting", "waiting for 3 requests")
	tab.waitText("timeline", "announce delay ok", "gates waiting", "order queue to come")
	clockRuns := func() bool { return tab.eval(`/waiting\s+([2-9]|\d\d)\./.test(timeline.innerText)`) == true }
	eventually(t, "the hook's time to grow", clockRuns)
	c.release("order")
	equal(t, "completed requests", sent.completed(), 3)
	tab.waitText("timeline", "gates ok", "order queue ok", "transactions waiting", "app to come")
	eventually(t, "the hook's time to grow", clockRuns)
	tab.waitText("budget", "of 40.0 s; finished 3, abandoned 0")
	if *screenshot != "" {
		image := tab.call("Page.captureScreenshot", object{"captureBeyondViewport": true})["data"].(string)
		must(t, os.WriteFile(*screenshot, ok(base64.StdEncoding.DecodeString(image))(t), 0o644))
	}

	const markup = `<img src=x onerror="document.title='run'">`
	other.call("lock/acquire", object{"session": named(other, markup), "key": markup})
	other.postLater("lock/acquire", object{"session": named(other, "late"), "key": markup})
	tab.waitText("locks", markup+" "+markup+" on shop-2")
	equal[any](t, "images on the page", tab.eval("document.images.length"), 0.0)

	shop.call("tx/commit", object{"tx": active})
	shop.wantExit(0)
	tab.waitText("silent", "does not answer; this is how it was")
}

func TestStatusPageKnowsItsVisitors(t *testing.T) {
	t.Parallel()
	page := freeAddr(t)
	s := start(t, spec{flags: []string{"--ui", page, "--ui-host", "status.example"}, env: []string{"FWDSUPERVISOR_UI_TOKEN=open-sesame"}})
	visit := func(method, host, authorization string) int {
		request := ok(http.NewRequestWithContext(t.Context(), method, "http://"+page+"/state.json", nil))(t)
		request.Host = host
		request.Header.Set("Authorization", authorization)
		reply := ok(http.DefaultClient.Do(request))(t)
		must(t, reply.Body.Close())
		return reply.StatusCode
	}
	const bearer = "Bearer open-sesame"
	equal(t, "with the token", visit("GET", page, bearer), http.StatusOK)
	equal(t, "as a password", visit("GET", "Status.Example:80", "Basic "+base64.StdEncoding.EncodeToString([]byte("me:open-sesame"))), http.StatusOK)
	equal(t, "with none", visit("GET", page, ""), http.StatusUnauthorized)
	equal(t, "with another", visit("GET", page, "Bearer open"), http.StatusUnauthorized)
	equal(t, "under another name", visit("GET", "other.example", bearer), http.StatusForbidden)
	equal(t, "a write", visit("POST", page, bearer), http.StatusMethodNotAllowed)
	if strings.Contains(s.stderr(), "sesame") {
		t.Error("the token is in the log")
	}

	open := prepare(t, spec{flags: []string{"--ui", ":" + portOf(freeAddr(t))}})
	contains(t, "the refusal", open.launch().wantExit(125).stderr(), "--ui-token")
}
