package machine

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestHoldSetAgreesWithAMapAsItGrowsAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	set, model := newHoldSet(), map[string]*hold{}
	for _, percentAdded := range []int{90, 50, 0, 30, 0} {
		for range 40_000 {
			key, adding := strconv.Itoa(random.IntN(2000)), random.IntN(100) < percentAdded
			if set.get(key) != model[key] {
				t.Fatalf("%q is %v, want %v", key, set.get(key), model[key])
			}
			if adding && model[key] == nil {
				model[key] = &hold{key: key}
				set.add(model[key])
			} else if !adding && model[key] != nil {
				delete(model, key)
				set.remove(key)
			}
		}
		if n := len(slices.DeleteFunc(slices.Clone(set.slots), func(h *hold) bool { return h == nil })); n != len(model) || n != set.len {
			t.Fatalf("%d holds, counted as %d, want %d", n, set.len, len(model))
		}
	}
	if len(set.slots) != minSlots {
		t.Fatalf("an emptied set keeps %d slots", len(set.slots))
	}
}
