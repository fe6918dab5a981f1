package progress

import (
	"log/slog"
	"slices"
	"testing"
)

func TestTheNewestWaitIsShownAndEachChangeIsToldOnce(t *testing.T) {
	var told []string
	b := New(slog.New(slog.DiscardHandler), func(text string) { told = append(told, text) })
	b.WaitFor(Turn, "its turn")
	b.WaitFor(Ready, "the app")
	b.WaitFor(Turn, "its turn")
	if w := b.Current(); w.Hook != Ready || !slices.Equal(told, []string{"waiting for its turn", "waiting for the app"}) {
		t.Errorf("current = %+v, told %q", w, told)
	}
	if b.Clear(Ready); b.Current().Hook != Turn {
		t.Errorf("current = %+v", b.Current())
	}
	if b.Clear(Turn); b.Current() != nil {
		t.Errorf("current = %+v", b.Current())
	}
}
