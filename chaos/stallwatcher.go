package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	stallWatcherCommand = "stall-watcher"
	stallWatcherNap     = 10 * time.Millisecond
	// shortestStall is more than a thread waits for its turn on a machine that is merely busy.
	shortestStall = 40 * time.Millisecond
)

// A stallWatcher notices when the machine does not run a thread that is due. It is
// a process of its own, so that our own work and garbage are not taken for that.
type stallWatcher struct {
	process *exec.Cmd
	inUse   io.Closer

	mu     sync.Mutex
	stalls []span
}

func startStallWatcher() (*stallWatcher, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &stallWatcher{process: exec.Command(self, stallWatcherCommand)}
	// A session of its own has the same share of the processors as a member's.
	s.process.Stderr, s.process.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	if s.inUse, err = s.process.StdinPipe(); err != nil {
		return nil, err
	}
	reports, err := s.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	go func() {
		for from, to := int64(0), int64(0); ; {
			if _, err := fmt.Fscanln(reports, &from, &to); err != nil {
				return
			}
			s.note(span{time.Unix(0, from), time.Unix(0, to)})
		}
	}()
	return s, s.process.Start()
}

func (s *stallWatcher) close() error { return errors.Join(s.inUse.Close(), s.process.Wait()) }

func (s *stallWatcher) note(stall span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalls = append(s.stalls, stall)
}

// stalled is for how much of the window any processor stalled.
func (s *stallWatcher) stalled(window span) (total time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortFunc(s.stalls, func(a, b span) int { return a.from.Compare(b.from) })
	for _, stall := range s.stalls {
		if overlap := stall.overlap(window); overlap > 0 {
			total, window.from = total+overlap, stall.to
		}
	}
	return total
}

// runStallWatcher watches each processor, since a hypervisor can hold up one alone.
func runStallWatcher() error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	for cpu, left := 0, allowed.Count(); left > 0; cpu++ {
		if allowed.IsSet(cpu) {
			left--
			go watchProcessor(cpu)
		}
	}
	go watchCrowding()
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func reportStall(s span) { fmt.Println(s.from.UnixNano(), s.to.UnixNano()) }

func watchProcessor(cpu int) {
	runtime.LockOSThread()
	var only unix.CPUSet
	only.Set(cpu)
	if err := unix.SchedSetaffinity(0, &only); err != nil {
		log.Fatal("stall watcher: ", err)
	}
	nap := unix.NsecToTimespec(int64(stallWatcherNap))
	for due := time.Now(); ; {
		woke := time.Now()
		if woke.Sub(due) >= shortestStall {
			reportStall(span{due, woke})
		}
		due = woke.Add(stallWatcherNap)
		_ = unix.Nanosleep(&nap, nil) // a signal only ends it early
	}
}
