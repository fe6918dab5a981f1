package jvm

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"

	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// DumpThreads has each JVM among processes print its threads to its stdout, with or
// without the agent, and tells whether there was one.
func DumpThreads(processes []supervise.Process) (asked bool) {
	for _, p := range processes {
		if p.Name == "java" && catchesQuit(p.PID) && syscall.Kill(p.PID, syscall.SIGQUIT) == nil {
			asked = true
		}
	}
	return asked
}

// catchesQuit is false under -Xrs, where the signal would kill.
func catchesQuit(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := regexp.MustCompile(`SigCgt:\s*(\w+)`).FindSubmatch(status)
	if found == nil {
		return false
	}
	caught, _ := strconv.ParseUint(string(found[1]), 16, 64)
	return caught&(1<<(syscall.SIGQUIT-1)) != 0
}
