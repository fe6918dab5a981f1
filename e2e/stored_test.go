package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testpg"
	"github.com/fwdsupervisor/fwdsupervisor/internal/testkit/testredis"
)

var newSamples = flag.String("samples", "", "add samples of today's formats to testdata/stored, under this name")

// Each kind is written into a folder by a supervisor that is then killed, so
// that nothing is tidied.
var storedKinds = map[string]struct {
	write, open func(t *testing.T, dir string)
}{
	"single":   {writeSingle, openSingle},
	"raft":     {writeRaft, openRaft},
	"database": {writeDatabase, openDatabase},
	"backup":   {writeBackup, openBackup},
	"redis":    {writeRedis, openRedis},
}

func TestWhatEarlierReleasesStoredOpens(t *testing.T) {
	t.Parallel()
	for name, kind := range storedKinds {
		if *newSamples != "" {
			t.Run("write "+name, func(t *testing.T) {
				dir, archive := tempDir(t), filepath.Join("testdata/stored", name+"-"+*newSamples+".tar.gz")
				if _, err := os.Stat(archive); err == nil {
					t.Fatalf("%s is never to be replaced", archive)
				}
				kind.write(t, dir)
				tar(t, "--create", "--gzip", "--numeric-owner", "--file", ok(filepath.Abs(archive))(t), "--directory", dir, ".")
			})
			continue
		}
		archives := ok(filepath.Glob(filepath.Join("testdata/stored", name+"-*.tar.gz")))(t)
		equal(t, "there is a sample of "+name, len(archives) > 0, true)
		for _, archive := range archives {
			t.Run(filepath.Base(archive), func(t *testing.T) {
				dir := tempDir(t)
				tar(t, "--extract", "--no-same-owner", "--file", ok(filepath.Abs(archive))(t), "--directory", dir)
				kind.open(t, dir)
			})
		}
	}
}

func tar(t *testing.T, args ...string) {
	t.Helper()
	newProcess(t, nil, append([]string{"tar"}, args...)...).launch().wantExit(0)
}

const sampleValue = `{"name":"thé <vert>","price":3.50}`

// storeSample leaves one of everything that outlives a supervisor.
func storeSample(s *supervisor, tx string) {
	t := s.t
	ctx, c := bounded(t), dialClient(t, s.socket)
	ok(c.Map(tx).Put(ctx, "tea", 1))(t)
	s.call("map/put", object{"map": tx, "key": "tea", "value": decode[object](t, sampleValue)})
	ok(c.Map(tx).Put(ctx, "gone", 1))(t)
	must(t, c.Map(tx).Delete(ctx, "gone"))
	for _, id := range []string{tx + "-in-doubt", tx + "-heuristic"} {
		session := clientSession(t, c)
		begun := ok(session.Begin(ctx, client.TxOptions{ID: id}))(t)
		lock := ok(session.Acquire(ctx, id, client.LockOptions{}))(t)
		must(t, begun.Claim(ctx, "index", id, id))
		must(t, begun.Prepare(ctx))
		ok(c.Map(tx).Put(ctx, "token", lock.Token()))(t)
	}
	must(t, c.Tx(tx+"-heuristic").Heuristic(ctx))
}

func wantSample(s *supervisor, tx string) {
	t := s.t
	ctx, c := bounded(t), dialClient(t, s.socket)
	tea := ok(c.Map(tx).Get(ctx, "tea"))(t)
	equal(t, "value", decode[object](t, string(tea.Value)), decode[object](t, sampleValue))
	ok(c.Map(tx).Put(ctx, "tea", 4, client.IfVersion(tea.Version)))(t)
	wantError(t, errorOf(c.Map(tx).Get(ctx, "gone")), client.NotFound)

	states := map[string]string{}
	for _, listed := range decode[struct{ Transactions []struct{ ID, State string } }](t, s.post("tx/list", object{}).body).Transactions {
		states[listed.ID] = listed.State
	}
	id := tx + "-in-doubt"
	equal(t, "states", []string{states[id], states[tx+"-heuristic"]}, []string{"in-doubt", "heuristic"})

	session := clientSession(t, c)
	rival := ok(session.Begin(ctx, client.TxOptions{}))(t)
	wantError(t, rival.Claim(ctx, "index", id, "another"), client.Duplicate)
	wantError(t, errorOf(session.Acquire(ctx, id, client.LockOptions{NoWait: true})), client.Locked)
	must(t, c.Tx(id).Commit(ctx))
	token := ok(session.Acquire(ctx, id, client.LockOptions{NoWait: true}))(t).Token()
	equal(t, "tokens go on rising", token > decode[uint64](t, string(ok(c.Map(tx).Get(ctx, "token"))(t).Value)), true)
	must(t, session.Close(ctx))
}

func startSingle(t *testing.T, dir string) *supervisor {
	return start(t, spec{flags: []string{"--data-dir", filepath.Join(dir, "data"), "--standby-file", filepath.Join(dir, "standby"), "--name", "a", shortLease}})
}

func writeSingle(t *testing.T, dir string) {
	s := startSingle(t, dir)
	storeSample(s, "first")
	s.signal(os.Kill)
	s.wait()
}

func openSingle(t *testing.T, dir string) {
	long(t)
	wantSample(startSingle(t, dir), "first")
}

func sampleMember(c *cluster, dir string, flags ...string) *member {
	m := c.server("a", flags...)
	m.folder = dir
	return m
}

// writeRaft leaves some of the state in a snapshot, some in bbolt and some in the journal.
func writeRaft(t *testing.T, dir string) {
	c := newCluster(t, shortLease)
	m := sampleMember(c, tempDir(t))
	for _, tx := range []string{"first", "second", "third"} {
		c.found(m)
		storeSample(m.supervisor, tx)
		c.kill(m)
		if tx == "first" {
			newProcess(t, nil, binary, "cluster", "recover", "--data-dir", m.dataDir()).launch().wantExit(0)
		}
	}
	must(t, os.Rename(m.dataDir(), filepath.Join(dir, "data")))
}

func openRaft(t *testing.T, dir string) {
	c := newCluster(t)
	m := sampleMember(c, dir)
	c.found(m)
	for _, tx := range []string{"first", "second", "third"} {
		wantSample(m.supervisor, tx)
	}
}

// writeDatabase leaves some of the state in a snapshot, and some in the log.
func writeDatabase(t *testing.T, dir string) {
	c := newCluster(t, shortLease)
	d, _ := c.useDatabase()
	m := c.server("a")
	c.start(m)
	storeSample(m.supervisor, "first")
	ballast, conn := m.dial().Map("ballast"), testpg.Connect(t, d.URL())
	m.await("a snapshot", func() (taken bool) {
		ok(ballast.Put(bounded(t), "ballast", strings.Repeat("x", 900<<10)))(t)
		must(t, conn.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM fwdsupervisor.snapshots WHERE index > 0)").Scan(&taken))
		return taken
	})
	must(t, ballast.Delete(bounded(t), "ballast"))
	storeSample(m.supervisor, "second")
	c.kill(m)
	newProcess(t, nil, "pg_dump", "--schema=fwdsupervisor", "--file", filepath.Join(dir, "dump.sql"), d.URL()).launch().wantExit(0)
}

func openDatabase(t *testing.T, dir string) {
	c := newCluster(t)
	d, _ := c.useDatabase()
	d.exec("DROP SCHEMA fwdsupervisor")
	newProcess(t, nil, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", filepath.Join(dir, "dump.sql"), d.URL()).launch().wantExit(0)
	m := c.server("a")
	c.start(m)
	wantSample(m.supervisor, "first")
	wantSample(m.supervisor, "second")
}

func redisIn(t *testing.T, dir string) *testredis.Server {
	return testredis.New(t, testredis.Options{Dump: filepath.Join(dir, "dump.rdb")})
}

func writeRedis(t *testing.T, dir string) {
	redis := redisIn(t, dir)
	file := writeFile(t, dir, "directory.xml", directoryXML("<!-- kept -->\n", leaf("string", "seeded", "thé"), leaf("other", "gone", "1")))
	s := start(t, spec{flags: []string{"--directory", file, "--redis", redis.URL(), "--force-load"}})
	s.directory("set", "/server/default/port", "3333", "--class", "integer")
	s.directory("delete", "/server/gone")
	s.stopCleanly()
	admin := redis.Client()
	defer admin.Close()
	must(t, admin.Save(t.Context()).Err())
}

func openRedis(t *testing.T, dir string) {
	long(t)
	redis, file := redisIn(t, dir), filepath.Join(dir, "directory.xml")
	saved := readFile(t, file)
	fresh := start(t, spec{flags: []string{"--redis", redis.URL()}})
	exported := fresh.directory("export")
	contains(t, "export", exported, `version="3"`, "<!-- kept -->", `value="thé"`, `value="3333"`)
	contains(t, "the copy", saved, exported)

	s := start(t, spec{flags: []string{"--directory", file, "--redis", redis.URL()}})
	equal(t, "a write", s.directory("set", "/server/default/port", "4444"), "version 4\n")
	equal(t, "the change", fresh.directory("get", "/server/default/port"), "4444\n")
}
