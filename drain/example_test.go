package drain_test

import (
	"context"
	"fmt"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
)

// A stop refuses new work, waits for the rest, and only then runs the hooks below.
func Example() {
	var requests drain.Ledger
	life := drain.New(drain.Config{Timeout: 20 * time.Second},
		drain.Hook{Name: "app", Layer: drain.App, Suspend: func(context.Context, *drain.Step) error {
			fmt.Println("stopping the app; requests under way:", requests.Len())
			return nil
		}},
		requests.Hook("requests", drain.Entrance),
	)
	requests.Record()
	request := requests.Admit(drain.Work{Kind: "request", ID: "GET /"})
	go func() {
		life.Stop(nil)
		request.Finish()
	}()
	report := life.Run()
	fmt.Println("finished:", report.Finished, "clean:", report.Clean())
	// Output:
	// stopping the app; requests under way: 0
	// finished: 1 clean: true
}
