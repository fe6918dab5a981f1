package headroom

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestOnlyPlainDataGetsLessRoom(t *testing.T) {
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 100}, {10 << 20, 1 << 20, 100}, {128 << 20, 1 << 20, 50}, {1 << 30, 1 << 20, 25}, {1 << 30, 1 << 30, 100}} {
		if got := percent(c.live, c.scanned); got != c.want {
			t.Errorf("%+v gave %d", c, got)
		}
	}
}

func TestTheCollectorFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	await := func(want uint64) {
		t.Helper()
		setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(20 * time.Second); ; {
			runtime.GC()
			if metrics.Read(setting); setting[0].Value.Uint64() == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("GOGC is %d, not %d", setting[0].Value.Uint64(), want)
			}
		}
	}
	Limit()
	data := make([]byte, 300<<20)
	await(25)
	runtime.KeepAlive(data)
	await(100)
}
