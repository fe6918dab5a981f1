package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestRequestsByClassAndDuration(t *testing.T) {
	requests := NewRequests(":80")
	for _, status := range []int{101, 200, 299, 404, 499, 500, 0, 999} {
		requests.Count(status, 250*time.Millisecond)
	}
	gates := []Gate{{":80", 3, 1, requests}, {":81", 0, 0, NewRequests(":81")}, {":3333", 2, 0, nil}}
	scrape := httptest.NewRecorder()
	Handler(func() Sample { return Sample{Gates: gates} }).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, line := range []string{
		`requests_total{class="1xx",gate=":80"} 1`, `requests_total{class="2xx",gate=":80"} 2`, `requests_total{class="3xx",gate=":80"} 0`,
		`requests_total{class="4xx",gate=":80"} 2`, `requests_total{class="5xx",gate=":80"} 3`, `requests_total{class="5xx",gate=":81"} 0`,
		`request_duration_seconds_bucket{gate=":80",le="0.1"} 0`, `request_duration_seconds_bucket{gate=":80",le="0.25"} 8`,
		`request_duration_seconds_sum{gate=":80"} 2`, `connections{gate=":3333"} 2`, `holds_expired_total{gate=":80"} 1`,
	} {
		if !strings.Contains(scrape.Body.String(), "\n"+prefix+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
	if allocations := testing.AllocsPerRun(100, func() { requests.Count(200, time.Millisecond) }); allocations > 0 {
		t.Errorf("counting a request takes %v allocations", allocations)
	}
}

func BenchmarkCount(b *testing.B) {
	for requests := NewRequests(":80"); b.Loop(); {
		requests.Count(200, 3*time.Millisecond)
	}
}
