package store_test

import (
	"fmt"
	"testing"
)

func TestAPoolThatIsNotConfiguredWarnsOnce(t *testing.T) {
	m := alone(t)
	ann := m.Session("ann")
	lock := func(key, pool string) { ann.Lock(key, fmt.Sprintf(`,"pool":%q`, pool)).OK() }
	ann.Lock("plain").OK()
	lock("a", "endless")
	lock("b", "Endless")
	lock("c", "Endless")
	for i := range 100 {
		lock(fmt.Sprint("key", i), fmt.Sprint("order-", i))
	}
	m.Says("WARN", "no more are named")
	if lines := m.Said("WARN", "pool=Endless", "timeout=2m0s", "[endless quick]"); len(lines) != 1 {
		t.Errorf("the misspelt pool gave %q", lines)
	}
	if lines := m.Said("WARN", "pool="); len(lines) != 32 || len(m.Said("pool=endless")) > 0 {
		t.Errorf("got %d warnings: %q", len(lines), lines)
	}
}
