package gate

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"
)

func (r *rig) wantPromptClose() {
	ctx, cancel := context.WithTimeout(r.t.Context(), waitLimit)
	defer cancel()
	r.Close(ctx)
	equal(r.t, "Close's context", ctx.Err(), nil)
}

func TestCloseDoesNotWaitForClientsThatAreMerelyConnected(t *testing.T) {
	t.Parallel()
	g := startHTTP(t, Config{}, hello)
	g.requests.Refuse()
	g.dial()
	g.dial().send("GET / HT")

	noRoom := g.dialH2()
	noRoom.frame(frameSettings, 0, 0, "\x00\x04\x00\x00\x00\x00")
	noRoom.ask(1, "/")
	noRoom.frame(frameHeaders, endStream|endHeaders, 3, "\x02\x04HEAD\x86\x84")
	equal(t, "the refusal with no body", noRoom.next(), 3)

	dripping := g.dial().send("POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 9999999\r\n\r\n")
	equal(t, "status", dripping.reply().StatusCode, http.StatusServiceUnavailable)
	var drip sync.WaitGroup
	defer drip.Wait()
	drip.Go(func() {
		for err := error(nil); err == nil; time.Sleep(10 * time.Millisecond) {
			_, err = io.WriteString(dripping, " ")
		}
	})
	g.wantPromptClose()
}

func TestCloseDoesNotWaitForAClientThatReadsNothing(t *testing.T) {
	t.Parallel()
	var writing sync.WaitGroup
	writing.Add(2)
	g := startHTTP(t, Config{PassAll: true}, func(w http.ResponseWriter, _ *http.Request) {
		writing.Done()
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 64<<10))
		}
	})
	g.dial().get("/")
	g.dialH2().ask(1, "/")
	writing.Wait()
	g.wantPromptClose()
}
