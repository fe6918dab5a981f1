package jvm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/drain"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/polls"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const (
	// connectTime is how long a JVM may be without a connection before we give up on seeing its work.
	connectTime = 10 * time.Second
)

// Work is under way in a JVM.
type Work struct {
	drain.Work
	Age wire.Duration `json:"age"`
	// The agent's number, and the pid of its JVM.
	Number, PID uint64 `json:"-"`
	Cancelled   bool   `json:"-"`
	stack       string
}

// A Doubt is a transaction that a JVM has prepared and not completed.
type Doubt struct {
	ID, Owner string
	Age       wire.Duration
	heuristic bool
}

// A reading is what all JVMs have said.
type reading struct {
	work, cancelled []Work
	// awaited are the JVMs whose work may yet become known, and unseen those whose work will not.
	awaited, unseen []string
	// unsure are those that cannot say all that is in doubt.
	unsure []string
}

// read takes a JVM's answer for true only if it is to the order id or a later one.
func (s *Set) read(id uint64, processes []supervise.Process) (r reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	alive, unlinked := map[int]bool{}, map[int]time.Time{}
	for _, p := range processes {
		j := s.jvms[p.PID]
		if alive[p.PID] = true; j == nil && p.Name != "java" || j != nil && (j.linked || j.last.final) {
			continue
		}
		unlinked[p.PID] = cmp.Or(s.unlinked[p.PID], time.Now())
		if j != nil || time.Since(unlinked[p.PID]) < connectTime {
			r.awaited = append(r.awaited, nameJVM(p.PID)+" to connect")
		} else {
			r.unseen = append(r.unseen, nameJVM(p.PID)+" has no agent: it is older than Java 17, has a security manager, or its JAVA_TOOL_OPTIONS were replaced")
		}
	}
	s.unlinked = unlinked
	for _, pid := range slices.Sorted(maps.Keys(s.jvms)) {
		j := s.jvms[pid]
		switch {
		case !j.linked && !alive[pid]:
			s.bury(j)
			continue
		case j.last.final:
			continue
		case j.linked && j.last.id < id:
			r.awaited = append(r.awaited, nameJVM(pid)+" to answer")
		case j.last.unlisted != "":
			r.unsure = append(r.unsure, nameJVM(pid)+", which "+j.last.unlisted)
		case j.last.recovery == "scanning":
			r.unsure = append(r.unsure, "transaction recovery in "+nameJVM(pid))
		}
		r.cancelled = append(r.cancelled, j.last.cancelled...)
		if r.work = append(r.work, j.last.work...); j.last.fault != "" {
			r.unseen = append(r.unseen, "the agent in "+nameJVM(pid)+" has failed: "+j.last.fault)
		}
	}
	return r
}

// bury keeps what matters of a JVM that has ended.
func (s *Set) bury(j *jvm) {
	delete(s.jvms, j.pid)
	if len(j.last.doubts) > 0 {
		s.doubts = j.last.doubts
	}
	switch {
	case j.last.mode != Running:
		s.lost = append(s.lost, plain(j.last.work)...)
	case j.last.final:
		s.lastWords = plain(j.last.work)
	}
}

func plain(work []Work) (names []drain.Work) {
	for _, w := range work {
		names = append(names, w.Work)
	}
	return names
}

// Status is the JVMs' part in a server's.
type Status struct {
	Work []Work `json:"work"`
	// Unknown says why there may be more.
	Unknown string `json:"unknown,omitempty"`
}

// Status asks the JVMs, and does not wait long for them.
func (s *Set) Status() *Status {
	if s == nil {
		return nil
	}
	r := s.ask(context.Background(), answerTime)
	return &Status{Work: append([]Work{}, r.work...), Unknown: r.whyUnknown()}
}

func (r reading) whyUnknown() string {
	var why []string
	for _, what := range r.awaited {
		why = append(why, "waiting for "+what)
	}
	return strings.Join(append(why, r.unseen...), "; ")
}

// Count is how much work there is of one kind. s may be nil.
func (s *Status) Count(kind string) (count int) {
	for _, w := range cmp.Or(s, &Status{}).Work {
		if w.Kind == kind {
			count += max(w.Count, 1)
		}
	}
	return count
}

// Doubts are as the JVMs last told them. Outside a drain, commits in progress are left out.
func (s *Set) Doubts() (inDoubt, heuristic []Doubt) {
	if s == nil {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.doubts)
	for _, pid := range slices.Sorted(maps.Keys(s.jvms)) {
		all = append(all, s.jvms[pid].last.doubts...)
	}
	for _, d := range all {
		if d.heuristic {
			heuristic = append(heuristic, d)
		} else if s.order.mode != Running || time.Duration(d.Age) >= polls.CommitTime {
			inDoubt = append(inDoubt, d)
		}
	}
	return inDoubt, heuristic
}

func (s *Set) noteUnmatched(methods []string) {
	if s.unmatched == nil {
		s.unmatched = map[string]bool{}
		for _, method := range methods {
			s.unmatched[method] = true
		}
	}
	maps.DeleteFunc(s.unmatched, func(method string, _ bool) bool { return !slices.Contains(methods, method) })
}

// Notes are for the report of a stop.
func (s *Set) Notes() (notes []string) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unmatched == nil {
		notes = append(notes, "no JVM has loaded the Java agent, so it saw no work")
	}
	for _, method := range slices.Sorted(maps.Keys(s.unmatched)) {
		notes = append(notes, fmt.Sprintf("--java-work %s saw nothing: no class that was loaded declares that method", method))
	}
	if len(s.refused) > 0 {
		notes = append(notes, "these threads were about to begin work, and got an exception: "+strings.Join(s.refused, ", "))
	}
	return notes
}
