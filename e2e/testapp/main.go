// Testapp is the app, and the hooks, that the end-to-end tests supervise.
//
//	testapp serve [flags]   run until a stop signal
//	testapp spawn [flags]   serve, wholly as the owner of this set-uid file
//	testapp live [flags]    be an app of which only one may be active
//	testapp release [flags] be one version of an app that is deployed
//	testapp note TEXT       write TEXT to the journal
//	testapp hold NAME       write "NAME began", wait to be released, write "NAME ended"
//
// It meets its test in the folder $TESTAPP_STAGE. What happens is appended to
// the file "journal" there, and whatever is held as NAME goes on once the file
// "NAME.released" exists. So a test decides when each step ends, and needs no clock.
package main

import (
	"log"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

var stage = os.Getenv("TESTAPP_STAGE")

func main() {
	switch args := os.Args[1:]; {
	case len(args) > 0 && args[0] == "serve":
		os.Exit(serve(args[1:]))
	case len(args) > 0 && args[0] == "spawn":
		must(syscall.Setreuid(os.Geteuid(), os.Geteuid()))
		os.Exit(serve(args[1:]))
	case len(args) > 0 && args[0] == "live":
		live(args[1:])
	case len(args) > 0 && args[0] == "release":
		os.Exit(release(args[1:]))
	case len(args) == 2 && args[0] == "write":
		write(args[1])
	case len(args) == 2 && args[0] == "note":
		note(args[1])
	case len(args) == 2 && args[0] == "hold":
		hold(args[1])
	default:
		log.Fatal("usage: testapp serve [flags] | spawn [flags] | live [flags] | release [flags] | note TEXT | hold NAME")
	}
}

func note(text string) { appendLine("journal", text) }

func appendLine(file, text string) {
	journal, err := os.OpenFile(filepath.Join(stage, file), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
	must(err)
	_, err = journal.WriteString(text + "\n")
	must(err)
	must(journal.Close())
}

func hold(name string) {
	note(name + " began")
	awaitRelease(name)
	note(name + " ended")
}

// awaitRelease ends the process if the stage is gone, so that none outlives its test.
func awaitRelease(name string) {
	for {
		if _, err := os.Stat(filepath.Join(stage, name+".released")); err == nil {
			return
		}
		_, err := os.Stat(stage)
		must(err)
		time.Sleep(20 * time.Millisecond)
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
