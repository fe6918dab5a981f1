// Package headroom keeps a process with much plain data from doubling its memory.
// By default Go lets the heap grow by all that is live before it collects again.
// But a collection costs only what it must scan, and the values of maps need no
// scanning, so they can do with less room at almost no cost.
package headroom

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// least is the room below which there is nothing worth saving.
const least = 64 << 20

// Limit adjusts the collector after each collection, unless the user has set GOGC.
func Limit() {
	if os.Getenv("GOGC") == "" {
		afterCollection(100)
	}
}

func afterCollection(current int) {
	runtime.AddCleanup(new(*byte), func(current int) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(samples)
		wanted := percent(samples[0].Value.Uint64(), samples[1].Value.Uint64())
		if wanted != current {
			debug.SetGCPercent(wanted)
		}
		afterCollection(wanted)
	}, current)
}

func percent(live, scanned uint64) int {
	return int(min(100, max(25, 100*max(least, scanned)/max(live, 1))))
}
