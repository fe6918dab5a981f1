package e2e

import (
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// launchWriter runs a grandchild that ignores SIGTERM under the lock "k".
func launchWriter(t *testing.T, socket string) (lock *process, writer int) {
	t.Helper()
	script := writeFile(t, tempDir(t), "writer", "#!/bin/sh\ntrap '' TERM\necho $$\nexec sleep 600\n")
	lock = newProcess(t, nil, raceBinary, "lock", "--socket", socket, "k", "--", "sh", "-c", script+"; true").launch()
	lock.await("the writer", func() bool { return strings.HasSuffix(lock.stdout(), "\n") })
	return lock, ok(strconv.Atoi(strings.TrimSpace(lock.stdout())))(t)
}

func TestLockKillsTheWholeTreeOnLoss(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*supervisor){
		"an administrator released it": func(s *supervisor) { s.cli("locks", "release", "k").wantExit(0) },
		"connection":                   func(s *supervisor) { s.signal(syscall.SIGKILL) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, backdrop())
			lock, writer := launchWriter(t, s.socket)
			lose(s)
			contains(t, "stderr", lock.wantExit(123).stderr(), `lock "k" is lost`, name)
			equal(t, "the writer lives", alive(writer), false)
		})
	}
}

func TestKilledLockPassesOnOnlyOnceItsTreeIsDead(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	session := clientSession(t, dialClient(t, s.socket))
	for range 3 {
		lock, writer := launchWriter(t, s.socket)
		lock.signal(syscall.SIGKILL)
		next := ok(session.Acquire(t.Context(), "k", client.LockOptions{Wait: waitLimit}))(t)
		equal(t, "the writer lives", alive(writer), false)
		must(t, next.Release(t.Context()))
	}
}

func TestLockForwardsASignalAndOutlastsTheShell(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	lock, writer := launchWriter(t, s.socket)
	parent := func() string { return strings.Fields(readFile(t, fmt.Sprintf("/proc/%d/stat", writer)))[3] }
	shell := parent()
	lock.signal(syscall.SIGTERM)
	eventually(t, "the shell's end", func() bool { return parent() != shell })
	s.cli("lock", "--wait", "0", "k", "--", "true").wantExit(124)
	must(t, syscall.Kill(writer, syscall.SIGKILL))
	lock.wantExit(128 + int(syscall.SIGTERM))
}

func TestLockFollowsTheLease(t *testing.T) {
	long(t)
	var frozen atomic.Bool
	lock, writer := launchWriter(t, fakeMember(t, func(string, net.Conn) string {
		if frozen.Load() {
			return ""
		}
		return `{"session":"s","token":1,"lease_left":3}`
	}))
	throughout(t, 4*time.Second, "the writer lives", func() bool { return alive(writer) })
	frozen.Store(true)
	contains(t, "stderr", lock.wantExit(123).stderr(), "lease ran out")
	equal(t, "the writer lives", alive(writer), false)
}

func TestLockExitCodes(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	share := ok(clientSession(t, dialClient(t, s.socket)).Acquire(t.Context(), "k", client.LockOptions{Share: true}))(t)
	token := s.cli("lock", "k", "--share", "--", "sh", "-c", "echo $FWDSUPERVISOR_LOCK_TOKEN; exit 7").wantExit(7).stdout()
	equal(t, "token", token, fmt.Sprintln(share.Token()+1))
	contains(t, "stderr", s.cli("lock", "--wait", "10ms", "k", "--", "true").wantExit(124).stderr(), "was not run", "is held by")
	s.cli("lock", "k", "true").wantExit(125)
	s.cli("lock", "--socket", filepath.Join(s.home, "none"), "k", "--", "true").wantExit(125)
	s.cli("lock", "k", "--", writeFile(t, s.home, "text", "")).wantExit(126)
	s.cli("lock", "k", "--", "no-such-command").wantExit(127)
}

func TestLockLendsItsTerminal(t *testing.T) {
	t.Parallel()
	lock := start(t, backdrop()).command("lock", "k", "--", "sh", "-c", "read code </dev/tty; exit $code")
	press(t, launchOnTerminal(lock), "9\n")
	lock.wantExit(9)
}

func TestLocksCommand(t *testing.T) {
	t.Parallel()
	s := start(t, spec{program: binary, flags: []string{"--name", "one"}})
	ctx, c := t.Context(), dialClient(t, s.socket)
	equal(t, "output", s.cli("locks").wantExit(0).stdout(), "no locks\n")
	holder := ok(c.OpenSession(ctx, client.SessionOptions{Name: "billing"}))(t)
	lock := ok(holder.AcquireAll(ctx, []string{"k", "z\x1b"}, client.LockOptions{}))(t)
	waiter := s.cli("lock", "--share", "k", "--", "true")
	awaitWaiter(t, c, "k")
	contains(t, "table", s.cli("locks").wantExit(0).stdout(), "held", "billing@one", "waiting", "share", `"z\x1b"`)
	contains(t, "table", s.cli("locks", "--limit", "1").wantExit(0).stdout(), "and 1 more")
	equal(t, "total", decode[object](t, s.cli("locks", "--json", "--prefix", "k").wantExit(0).stdout())["total"], 1.0)

	s.cli("locks", "relase", "k").wantExit(125)
	released := s.cli("locks", "release", "k", "--json").wantExit(0).stdout()
	equal(t, "output", decode[object](t, released), object{"key": "k"})
	receive(t, "the loss", lock.Lost())
	waiter.wantExit(0)
	contains(t, "stderr", s.cli("locks", "release", "k").wantExit(125).stderr(), "nobody holds")
}

func TestTxCommands(t *testing.T) {
	t.Parallel()
	s := start(t, backdrop())
	session := clientSession(t, dialClient(t, s.socket))
	for _, id := range []string{"a", "b", "c"} {
		must(t, ok(session.Begin(t.Context(), client.TxOptions{ID: id}))(t).Prepare(t.Context()))
	}
	equal(t, "in doubt", strings.Count(s.cli("tx", "list").wantExit(0).stdout(), "in-doubt"), 3)
	contains(t, "stderr", s.cli("tx", "resolve", "a", "comit").wantExit(125).stderr(), "commit, rollback or forget")
	contains(t, "stderr", s.cli("tx", "resolve", "a").wantExit(125).stderr(), "tx resolve ID")
	contains(t, "stderr", s.cli("tx", "resolve", "a", "commit", "--jsn").wantExit(125).stderr(), "--json")
	contains(t, "help", s.cli("tx", "resolve", "a", "commit", "--help").wantExit(0).stdout(), "USAGE")

	// A flag wins over the variable, wherever it stands.
	run := func(args ...string) object {
		env := []string{"FWDSUPERVISOR_SOCKET=" + filepath.Join(s.home, "none")}
		return decode[object](t, newProcess(t, env, append([]string{binary, "tx"}, args...)...).launch().wantExit(0).stdout())
	}
	equal(t, "output", run("--socket", s.socket, "resolve", "a", "commit", "--json"), object{"tx": "a", "outcome": "commit"})
	run("--json", "resolve", "b", "rollback", "--socket", s.socket)
	run("resolve", "--socket", s.socket, "c", "--json", "forget")
	equal(t, "output", run("--socket", s.socket, "list", "--json"), object{"transactions": []any{}})
}
