package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// orders is keep-alive POST traffic with no retries. Each request has an id,
// which the app records in a file, and answers with the server's name.
type orders struct {
	t       *testing.T
	records string
	pause   time.Duration // between a client's requests, where the app takes no time
	stopped atomic.Bool
	clients sync.WaitGroup

	mu       sync.Mutex
	sent     int
	servedBy map[string]int
	failures []string
}

func newOrders(t *testing.T, on stage) *orders {
	o := &orders{t: t, records: filepath.Join(on.dir, "orders"), servedBy: map[string]int{}}
	t.Cleanup(o.stop)
	return o
}

func (o *orders) sendTo(addr string, clients int) {
	for range clients {
		o.clients.Go(func() {
			client := &http.Client{Transport: new(http.Transport), Timeout: waitLimit}
			defer client.CloseIdleConnections()
			for !o.stopped.Load() {
				o.sendOne(client, addr)
				time.Sleep(o.pause)
			}
		})
	}
}

func (o *orders) sendOne(client *http.Client, addr string) {
	o.mu.Lock()
	o.sent++
	id := fmt.Sprint(o.sent)
	o.mu.Unlock()
	got := exchange(o.t.Context(), client, http.MethodPost, "http://"+addr+"/order", id)
	o.mu.Lock()
	defer o.mu.Unlock()
	if got.err == nil && got.code == http.StatusOK {
		o.servedBy[got.body]++
	} else {
		o.failures = append(o.failures, fmt.Sprintf("%s to %s at %s: %d %q %v", id, addr, time.Now().Format(time.StampMilli), got.code, got.body, got.err))
	}
}

// waitServedBy returns once the server has answered some more.
func (o *orders) waitServedBy(name string) {
	o.t.Helper()
	count := func() int {
		o.mu.Lock()
		defer o.mu.Unlock()
		if len(o.failures) > 0 {
			o.t.Fatalf("%d requests failed, the first: %s", len(o.failures), o.failures[0])
		}
		return o.servedBy[name]
	}
	before := count()
	eventually(o.t, name+" to serve orders", func() bool { return count() >= before+5 })
}

func (o *orders) stop() {
	o.stopped.Store(true)
	o.clients.Wait()
}

func (o *orders) wantEachRunOnce() {
	o.t.Helper()
	o.stop()
	equal(o.t, "failed requests", o.failures[:min(len(o.failures), 10)], nil)
	runs, ids := strings.Fields(readFile(o.t, o.records)), map[string]bool{}
	for _, id := range runs {
		ids[id] = true
	}
	equal(o.t, "requests that ran", len(ids), o.sent)
	equal(o.t, "requests that ran again", len(runs)-len(ids), 0)
	o.t.Logf("%d requests, served by %v", o.sent, o.servedBy)
}

// The work takes long enough for every stop to find some under way.
const orderServlet = `
import jakarta.servlet.http.*;
import java.nio.file.*;

public class Order extends HttpServlet {
    protected void doPost(HttpServletRequest request, HttpServletResponse response) throws java.io.IOException {
        Path records = Path.of(System.getenv("TESTAPP_STAGE"), "orders");
        Files.writeString(records, request.getReader().readLine() + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        java.util.concurrent.locks.LockSupport.parkNanos(100_000_000);
        response.getWriter().print(System.getenv("SERVER_NAME"));
    }
}`

var compileOrder = sync.OnceValues(func() (string, error) { return compileServlet("Order", orderServlet) })

// orderTomcats run that servlet.
func orderTomcats(t *testing.T, names ...string) (cats []tomcat) {
	t.Helper()
	for _, name := range names {
		cat := newTomcat(t)
		cat.serveOnly(t, compileOrder, "/order")
		cat.env = append(cat.env, "SERVER_NAME="+name)
		cats = append(cats, cat)
	}
	return cats
}
