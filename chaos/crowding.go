package main

import (
	"log"
	"os"
	"time"

	"github.com/prometheus/procfs"
)

const (
	crowdingPeriod = 250 * time.Millisecond
	// Less than this of the processors' time is the kernel's work for us, or rounding.
	leastCrowding = 0.15
)

// A usage is processor time in seconds.
type usage struct{ all, idle, ours float64 }

// takenSince is the share of a full machine that went to other programs, or to a hypervisor.
func (u usage) takenSince(before usage) float64 {
	all, idle, ours := u.all-before.all, u.idle-before.idle, u.ours-before.ours
	// Ours falls when a process is orphaned, and takes its time with it.
	if all <= 0 || ours < 0 || idle > all/10 {
		return 0
	}
	return (all - idle - ours) / all
}

// watchCrowding counts the time that others take as a stall. A thread that only
// naps is never kept waiting by them, but a member with work to do is.
func watchCrowding() {
	var before usage
	for from := time.Now(); ; time.Sleep(crowdingPeriod) {
		used, err := readUsage(os.Getppid())
		if err != nil {
			log.Fatal("stall watcher: ", err)
		}
		to := time.Now()
		if taken := used.takenSince(before); taken > leastCrowding {
			reportStall(span{to.Add(-time.Duration(taken * float64(to.Sub(from)))), to})
		}
		before, from = used, to
	}
}

// readUsage takes root and its descendants for ours.
func readUsage(root int) (usage, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return usage{}, err
	}
	machine, err := proc.Stat()
	if err != nil {
		return usage{}, err
	}
	processes, err := proc.AllProcs()
	children, seconds := map[int][]int{}, map[int]float64{}
	for _, p := range processes {
		if s, err := p.Stat(); err == nil { // else it has ended
			s.UTime += uint(s.CUTime + s.CSTime)
			children[s.PPID], seconds[s.PID] = append(children[s.PPID], s.PID), s.CPUTime()
		}
	}
	t := machine.CPUTotal
	u := usage{all: t.User + t.Nice + t.System + t.IRQ + t.SoftIRQ + t.Steal + t.Idle + t.Iowait, idle: t.Idle + t.Iowait}
	for left := []int{root}; len(left) > 0; left = left[1:] {
		u.ours, left = u.ours+seconds[left[0]], append(left, children[left[0]]...)
	}
	return u, err
}
