package supervise_test

import (
	"fmt"
	"log"

	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// An app is its whole tree, which is empty only once the orphan has gone too.
func ExampleReaper_Start() {
	reaper := supervise.ProcessReaper() // a program calls NewReaper, once
	tree, err := reaper.Start(supervise.Command{Args: []string{"sh", "-c", "sleep 600 & exit 3"}}, supervise.Options{})
	if err != nil {
		log.Fatal(err)
	}
	<-tree.Exited()
	tree.Kill()
	<-tree.Empty()
	fmt.Println("exit code", tree.ExitCode())
	// Output: exit code 3
}
