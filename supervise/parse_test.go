package supervise

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestParseSignal(t *testing.T) {
	for name, want := range map[string]syscall.Signal{
		"TERM": 15, "SIGTERM": 15, "term": 15, " 15\r": 15, "SigQuit": 3, "KILL": 9,
		"RTMIN": 34, "SIGRTMIN+3": 37, "rtmax-1": 63, "RTMAX": 64,
	} {
		if got, err := ParseSignal(name); got != want || err != nil {
			t.Errorf("%q: got %d, %v", name, got, err)
		}
	}
	for _, name := range []string{"", "0", "-15", "65", "271", "STOP", "SIG", "TREM", "RTMIN+31", "RTMIN-1", "RTMAX+1"} {
		if _, err := ParseSignal(name); err == nil || !strings.Contains(err.Error(), strconv.Quote(name)) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestLookupUser(t *testing.T) {
	for spec, want := range map[string]struct {
		uid, gid uint32
		name     string
	}{
		"root": {0, 0, "root"}, "0": {0, 0, "root"}, "root:54321": {0, 54321, "root"},
		"54321": {54321, 54321, "54321"}, "54321:root": {54321, 0, "54321"}, "54321:7": {54321, 7, "54321"},
	} {
		u, err := LookupUser(spec)
		if err != nil || u.UID != want.uid || u.GID != want.gid || u.Name != want.name || u.Home == "" {
			t.Errorf("%q: got %+v, %v", spec, u, err)
		}
	}
	for _, spec := range []string{"", ":0", "0:", "no-such-user", "0:no-such-group", "-1", "4294967295", "4294967296", "0:4294967295"} {
		if u, err := LookupUser(spec); err == nil {
			t.Errorf("%q: got %+v", spec, u)
		}
	}
}

func TestBeingTheUserAlreadyNeedsNoPrivilege(t *testing.T) {
	u := must(LookupUser(strconv.Itoa(os.Geteuid()) + ":" + strconv.Itoa(os.Getegid())))
	if c := u.credential(); c != nil {
		t.Errorf("would switch to %+v", c)
	}
}

func FuzzParseSignal(f *testing.F) {
	for _, seed := range []string{"term", "15", "SIGRTMIN+3", "rtmax-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if sig, err := ParseSignal(name); err == nil && (sig < 1 || sig > 64 || sig == syscall.SIGSTOP) {
			t.Fatalf("read as %d", sig)
		}
	})
}

// FuzzParseStat plays an app that names itself so as to pass for another's child.
func FuzzParseStat(f *testing.F) {
	f.Add("java")
	f.Add("a) Z 1 1 (\n")
	f.Fuzz(func(t *testing.T, name string) {
		got, err := parseStat(9, []byte("9 ("+name+") T 8 7 6"+strings.Repeat(" 0", 15)+" 5 0\n"))
		if want := (proc{identity: identity{pid: 9, started: 5}, name: name, parent: 8, group: 7, session: 6, stopped: true}); got != want {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}
