package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// unsettledLists is the part of a status or a report that lists transactions.
type unsettledLists struct {
	InDoubt            []unsettledEntry `json:"in_doubt"`
	Heuristic, Expired []unsettledEntry
}

type unsettledEntry struct {
	ID, Owner, Error string
	Count            int
}

func (s *supervisor) unsettledNow() unsettledLists {
	return decode[unsettledLists](s.t, s.read("status").body)
}

func (s *supervisor) unsettledAtExit() unsettledLists {
	s.wait()
	return decode[unsettledLists](s.t, readFile(s.t, s.home+"/report.json"))
}

// startKeeping starts the member "node1" on a data folder that outlives it.
func startKeeping(t *testing.T, data string, flags ...string) *supervisor {
	t.Helper()
	return start(t, spec{flags: append([]string{"--name", "node1", "--data-dir", data}, flags...)})
}

const waitForInDoubt = "--transactions-recovery-graceful-shutdown=wait"

// leaveUnsettled leaves "t-doubt" and "t-heur", each with a lock and a claim of its own name.
func (s *supervisor) leaveUnsettled() unsettledLists {
	s.t.Helper()
	session := s.call("session/open", object{"name": "billing"})["session"]
	for _, id := range []string{"t-doubt", "t-heur"} {
		tx := s.call("tx/begin", object{"session": session, "id": id})
		s.call("lock/acquire", object{"session": session, "key": id})
		s.call("index/claim", object{"tx": id, "index": "mail", "key": id, "record": id})
		s.call("tx/prepare", tx)
	}
	s.call("tx/heuristic", object{"tx": "t-heur"})
	return unsettledLists{
		InDoubt:   []unsettledEntry{{ID: "t-doubt", Owner: "billing@node1"}},
		Heuristic: []unsettledEntry{{ID: "t-heur", Owner: "billing@node1"}},
		Expired:   []unsettledEntry{},
	}
}

func (s *supervisor) waitTxLogged(state, id string) {
	s.t.Helper()
	line := regexp.MustCompile(state + `.* id=` + id + ` age=\d\S*s owner=billing@node1`)
	s.await("a log line like "+line.String(), func() bool { return line.MatchString(s.stderr()) })
}

func TestInDoubtIsListedButHoldsNoStopByDefault(t *testing.T) {
	t.Parallel()
	s := startKeeping(t, tempDir(t), "--timeout", "-1")
	want := s.leaveUnsettled()
	equal(t, "status", s.unsettledNow(), want)
	s.waitTxLogged("heuristic", "t-heur")
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
	equal(t, "report", s.unsettledAtExit(), want)
	equal(t, "abandoned", s.report().lost(), map[string]int{})
}

func TestOnlyInDoubtHoldsAStopUnderWait(t *testing.T) {
	t.Parallel()
	s := startKeeping(t, tempDir(t), waitForInDoubt, "--timeout", "-1")
	want := s.leaveUnsettled()
	active := s.begin()
	s.signal(syscall.SIGTERM)
	s.waitHook("transactions")
	wantRefusal(t, s.post("tx/begin", object{"session": s.openSession()}), http.StatusServiceUnavailable, "suspended")
	s.call("tx/prepare", object{"tx": active})
	s.waitStatus("both in doubt", func(got status) bool { return got.WaitingFor.Count == 2 })
	s.call("tx/commit", object{"tx": "t-doubt"})
	throughout(t, 500*time.Millisecond, "the app has no signal", func() bool { return s.running() && len(s.journal()) == 1 })
	contains(t, "wait", s.status().WaitingFor.Text, "1 in-doubt transaction", active.(string), "no time limit")

	s.call("tx/resolve", object{"tx": active, "outcome": "rollback"})
	s.wantExit(0)
	want.InDoubt = []unsettledEntry{}
	equal(t, "report", s.unsettledAtExit(), want)
	equal(t, "abandoned", s.report().lost(), map[string]int{})
}

func TestInDoubtThatOutlastsTheTimeoutIsReportedAndKept(t *testing.T) {
	t.Parallel()
	data := tempDir(t)
	s := startKeeping(t, data, waitForInDoubt, "--timeout", "2s")
	want := s.leaveUnsettled()
	began := time.Now()
	s.signal(syscall.SIGTERM)
	s.wantExit(124)
	notBefore(t, "the exit", began, 2*time.Second)
	equal(t, "abandoned", fmt.Sprint(s.report().Abandoned), "[{in-doubt transaction t-doubt 0}]")
	equal(t, "report", s.unsettledAtExit(), want)
	equal(t, "status of the next run", startKeeping(t, data).unsettledNow(), want)
}

func TestUnsettledTransactionsSurviveAKill(t *testing.T) {
	t.Parallel()
	data := tempDir(t)
	s := startKeeping(t, data)
	want, unprepared := s.leaveUnsettled(), s.openSession()
	s.call("tx/begin", object{"session": unprepared})
	before := s.call("lock/acquire", object{"session": unprepared, "key": "active"})["token"].(float64)
	restart := func() {
		s.signal(syscall.SIGKILL)
		s.wait()
		s = startKeeping(t, data)
	}

	restart()
	s.waitTxLogged("in-doubt", "t-doubt")
	s.waitTxLogged("heuristic", "t-heur")
	equal(t, "status", s.unsettledNow(), want)
	s.wantRows("lock", "key tx", "t-doubt t-doubt", "t-heur t-heur")
	session, tx := s.openSession(), s.begin()
	for id, outcome := range map[string]string{"t-doubt": "commit", "t-heur": "forget"} {
		lock, claim := object{"session": session, "key": id, "wait": 0}, object{"tx": tx, "index": "mail", "key": id, "record": "new " + id}
		wantRefusal(t, s.post("lock/acquire", lock), http.StatusConflict, "locked")
		wantRefusal(t, s.post("index/claim", claim), http.StatusConflict, "duplicate")
		s.call("tx/resolve", object{"tx": id, "outcome": outcome})
		s.call("index/claim", claim)
		if after := s.call("lock/acquire", lock)["token"].(float64); after <= before {
			t.Errorf("token %.0f follows %.0f", after, before)
		}
	}

	restart()
	s.wantRows("transaction", "id")
	s.wantRows("lock", "key")
}

func TestExpiryIsLoggedFreesLocksAndHoldsNoStop(t *testing.T) {
	long(t)
	s := startKeeping(t, tempDir(t), waitForInDoubt, "--timeout", "-1")
	stream := s.upgrade()
	session := stream.call("session/open", object{"name": "billing"})["session"]
	// In one write, so that no delay of the test's lets the timeout come first.
	stream.write(fmt.Sprintf(`{"method":"tx/begin","params":{"session":%q,"id":"t-slow","timeout":2}}
{"method":"lock/acquire","params":{"session":%[1]q,"key":"k"}}`, session))
	equal(t, "lost lock", stream.next("lock_lost")["key"], "k")
	s.waitTxLogged("expired", "t-slow")
	s.wantRows("lock", "key")
	wantRefusal(t, s.post("tx/commit", object{"tx": "t-slow"}), http.StatusConflict, "lock_lost")
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
	equal(t, "expired", s.unsettledAtExit().Expired, []unsettledEntry{{ID: "t-slow", Owner: "billing@node1"}})
}

func TestFullDiskFailsOnlyWhatItCannotStore(t *testing.T) {
	long(t)
	needRoot(t)
	// The mount is in a namespace of its own, so it cannot outlive the test.
	data, on := tempDir(t), newStage(t)
	disk := newProcess(t, []string{on.env()}, needCommand(t, "unshare"), "--mount", "sh", "-c",
		`mount -t tmpfs -o size=4m tmpfs "$0" && exec "$1" hold disk`, data, testApp).launch()
	disk.await("the mount", func() bool { return on.noted("disk began") })
	pid := strconv.Itoa(disk.cmd.Process.Pid)
	onDisk := spec{wrapper: []string{needCommand(t, "nsenter"), "--mount", "--target", pid}, flags: []string{"--data-dir", data}}

	s := start(t, onDisk)
	entry := s.call("map/put", object{"map": "m", "key": "k", "value": "stored"})
	s.call("tx/prepare", s.call("tx/begin", object{"session": s.openSession(), "id": "stored"}))
	filler := "/proc/" + pid + "/root" + data + "/filler"
	if err := os.WriteFile(filler, make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}

	big := object{"map": "m", "key": "k", "value": strings.Repeat("v", 200<<10)}
	session := s.openSession()
	tx := s.call("tx/begin", object{"session": session, "id": "refused"})
	var keys []string
	for i := range 200 {
		keys = append(keys, fmt.Sprintf("%01000d", i))
	}
	s.call("lock/acquire", object{"session": session, "keys": keys})
	for _, refusal := range []reply{s.post("map/put", big), s.post("tx/prepare", tx)} {
		wantRefusal(t, refusal, http.StatusServiceUnavailable, "unavailable")
		contains(t, "error", refusal.body, "no space left")
	}
	equal(t, "entry", s.call("map/get", object{"map": "m", "key": "k"}), entry)
	s.wantRows("transaction", "id state", "refused active", "stored in-doubt")

	s.signal(syscall.SIGKILL)
	s.wait()
	s = start(t, onDisk)
	equal(t, "entry after a restart", s.call("map/get", object{"map": "m", "key": "k"}), entry)
	s.wantRows("transaction", "id state", "stored in-doubt")
	wantRefusal(t, s.post("map/put", big), http.StatusServiceUnavailable, "unavailable")
	must(t, os.Remove(filler))
	s.call("map/put", big)
}
