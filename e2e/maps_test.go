package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

func TestMapCommands(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	run := func(args ...string) string { return s.cli(append([]string{"map"}, args...)...).wantExit(0).stdout() }
	equal(t, "a put", run("put", "m", "n", "-5", "--ttl", "1h"), "version 1\n")
	run("put", "m", "text", "--string", `a "<b>"`)
	piped := s.command("map", "put", "m", "piped", "-")
	piped.cmd.Stdin = strings.NewReader("\ufeff{\"id\": 12345678901234567890}\r\n")
	piped.launch().wantExit(0)
	equal(t, "what was piped", run("get", "m", "piped"), `{"id":12345678901234567890}`+"\n")
	equal(t, "the text", decode[string](t, run("get", "m", "text")), `a "<b>"`)
	contains(t, "the list", run("list", "m"), "KEY", "-5", "piped")
	listed := decode[struct{ Entries []object }](t, run("list", "m", "--prefix", "n", "--json")).Entries
	equal(t, "the entry with a ttl", len(listed) == 1 && listed[0]["ttl"].(float64) > 3000, true)

	contains(t, "a bare word", s.cli("map", "put", "m", "n", "word").wantExit(125).stderr(), "not JSON", "--string")
	contains(t, "a stale version", s.cli("map", "delete", "m", "n", "--if-version", "0").wantExit(125).stderr(), "has version 1")
	run("delete", "m", "n")
	contains(t, "a missing key", s.cli("map", "get", "m", "n").wantExit(125).stderr(), `no key "n"`)

	for i := range 3 {
		s.call("map/put", object{"map": "long", "key": fmt.Sprint(i), "value": strings.Repeat("x", 600<<10)})
	}
	equal(t, "rows of two pages", strings.Count(run("list", "long"), "x…\n"), 3)
}

func TestClientListsAndExpiresEntries(t *testing.T) {
	t.Parallel()
	ctx, m := t.Context(), dialClient(t, start(t, backdrop()).socket).Map("m")
	for _, key := range []string{"b/3", "a", "b/1", "b/2"} {
		ok(m.WithTTL(time.Hour).Put(ctx, key, strings.Repeat("x", 600<<10)))(t)
	}
	var keys []string
	for entry, err := range m.List(ctx, "b/") {
		must(t, err)
		equal(t, "time is left", entry.TTL > time.Minute && entry.TTL <= time.Hour, true)
		keys = append(keys, entry.Key)
	}
	equal(t, "keys", keys, []string{"b/1", "b/2", "b/3"})
	wantError(t, errorOf(m.WithTTL(0).Put(ctx, "a", 1)), client.Invalid)
	equal(t, "a permanent entry's ttl", ok(m.Put(ctx, "a", 1))(t).TTL, 0)
	ok(m.WithTTL(time.Millisecond).Patch(ctx, "a", 2))(t)
	eventually(t, "the expiry", func() bool { return ok(m.Size(ctx))(t) == 3 })
	must(t, m.WithTTL(time.Hour).Delete(ctx, "b/1"))
}

func TestOncePer(t *testing.T) {
	t.Parallel()
	s := start(t, spec{})
	once := func(key string, flags ...string) *process {
		return s.cli(append(append([]string{"lock", "--once-per", "1h"}, flags...), key, "--", "sh", "-c", "exit 3")...)
	}
	job := s.runJob("running", "--once-per", "1h")
	equal(t, "what cron would mail", once("running").wantExit(0).stderr(), "")
	once("running", "--skipped-exit-code", "9").wantExit(9)

	s.cli("map", "delete", "fwdsupervisor.once", "running").wantExit(0)
	once("running", "--wait", "0").wantExit(124)
	s.release("running")
	job.wantExit(0)
	s.cli("drain").wantExit(0)
	once("running").wantExit(124)
	s.cli("resume").wantExit(0)
	once("running").wantExit(3)
	once("running").wantExit(0)
	contains(t, "a share", once("k", "--share").wantExit(125).stderr(), "--share")
	contains(t, "no period", s.cli("lock", "--once-per", "0", "k", "--", "true").wantExit(125).stderr(), "--once-per")
}

func TestClientOncePer(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	ctx, c := bounded(t), dialClient(t, s.socket)
	once := func(job func(context.Context, *client.Lock) error) (bool, error) {
		return clientSession(t, c).OncePer(ctx, "job", time.Hour, client.LockOptions{NoWait: true}, job)
	}
	earlier := ok(clientSession(t, c).Acquire(ctx, "job", client.LockOptions{}))(t)
	wantError(t, errorOf(once(nil)), client.Locked)
	must(t, earlier.Release(ctx))
	ran, err := once(func(held context.Context, _ *client.Lock) error {
		s.call("lock/force-release", object{"key": "job"})
		<-held.Done()
		return nil
	})
	equal(t, "it ran, and lost its lock", ran && errors.Is(err, client.LockLost) && ctx.Err() == nil, true)
	equal(t, "it ran again", ok(once(nil))(t), false)
}
