package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwdsupervisor/fwdsupervisor/client"
)

// A stage is the folder that a cluster's apps share.
type stage string

const (
	quietFile = "quiet" // while it exists, the apps begin no work

	// These are in a member's home.
	socketFile  = "api.sock"
	pidFile     = "pid"
	workedFile  = "worked"
	appModeFile = "mode"
	settledFile = "settled" // a link that the app makes once it is in that mode
)

func (s stage) path(names ...string) string {
	return filepath.Join(string(s), filepath.Join(names...))
}

func (s stage) prepare(quiet bool) (err error) {
	for _, folder := range []string{"journals", "keys", "accounts", "intents"} {
		err = errors.Join(err, os.Mkdir(s.path(folder), 0o700))
	}
	if quiet {
		err = errors.Join(err, s.quieten())
	}
	return errors.Join(err, bank{s}.open())
}

func (s stage) quieten() error { return os.WriteFile(s.path(quietFile), nil, 0o600) }

type kind string

const (
	acquired    kind = "acquire"
	used        kind = "use" // the app still acts as the holder
	released    kind = "release"
	read        kind = "read"
	written     kind = "guarded write"
	swapped     kind = "versioned write"
	transferred kind = "transfer"
	claimed     kind = "unique key"
	prepared    kind = "prepare"
	covered     kind = "lock beneath a prefix"
	timed       kind = "expiring write" // Token is its version
)

type outcome string

const (
	succeeded outcome = ""
	refused   outcome = "refused"
	unknown   outcome = "unknown"
)

// outcomeOf knows one refusal. Any other error leaves the outcome open.
func outcomeOf(err error, refusal client.Code) outcome {
	switch {
	case err == nil:
		return succeeded
	case errors.Is(err, refusal):
		return refused
	}
	return unknown
}

// An event is a line of a journal. A write has two: one before it is sent, with
// an unknown outcome, and one after. No two writes have the same Value.
type event struct {
	Who          string
	Kind         kind
	Key          string        `json:",omitempty"`
	Token        uint64        `json:",omitempty"`
	Old          string        `json:",omitempty"`
	Value        string        `json:",omitempty"`
	Outcome      outcome       `json:",omitempty"`
	TTL          time.Duration `json:",omitempty"`
	Call, Return int64
}

// now is on a clock that all processes share, and that is never set.
func now() int64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t)
	return t.Nano()
}

// A journal is one process's. It has no buffer, so a kill loses nothing.
type journal struct {
	who  string
	file *os.File
}

func (s stage) newJournal(who string) (*journal, error) {
	file, err := os.CreateTemp(s.path("journals"), who+"-")
	return &journal{who, file}, err
}

// note records that e ends now.
func (j *journal) note(e event) {
	e.Who, e.Return = j.who, now()
	if err := json.NewEncoder(j.file).Encode(e); err != nil {
		log.Fatal(err)
	}
}

// events leaves out a last line that a kill has cut short.
func (s stage) events() ([]event, error) {
	files, err := os.ReadDir(s.path("journals"))
	if err != nil {
		return nil, err
	}
	var events []event
	for _, file := range files {
		text, err := os.ReadFile(s.path("journals", file.Name()))
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
			var e event
			if err := json.Unmarshal(line, &e); err != nil {
				return nil, fmt.Errorf("cannot read the journal %s: %w", file.Name(), err)
			}
			events = append(events, e)
		}
	}
	return events, nil
}
