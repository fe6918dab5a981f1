package probe_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/fwdsupervisor/fwdsupervisor/drain/probe"
)

func ExampleHTTP() {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"jobs": {"running": 3}}`)
	}))
	defer app.Close()

	count, err := probe.HTTP(probe.Request{URL: app.URL}, "/jobs/running", "")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(count(context.Background()))
	// Output: 3 <nil>
}
