package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

type enderFunc func() error

func (f enderFunc) EndSessions(context.Context) error { return f() }

func TestAnOldAppsSessionsEndOnlyOnceItsTreeIsEmptyAndAreTriedUntilTheyDo(t *testing.T) {
	for failures, wantErr := range map[int]bool{0: false, 3: false, 1000: true} {
		synctest.Test(t, func(t *testing.T) {
			empty, tries := make(chan struct{}), 0
			time.AfterFunc(time.Minute, func() { close(empty) })
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			err := releaseWhen(ctx, empty, enderFunc(func() error {
				if !wait.Closed(empty) {
					t.Error("sessions were ended while the app lived")
				}
				if tries++; tries <= failures {
					return errors.New("no quorum")
				}
				return nil
			}), slog.New(slog.DiscardHandler))
			if (err != nil) != wantErr || (ctx.Err() != nil) != wantErr {
				t.Errorf("with %d failures, got %v while the time was %v", failures, err, ctx.Err())
			}
		})
	}
}

type profile roster.Profile

func (p profile) IsSelf(m roster.Member) bool      { return m.Name == p.Name }
func (p profile) SameService(m roster.Member) bool { return m.SameService(roster.Profile(p)) }

func TestARoundTakesTheServersOfTheServiceWithItsOwnLastAndNamesTheMissing(t *testing.T) {
	alive := func(p roster.Profile, status roster.Status) roster.Member {
		return roster.Member{Profile: p, State: roster.Alive, Status: status}
	}
	var names []string
	servers, missing := roundOrder([]roster.Member{
		alive(roster.Profile{Name: "self", Service: "shop"}, roster.Ready),
		alive(roster.Profile{Name: "drained"}, roster.Unready),
		alive(roster.Profile{Name: "backup"}, roster.Standby),
		alive(roster.Profile{Name: "stopping"}, roster.Stopping),
		alive(roster.Profile{Name: "locator", Locator: true}, roster.Ready),
		alive(roster.Profile{Name: "billing", Service: "billing"}, roster.Ready),
		alive(roster.Profile{Name: "ready", Service: "shop"}, roster.Ready),
		{Profile: roster.Profile{Name: "failed"}, State: roster.Failed},
	}, profile{Name: "self", Service: "shop"})
	for _, m := range servers {
		names = append(names, m.Name)
	}
	if got := strings.Join(names, " "); got != "drained backup ready self" || fmt.Sprint(missing) != "[{stopping stopping} {failed failed}]" {
		t.Errorf("order = %s, missing = %v", got, missing)
	}
}

func TestARequestKeepsItsFieldsBetweenMembers(t *testing.T) {
	const sent = `{"timeout":"1m0s","min_ready":2}`
	var request Request
	if err := json.Unmarshal([]byte(sent), &request); err != nil || request.Or(0) != time.Minute || (Timeout{}).Or(5) != 5 {
		t.Fatalf("request = %+v, error = %v", request, err)
	}
	var fields map[string]any
	if encoded, err := json.Marshal(request); err != nil || json.Unmarshal(encoded, &fields) != nil || fields["timeout"] == nil || fields["min_ready"] != 2.0 {
		t.Errorf("encoded as %s, error = %v", encoded, err)
	}
}
