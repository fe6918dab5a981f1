package control

import (
	"os"
	"strings"
)

// parentEnv tells a `lock` command what started it, and under which supervisor.
const parentEnv = "FWDSUPERVISOR_PARENT"

// A Parent is what a process descends from.
type Parent string

// The parents. A hook and a job are waited for along with all that they run.
const (
	Outside    Parent = ""
	AppParent  Parent = "app"
	HookParent Parent = "hook"
	JobParent  Parent = "job"
)

// Env returns the variable that marks p's children for the supervisor at socket.
func (p Parent) Env(socket string) string { return parentEnv + "=" + string(p) + ":" + socket }

// ParentAt returns what this process descends from, for the supervisor at socket.
func ParentAt(socket string) Parent {
	parent, marked, _ := strings.Cut(os.Getenv(parentEnv), ":")
	// SameFile is false for one that cannot be found.
	a, _ := os.Stat(socket)
	b, _ := os.Stat(marked)
	if !os.SameFile(a, b) {
		return Outside
	}
	return Parent(parent)
}

// Job is the request of job/begin.
type Job struct {
	Session string `json:"session"`
	Name    string `json:"name"`
	// AppPID is the caller's pid, if it is one of the app's processes.
	AppPID int `json:"app_pid,omitempty"`
	// DryRun only asks whether the job would be refused.
	DryRun bool `json:"dry_run,omitempty"`
}

// JobReply is the reply of job/begin.
type JobReply struct {
	// IsApp says that the caller is the app's own command, and so no job.
	IsApp bool `json:"is_app"`
}
