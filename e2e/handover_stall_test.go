package e2e

import (
	"bytes"
	"io"
	"net/http"
	"testing"
	"time"
)

// Links between members break after 2 s of silence, which a full window must not count as.
func TestAHandedOverBodyMayStall(t *testing.T) {
	const size, stall = 32 << 20, 4 * time.Second
	c, body := newCluster(t), make([]byte, size)
	c.raceOnly("a")
	app := func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = w.Write(body)
			return
		}
		time.Sleep(stall)
		if n, _ := io.Copy(io.Discard, r.Body); n != size {
			w.WriteHeader(http.StatusBadRequest)
		}
	}
	a, b := c.frontFor("a", app, "--start-suspended"), c.frontFor("b", app)
	c.list(b.member)
	a.begin()
	c.start(b.member)
	a.waitReady("b")
	a.waitState("suspended")

	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: waitLimit}
	download := ok(client.Get(a.url))(t)
	defer download.Body.Close()
	upload, err := client.Post(a.url, "", bytes.NewReader(body))
	if err != nil || upload.StatusCode != http.StatusOK {
		t.Errorf("the upload gave %v, %v", upload, err)
	}
	if n, err := io.Copy(io.Discard, download.Body); n != size || err != nil {
		t.Errorf("the download gave %d bytes, %v", n, err)
	}
}
