package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A stage is the folder in which a test follows and steers ./testapp.
type stage struct {
	t   *testing.T
	dir string
}

func newStage(t *testing.T) stage {
	t.Helper()
	dir := tempDir(t)
	must(t, os.Chmod(dir, 0o777))
	must(t, os.Chmod(writeFile(t, dir, "journal", ""), 0o666))
	return stage{t, dir}
}

// env is the variable that leads an app to this stage.
func (s stage) env() string { return "TESTAPP_STAGE=" + s.dir }

// serve is the command line of the test app.
func serve(flags ...string) []string { return append([]string{testApp, "serve"}, flags...) }

// journal lists what has happened, in order.
func (s stage) journal() []string {
	s.t.Helper()
	text := readFile(s.t, filepath.Join(s.dir, "journal"))
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}

func (s stage) noted(entry string) bool { return slices.Contains(s.journal(), entry) }

func (s stage) timesNoted(entry string) int {
	return len(slices.DeleteFunc(s.journal(), func(e string) bool { return e != entry }))
}

func (s stage) waitNoted(entry string) {
	s.t.Helper()
	eventually(s.t, strconv.Quote(entry)+" in the journal", func() bool { return s.noted(entry) })
}

func (s stage) wantJournal(entries ...string) {
	s.t.Helper()
	equal(s.t, "journal", strings.Join(s.journal(), "; "), strings.Join(entries, "; "))
}

// release lets go of everything that is held as name, now or later.
func (s stage) release(name string) {
	s.t.Helper()
	writeFile(s.t, s.dir, name+".released", "")
}

// pidOf waits for the named process to start.
func (s stage) pidOf(name string) int {
	s.t.Helper()
	s.waitNoted(name + " started")
	pid, err := strconv.Atoi(readFile(s.t, filepath.Join(s.dir, name+".pid")))
	must(s.t, err)
	return pid
}
