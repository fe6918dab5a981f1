package probe

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

func TestAWaitTakesNoBadAnswerForZero(t *testing.T) {
	const silence = 0
	answers := []struct {
		code int
		body string
	}{{200, `{"jobs": 5}`}, {silence, ""}, {500, `{"jobs": 0}`}, {200, "garbage"}, {200, `{"jobs": null}`}, {200, `{"jobs": 5}`}, {200, `{"jobs": 0}`}}
	var polls atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		answer := answers[min(int(polls.Add(1)), len(answers))-1]
		if answer.code == silence {
			<-r.Context().Done()
			return
		}
		w.WriteHeader(answer.code)
		_, _ = io.WriteString(w, answer.body)
	})
	count, err := HTTP(Request{URL: server.URL}, "/jobs", "")
	if err != nil {
		t.Fatal(err)
	}
	err = drain.Poll{Count: count, Interval: time.Millisecond, Timeout: 500 * time.Millisecond}.Wait(t.Context(), new(drain.Step))
	if got := int(polls.Load()); err != nil || got < len(answers) {
		t.Errorf("the wait ended with %v after %d polls, and the first 0 is answer %d", err, got, len(answers))
	}
}
