package directory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fwdsupervisor/fwdsupervisor/directory"
)

// A server's own setting comes before the default one.
func ExampleDirectory_Setting() {
	ctx := context.Background()
	d, err := directory.Open(ctx, directory.Config{File: "testdata/example.xml"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = d.Close(ctx) }()
	fmt.Println(d.Setting("blue", "port"))
	fmt.Println(d.Setting("green", "port"))
	// Output:
	// 8081 /server/blue/port true
	// 8080 /server/default/port true
}
