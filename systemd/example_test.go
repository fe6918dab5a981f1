package systemd_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/fwdsupervisor/fwdsupervisor/systemd"
)

func ExampleUnit_Text() {
	unit := systemd.Unit{Name: "shop", Dir: "/srv/shop", Command: []string{"/usr/bin/fwdsupervisor", "run", "--", "./shop", "--greeting", "100% tea"}}
	text, err := unit.Text()
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "ExecStart=") {
			fmt.Print(unit.FileName(), ": ", line)
		}
	}
	// Output: shop.service: ExecStart=/usr/bin/fwdsupervisor run -- ./shop --greeting "100%% tea"
}
