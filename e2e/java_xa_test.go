package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

const shopWaits = "--transactions-recovery-graceful-shutdown=wait"

// A shop is examples/xa behind a gate.
type shop struct {
	*supervisor
	url string
	db  *pgx.Conn
}

func startShop(t *testing.T, pg *testpg.Server, workers int, flags ...string) shop {
	t.Helper()
	gate, upstream := freeAddr(t), freeAddr(t)
	s := start(t, spec{
		app:   javaApp(t, "Shop", jdbcURL(pg), portOf(upstream), strconv.Itoa(workers)),
		flags: append([]string{"--gate", gate + "=" + upstream, "--gate-pass", "/coordinator", "--timeout", "-1"}, flags...),
	})
	return shop{s, "http://" + gate, testpg.Connect(t, pg.URL())}
}

func (s shop) request(path string, want int) {
	s.t.Helper()
	got := exchange(s.t.Context(), &http.Client{Timeout: waitLimit}, http.MethodPost, s.url+path, "")
	must(s.t, got.err)
	equal(s.t, "status of "+path, got.code, want)
}

func (s shop) column(query string) []string {
	s.t.Helper()
	rows, _ := s.db.Query(s.t.Context(), query) // CollectRows has the error
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(s.t, err)
	slices.Sort(values)
	return values
}

func (s shop) orders() []string { return s.column("SELECT id FROM orders") }

// prepared lists the database's prepared transactions by the ids of their records.
func (s shop) prepared() []string {
	return s.column("SELECT 'xa:orders:' || gid FROM pg_prepared_xacts")
}

func (s shop) reportedInDoubt() (ids []string) {
	s.t.Helper()
	type doubts struct {
		InDoubt []struct{ ID string } `json:"in_doubt"`
	}
	for _, doubt := range decode[doubts](s.t, readFile(s.t, filepath.Join(s.home, "report.json"))).InDoubt {
		ids = append(ids, doubt.ID)
	}
	slices.Sort(ids)
	return ids
}

func (s shop) waitLoad() {
	s.t.Helper()
	s.await("orders, and more being placed", func() bool { return len(s.orders()) >= 16 && len(s.prepared()) > 0 })
}

func TestJavaXAStopUnderLoadLeavesNothingPrepared(t *testing.T) {
	long(t)
	s := startShop(t, testpg.New(t, testpg.Options{}), 8, shopWaits)
	s.waitLoad()
	s.signal(syscall.SIGTERM)

	s.wantExit(0)
	equal(t, "prepared transactions", s.prepared(), []string{})
	equal(t, "in doubt", s.reportedInDoubt(), nil)
	equal(t, "the app printed a failure", strings.Contains(s.stderr(), "Exception"), false)
}

func TestJavaXACommitThroughGatePassEndsTheWait(t *testing.T) {
	long(t)
	s := startShop(t, testpg.New(t, testpg.Options{}), 0, shopWaits)
	s.request("/prepare?first", http.StatusNoContent)
	s.signal(syscall.SIGTERM)
	contains(t, "the wait", s.waitHook("transactions").WaitingFor.Text, s.prepared()[0])
	s.request("/prepare?second", http.StatusServiceUnavailable)

	// The commit ends the wait, so the app may be stopped before it answers.
	exchange(t.Context(), &http.Client{Timeout: waitLimit}, http.MethodPost, s.url+"/coordinator/commit?first", "")
	s.wantExit(0)
	equal(t, "orders", s.orders(), []string{"first"})
	equal(t, "prepared transactions", s.prepared(), []string{})
	equal(t, "in doubt", s.reportedInDoubt(), nil)
}

func TestJavaXAIgnoreReportsWhatTheNextRunRecovers(t *testing.T) {
	long(t)
	pg, data := testpg.New(t, testpg.Options{}), "--data-dir="+filepath.Join(tempDir(t), "data")
	s := startShop(t, pg, 8, data)
	s.request("/prepare?first", http.StatusNoContent)
	s.request("/prepare?second", http.StatusNoContent)
	s.waitLoad()
	s.signal(syscall.SIGTERM)

	s.wantExit(0)
	left := s.prepared()
	if len(left) < 2 {
		t.Fatalf("prepared transactions: got %q, want at least two", left)
	}
	contains(t, "in doubt", strings.Join(s.reportedInDoubt(), " "), left...)

	next := startShop(t, pg, 0, data, shopWaits)
	wantRefusal(t, next.post("lock/acquire", object{"session": next.openSession(), "key": "orders/first", "wait": 0}), http.StatusConflict, "locked")
	next.request("/coordinator/commit?first", http.StatusNoContent)
	next.request("/coordinator/rollback-all", http.StatusNoContent)
	next.signal(syscall.SIGTERM)
	next.wantExit(0)
	equal(t, "prepared transactions", next.prepared(), []string{})
	equal(t, "orders kept", next.column("SELECT id FROM orders WHERE id IN ('first', 'second')"), []string{"first"})
}

func TestAgentLivesBesideOurClient(t *testing.T) {
	long(t)
	pg := testpg.New(t, testpg.Options{})
	for _, inDoubt := range []string{"ignore", "wait"} {
		s := startShop(t, pg, 8, agentFlags(t, "--transactions-recovery-graceful-shutdown", inDoubt)...)
		s.waitLoad()
		s.signal(syscall.SIGTERM)
		s.wantExit(0)
		equal(t, "prepared under "+inDoubt, s.prepared(), []string{})
	}
}
