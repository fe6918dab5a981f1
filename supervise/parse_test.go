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
