package locks_test

import (
	"fmt"
	"log"
	"os"

	"github.com/fwdsupervisor/fwdsupervisor/locks"
)

// A single server's store takes the operations of docs/locks.md.
func Example() {
	dataDir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dataDir) }()
	store, err := locks.Open(locks.Config{Member: "a", DataDir: dataDir})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	answered := make(chan struct{})
	store.Do(nil, "map/put", []byte(`{"map": "prices", "key": "tea", "value": 3}`), func(_ any, err error) { fmt.Println("put:", err) })
	store.Do(nil, "map/get", []byte(`{"map": "prices", "key": "coffee"}`), func(_ any, err error) {
		fmt.Println("found coffee:", err == nil)
		close(answered)
	})
	<-answered
	members, _ := store.Members()
	fmt.Println("members of a cluster:", len(members))
	// Output:
	// put: <nil>
	// found coffee: false
	// members of a cluster: 0
}
