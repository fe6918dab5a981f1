package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

var stops = flag.Int("stops", 0, "stop each JVM server so many times at random moments, in each way")

const stopClients = 4

func TestRandomStops(t *testing.T) {
	if *stops == 0 {
		t.Skip("`make test-servers` runs it")
	}
	for name, newShop := range map[string]func(*testing.T) *jvmServer{"tomcat": tomcatShop, "spring": springShop(), "wildfly": wildflyShop(latestWildFly)} {
		for _, way := range []string{"agent", "plain", "graceful"} {
			t.Run(name+"/"+way, func(t *testing.T) { stopAtRandom(t, newShop(t), way) })
		}
	}
}

func stopAtRandom(t *testing.T, shop *jvmServer, way string) {
	// Starts take most of the time, and the other tests verify what the agent weaves.
	shop.options += " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
	// Much shorter work ends within a server's own shutdown, with or without the agent.
	shop.env = append(shop.env, "SHOP_LOADED=true", "SHOP_PAUSE_MILLIS=2000")
	flags := []string{"--java-agent=" + fmt.Sprint(way == "agent")}
	if way == "graceful" {
		shop.options += " " + shop.graceful
	}
	random, failed, unclean := rand.New(rand.NewPCG(1, 1)), 0, 0
	var lastID atomic.Int64
	for stop := range *stops {
		s := shop.start(newStage(t), flags...)
		var unanswered []string
		var answered atomic.Int64
		var mu sync.Mutex
		var clients sync.WaitGroup
		for i := range stopClients {
			clients.Go(func() {
				kind := []string{"request", "async"}[i%2]
				for client := (&http.Client{Timeout: waitLimit}); s.running(); {
					id := lastID.Add(1)
					if got := exchange(t.Context(), client, http.MethodPost, shop.url(fmt.Sprint(kind, "?id=", id)), ""); got.body == "done" && got.err == nil {
						answered.Add(1)
						continue
					}
					mu.Lock()
					unanswered = append(unanswered, fmt.Sprint(kind, " ", id))
					mu.Unlock()
					time.Sleep(20 * time.Millisecond) // as a client backs off
				}
			})
		}
		s.await("the load to be served", func() bool { return answered.Load() >= stopClients })
		time.Sleep(time.Duration(random.Int64N(int64(time.Second))))
		s.signal(syscall.SIGTERM)
		if s.wait() != 0 {
			unclean++
		}
		clients.Wait()
		// A request was admitted if it has left a row.
		rows, _ := shop.db.Query(t.Context(), "SELECT DISTINCT work FROM steps WHERE work = ANY($1)", unanswered) // CollectRows has the error
		failed += len(ok(pgx.CollectRows(rows, pgx.RowTo[string]))(t))
		t.Logf("%d stops, %d transactions: %d aborted, %d jobs cut, %d admitted requests failed, %d exits other than 0",
			stop+1, shop.count("SELECT last_value FROM steps_id_seq"), shop.aborted(), shop.cut(), failed, unclean)
	}
	if way == "agent" {
		equal(t, "losses", shop.aborted()+shop.cut()+failed+unclean, 0)
		equal(t, "transactions of the shutdown code", shop.count("SELECT count(*) FROM steps WHERE work = 'shutdown'"), *stops)
	}
}
