package jvm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// scriptTime is how long a start script may take between its JVMs, or run a short one.
const scriptTime = 3 * time.Second

// ErrDeployment is a failure that more time will not mend.
var ErrDeployment = errors.New("a deployment has failed")

// Started says why the app, whose first process is appPID, cannot take work yet. One
// with no JVM that the agent sees is taken to be ready after a while.
func (s *Set) Started(ctx context.Context, appPID int) error {
	started, more := false, len(s.ask(ctx, answerTime).awaited) > 0
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid, j := range s.jvms {
		switch more = more || j.linked; {
		case !j.linked:
		case j.last.startFailure != "":
			return fmt.Errorf("%w in %s: %s", ErrDeployment, nameJVM(pid), j.last.startFailure)
		case j.last.start == "starting":
			return fmt.Errorf("%s is starting its deployments", nameJVM(pid))
		case j.last.start == "started", j.last.start == "plain" && (pid == appPID || time.Since(j.since) >= scriptTime):
			started = true
		}
	}
	if started || !more && time.Since(s.quietSince) >= scriptTime {
		return nil
	}
	return errors.New("no JVM has started its program")
}

// Check names a JVM that does not answer before ctx ends.
func (s *Set) Check(ctx context.Context) error {
	if s == nil {
		return nil
	}
	id := s.awaitAnswers(ctx, math.MaxInt64)
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid, j := range s.jvms {
		if j.linked && j.last.id < id && !j.last.final {
			return fmt.Errorf("%s does not answer", nameJVM(pid))
		}
	}
	return nil
}
