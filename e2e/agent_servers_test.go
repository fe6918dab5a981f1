package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

const latestWildFly = "39.0.1.Final"

func TestAgentWaitsForEveryKindOfWork(t *testing.T) {
	long(t)
	shops := map[string]func(*testing.T) *jvmServer{"tomcat": tomcatShop, "spring boot": springShop(), "wildfly": wildflyShop(latestWildFly)}
	if *matrix {
		shops["spring boot on jetty"], shops["wildfly 31"] = springShop("--shop.jetty=true"), wildflyShop("31.0.1.Final")
		shops["spring boot beside opentelemetry"] = func(t *testing.T) *jvmServer {
			s := springShop()(t)
			s.env = []string{"OTEL_TRACES_EXPORTER=console", "OTEL_METRICS_EXPORTER=none", "OTEL_LOGS_EXPORTER=none",
				"JAVA_TOOL_OPTIONS=-javaagent:" + fetch(t, "io.opentelemetry.javaagent:opentelemetry-javaagent:2.34.0:jar")}
			return s
		}
	}
	for name, newShop := range shops {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			waitsForEveryKind(t, newShop(t))
		})
	}
}

// waitsForEveryKind holds each between its two transactions, and lets one go at a time.
func waitsForEveryKind(t *testing.T, shop *jvmServer) {
	shop.env = append(shop.env, "SHOP_LOADED=true")
	s := shop.start(newStage(t))
	s.call("drain", object{})
	idle := shop.count("SELECT last_value FROM steps_id_seq")
	refused := get(t, shop.url("ping"))
	equal(t, "status when drained", refused.code, http.StatusServiceUnavailable)
	equal(t, "Retry-After", refused.header.Get("Retry-After"), "1")
	equal(t, "transactions begun while drained", shop.count("SELECT last_value FROM steps_id_seq"), idle)
	s.call("resume", object{})
	s.await("requests to be taken again", func() bool { return get(t, shop.url("ping")).body == "done" })

	// A job sends the messages, so their consumer is held first.
	for i := range shop.background {
		kind := shop.background[len(shop.background)-1-i]
		writeFile(t, s.dir, kind+".held", "")
		s.waitNoted(kind + " began")
	}
	sent := map[string]requests{}
	for _, kind := range []string{"request", "async"} {
		writeFile(t, s.dir, kind+".held", "")
		sent[kind] = send(t, shop.url(kind+"?id=1"), 1)
		s.waitNoted(kind + " began")
	}
	var remote *process
	if shop.page == "wildfly.md" {
		writeFile(t, s.dir, "remote.held", "")
		path := built(t, "wildfly/target/classes") + ":" + built(t, "workload/target/classes") + ":" + filepath.Join(shop.home, "bin/client/jboss-client.jar")
		remote = newProcess(t, []string{s.env()}, needCommand(t, "java"), "-XX:TieredStopAtLevel=1", "-cp", path, "shop.RemoteClient", shop.addr).launch()
		remote.await("the remote call", func() bool { return s.noted("remote began") })
	}

	s.signal(syscall.SIGTERM)
	for _, kind := range []string{"request", "async"} {
		s.waitHook("java requests")
		s.release(kind)
		equal(t, kind+" completed", sent[kind].completed(), 1)
	}
	if remote != nil {
		s.waitStatus("the remote call alone", func(got status) bool { return strings.Contains(got.WaitingFor.Text, "1 request: remote EJB call") })
		s.release("remote")
		s.waitNoted("second call began")
		s.release("second call")
		contains(t, "the client's second call", remote.wantExit(1).stderr(), "NoSuchEJBException")
		equal(t, "its first", remote.stdout(), "done\n")
	}
	for _, kind := range shop.background {
		s.waitHook("transactions")
		s.release(kind)
	}
	s.wantExit(0)
	equal(t, "transactions aborted", shop.aborted(), 0)
	equal(t, "jobs cut", shop.cut(), 0)
	equal(t, "transactions of the shutdown code", shop.count("SELECT count(*) FROM steps WHERE work = 'shutdown'"), 1)
}

func TestAgentWaitsForWildFlysRecovery(t *testing.T) {
	long(t)
	versions := []string{latestWildFly}
	if *matrix {
		versions = append(versions, "31.0.1.Final")
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			shop := wildflyShop(version)(t)
			databaseReturnsDuringTheStop(t, shop)
			if *matrix {
				branchesOfACrashedRun(t, shop, 1)
				branchesOfACrashedRun(t, shop, 0)
			}
		})
	}
}

func (s *jvmServer) restartDatabase() {
	must(s.t, s.pg.Restart())
	s.db = testpg.Connect(s.t, s.pg.URL())
}

func databaseReturnsDuringTheStop(t *testing.T, shop *jvmServer) {
	s := shop.start(newStage(t))
	equal(t, "status of a heuristic commit", get(t, shop.url("xa?id=heuristic")).code, http.StatusInternalServerError)
	sent := send(t, shop.url("xa?id=prepare"), 1)
	s.waitNoted("prepare began")
	equal(t, "prepared", shop.count("SELECT count(*) FROM pg_prepared_xacts"), 1)
	must(t, shop.pg.Stop())
	s.release("prepare")
	equal(t, "commits that the client was told of", sent.completed(), 1)

	s.signal(syscall.SIGTERM)
	waiting := s.waitStatus("the wait for recovery", func(got status) bool { return strings.Contains(got.WaitingFor.Text, "1 in-doubt transaction") })
	equal(t, "in doubt", len(waiting.InDoubt), 1)
	// Each scan writes the record again, which must not hide it.
	throughout(t, 3*time.Second, "the stop waits", func() bool { return len(s.status().InDoubt) == 1 })
	equal(t, "heuristic", len(waiting.Heuristic), 1)
	shop.restartDatabase()
	s.wantExit(0)
	equal(t, "prepared", shop.count("SELECT count(*) FROM pg_prepared_xacts"), 0)
	equal(t, "committed", shop.count("SELECT count(*) FROM steps WHERE work = 'xa prepare'"), 1)
	contains(t, "the log", s.stderr(), `msg="left heuristic" id=`+waiting.Heuristic[0].ID)
}

// branchesOfACrashedRun are committed if the log has that decision, and else rolled back.
func branchesOfACrashedRun(t *testing.T, shop *jvmServer, committed int) {
	testpg.Exec(t, shop.db, "DELETE FROM steps")
	crashed := shop.start(newStage(t))
	sent := send(t, shop.url("xa?id=prepare"), 1)
	crashed.waitNoted("prepare began")
	equal(t, "prepared", shop.count("SELECT count(*) FROM pg_prepared_xacts"), 1)
	if committed > 0 {
		must(t, shop.pg.Stop())
		crashed.release("prepare")
		equal(t, "commits that the client was told of", sent.completed(), 1)
	}
	script := crashed.status().AppPID
	crashed.signal(syscall.SIGKILL)
	eventually(t, "the server to die", func() bool { return !alive(script) && get(t, shop.url("ping")).code == 0 })

	s := shop.start(newStage(t))
	s.signal(syscall.SIGTERM)
	s.waitStatus("the wait for recovery", func(got status) bool { return len(got.InDoubt) == 1 && len(got.Heuristic) == 1 })
	if committed > 0 {
		shop.restartDatabase()
	}
	equal(t, "left in doubt", strings.Contains(s.wantExit(0).stderr(), "left in doubt"), false)
	equal(t, "prepared", shop.count("SELECT count(*) FROM pg_prepared_xacts"), 0)
	equal(t, "committed", shop.count("SELECT count(*) FROM steps"), committed)
}
