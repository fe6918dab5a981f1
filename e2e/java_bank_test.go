package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
)

// The trigger lets a test hold a teller's commit inside the database.
const bankSchema = `CREATE TABLE numbers (name text PRIMARY KEY, n int);
INSERT INTO numbers SELECT 'account/' || id, 1000 FROM generate_series(0, 7) id UNION SELECT 'counter', 0;
CREATE TABLE transfers (teller text);
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(hashtext(NEW.teller)); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON transfers INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pass()`

type bank struct {
	t  *testing.T
	pg *testpg.Server
	db *pgx.Conn
}

func newBank(t *testing.T) bank {
	pg := testpg.New(t, testpg.Options{})
	return bank{t, pg, testpg.Connect(t, pg.URL(), bankSchema)}
}

// app is the command line of a class of ./servers/bank.
func (b bank) app(class string, args ...string) []string {
	path := strings.Join([]string{
		built(b.t, "bank/target/classes"), built(b.t, "bank/target/dependency") + "/*",
		besideAgent(b.t, "fwdsupervisor-client.jar"), besideAgent(b.t, "fwdsupervisor-spring-boot-starter.jar"),
	}, ":")
	return slices.Concat([]string{needCommand(b.t, "java")}, strings.Fields(quickJVM), []string{"-cp", path, "bank." + class, jdbcURL(b.pg)}, args)
}

func (b bank) number(query string, args ...any) (n int) {
	b.t.Helper()
	must(b.t, b.db.QueryRow(b.t.Context(), query, args...).Scan(&n))
	return n
}

func (b bank) waitTransfers(tellers ...*member) {
	b.t.Helper()
	const query = "SELECT count(*) FROM transfers WHERE teller = $1"
	for _, m := range tellers {
		before := b.number(query, m.name)
		m.await("transfers by "+m.name, func() bool { return b.number(query, m.name) >= before+5 })
	}
}

// killInCommit lets the commit go through only after the app and its supervisor have gone.
func (b bank) killInCommit(m *member) {
	b.t.Helper()
	b.number("SELECT count(pg_advisory_lock(hashtext($1)))", m.name)
	m.await("a commit by "+m.name, func() bool {
		return b.number("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted") > 0
	})
	must(b.t, syscall.Kill(m.status().AppPID, syscall.SIGKILL))
	m.wait()
	b.number("SELECT count(pg_advisory_unlock(hashtext($1)))", m.name)
}

func TestAgentAndStarterKeepTheBankExact(t *testing.T) {
	c := newCluster(t)
	c.program = binary
	b := newBank(t)
	// The starter asks the database by itself, so only its own death needs the flag.
	spring := c.locator("spring")
	jdbc := c.locator("jdbc", agentFlags(t, "--app-database", b.pg.URL())...)
	jta := c.locator("jta", agentFlags(t)...)
	spring.app, jdbc.app, jta.app = b.app("SpringTeller"), b.app("JdbcTeller"), b.app("JtaTeller")
	tellers := []*member{spring, jdbc, jta}
	c.found(tellers...)
	for _, m := range tellers {
		m.waitVoters("jdbc jta spring")
		b.waitTransfers(tellers...)
		b.killInCommit(m)
		b.waitTransfers(slices.DeleteFunc(slices.Clone(tellers), func(other *member) bool { return other == m })...)
		c.start(m)
	}
	for i, m := range tellers {
		b.waitTransfers(tellers[i:]...)
		c.stop(m)
	}
	equal(t, "the total", b.number("SELECT sum(n) FROM numbers WHERE name <> 'counter'"), 8000)
	equal(t, "the counter", b.number("SELECT n FROM numbers WHERE name = 'counter'"), b.number("SELECT count(*) FROM transfers"))
}

func TestAgentTiesLocksToEveryEndOfATransaction(t *testing.T) {
	long(t)
	b := newBank(t)
	s := prepare(t, spec{program: binary, flags: agentFlags(t), app: b.app("Endings", binary)})
	equal(t, "output", s.launch().wantExit(0).stdout(), `commit: held, then free
commit: LOCK_LOST
auto-commit: held, then free
auto-commit: LOCK_LOST
COMMIT: held, then free
COMMIT: LOCK_LOST
rollback: held, then free
close: held, then free
`)
	equal(t, "rows", b.number("SELECT count(*) FROM transfers"), 3)
}
