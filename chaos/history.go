package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	never      = math.MaxInt64
	checkLimit = time.Minute
)

var errTwoHolders = errors.New("two holders")

// A register is the lock and the map entry of one name.
type register struct {
	token uint64 // the latest
	held  bool
	value string
}

var model = porcupine.Model{
	Init: func() any { return register{} },
	Step: func(state, input, _ any) (bool, any) { return state.(register).step(input.(event)) },
}

func (r register) step(e event) (legal bool, next register) {
	holds := r.held && r.token == e.Token
	switch e.Kind {
	case acquired:
		return !r.held && e.Token > r.token, register{e.Token, true, r.value}
	case released:
		return holds, register{r.token, false, r.value}
	case read:
		return e.Value == r.value, r
	}
	guardMet := holds
	if e.Kind == swapped {
		guardMet = e.Old == r.value
	}
	if e.Outcome == refused {
		return !guardMet, r
	}
	return guardMet, register{r.token, r.held, e.Value}
}

func (e event) isWrite() bool { return e.Kind == written || e.Kind == swapped }

// lastWords keeps only the later of each write's two lines.
func lastWords(events []event) (kept []event) {
	at := map[string]int{}
	for _, e := range events {
		if i, again := at[e.Value]; again && e.isWrite() {
			kept[i] = e
			continue
		} else if e.isWrite() {
			at[e.Value] = len(kept)
		}
		kept = append(kept, e)
	}
	return kept
}

// A hold is one grant. Its release comes after the last use and, if it was never
// acknowledged, at any time after that.
type hold struct{ acquire, release event }

// holdsOf sorts by token.
func holdsOf(events []event) []*hold {
	type grant struct {
		who   string
		token uint64
	}
	holds := map[grant]*hold{}
	for _, e := range events {
		switch g := (grant{e.Who, e.Token}); e.Kind {
		case acquired:
			holds[g] = &hold{e, event{Kind: released, Token: e.Token, Call: e.Return, Return: never}}
		case used:
			holds[g].release.Call = e.Return
		case released:
			holds[g].release.Return = e.Return
		}
	}
	return slices.SortedFunc(maps.Values(holds), func(a, b *hold) int { return cmp.Compare(a.acquire.Token, b.acquire.Token) })
}

// operations is the history of one name. A write of unknown outcome took effect,
// at any time after its call, if someone saw its value. If nobody did, nothing
// depends on it. Nor does anything on an acquire that was never answered.
func operations(events []event) (ops []porcupine.Operation) {
	add := func(e event) { ops = append(ops, porcupine.Operation{Input: e, Call: e.Call, Return: e.Return}) }
	for _, h := range holdsOf(events) {
		add(h.acquire)
		add(h.release)
	}
	seen := map[string]bool{}
	for _, e := range events {
		if seen[e.Old] = true; e.Kind == read {
			seen[e.Value] = true
		}
	}
	for _, e := range events {
		if e.Outcome == unknown {
			e.Return = never
		}
		if e.Kind == read || e.isWrite() && (e.Outcome != unknown || seen[e.Value]) {
			add(e)
		}
	}
	return ops
}

func checkHistories(events []event) (err error) {
	byKey := map[string][]event{}
	for _, e := range lastWords(events) {
		if e.Kind != claimed && e.Kind != prepared && e.Kind != transferred && e.Kind != timed && e.Kind != covered {
			byKey[e.Key] = append(byKey[e.Key], e)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		switch porcupine.CheckOperationsTimeout(model, operations(byKey[key]), checkLimit) {
		case porcupine.Illegal:
			err = errors.Join(err, fmt.Errorf("the history of %s is not linearizable: %w", key, explain(byKey[key])))
		case porcupine.Unknown:
			err = errors.Join(err, fmt.Errorf("the history of %s could not be checked within %s", key, checkLimit))
		}
	}
	return err
}

// explain says where a history that Porcupine has rejected goes wrong.
func explain(events []event) error {
	holds := holdsOf(events)
	for i := 1; i < len(holds); i++ {
		first, second := holds[i-1], holds[i].acquire
		if overlap := first.release.Call - second.Return; overlap > 0 {
			return fmt.Errorf("%w: %s used token %d for %s after %s was given %d",
				errTwoHolders, first.acquire.Who, first.acquire.Token, time.Duration(overlap), second.Who, second.Token)
		}
	}
	_, info := porcupine.CheckOperationsVerbose(model, operations(events), checkLimit)
	var longest []porcupine.Operation
	for _, order := range slices.Concat(info.PartialLinearizationsOperations()...) {
		if len(order) > len(longest) {
			longest = order
		}
	}
	if len(longest) == 0 {
		return errors.New("nothing can come first")
	}
	return fmt.Errorf("nothing can follow %+v", longest[len(longest)-1].Input)
}
