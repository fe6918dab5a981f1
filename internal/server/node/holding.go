package node

import (
	"sync"
	"time"
)

// joinHold is how long a starting member's gates hold requests, in the hope of
// learning of a peer that can take them.
const joinHold = 2 * time.Second

// holding decides when the gates hold work that nobody can take.
type holding struct {
	gates []openGate

	mu          sync.Mutex
	timer       *time.Timer
	on, forJoin bool
	// asBackup holds whatever on says: the live member refuses requests before
	// the news of its stop arrives.
	asBackup bool
}

// begin holds for limit, or without one if that is negative.
func (h *holding) begin(limit time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.set(true)
	if limit < 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(limit, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.timer == timer {
			h.set(false)
		}
	})
	h.timer = timer
}

func (h *holding) end() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.set(false)
}

func (h *holding) beginJoin() {
	h.begin(joinHold)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forJoin = true
}

// endJoin leaves a restart's hold alone.
func (h *holding) endJoin() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.forJoin {
		h.set(false)
	}
}

func (h *holding) set(on bool) {
	if h.timer != nil {
		h.timer.Stop()
	}
	h.timer, h.on, h.forJoin = nil, on, false
	h.apply()
}

func (h *holding) setBackup(backup bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asBackup = backup
	h.apply()
}

func (h *holding) apply() {
	for _, g := range h.gates {
		g.SetHolding(h.on || h.asBackup && isHTTP(g.spec))
	}
}
