package lockrun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/internal/server/control"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

// cancelGrace is the time from a cancelled command's SIGTERM to its SIGKILL.
const cancelGrace = 3 * time.Second

// A job is the command as work that a drain waits for.
type job struct {
	supervisor *control.Client // nil if the command is not such work
	request    control.Job
	daemon     bool
	cancelled  atomic.Bool
}

func newJob(config Config, session string) (j *job, err error) {
	j = &job{daemon: config.Daemon, request: control.Job{
		Session: session,
		Name:    fmt.Sprintf("%.100s under lock %.100q (pid %d)", programName(config.Command), config.Key, os.Getpid()),
	}}
	switch parent := control.ParentAt(config.Socket); {
	case config.Daemon, parent == control.HookParent, parent == control.JobParent:
		return j, nil
	case parent == control.AppParent:
		j.request.AppPID = os.Getpid()
	}
	j.supervisor, err = control.NewClient(config.Socket)
	return j, err
}

func programName(command []string) string {
	return strings.ToValidUTF8(filepath.Base(command[0]), "?")
}

// begin gives ErrNotObtained during a drain.
func (j *job) begin(ctx context.Context, dryRun bool) error {
	if j.supervisor == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var reply control.JobReply
	j.request.DryRun = dryRun
	err := j.supervisor.Call(ctx, "job/begin", j.request, &reply)
	refusal, refused := errors.AsType[*wire.Error](err)
	switch {
	case refused && refusal.Code == wire.Suspended:
		return fmt.Errorf("%w: %w", ErrNotObtained, err)
	// A supervisor may be older than the binary on disk, and know of no jobs.
	case reply.IsApp, refused && refusal.Code == wire.NotFound:
		j.supervisor, j.daemon = nil, reply.IsApp
		return nil
	}
	return err
}

func (j *job) command(args []string) supervise.Command {
	env := os.Environ()
	switch {
	case j.supervisor != nil:
		env = append(env, control.JobParent.Env(j.supervisor.Socket))
	// An app that runs under two locks is still the app.
	case j.daemon && len(args) > 1 && args[1] == "lock" && programName(args) == programName(os.Args):
		args = slices.Insert(slices.Clone(args), 2, "--daemon")
	}
	return supervise.Command{Args: args, Env: env}
}

// watch ends the command if an administrator cancels the job.
func (j *job) watch(ctx context.Context, tree *supervise.Tree) {
	var reply struct{ Cancelled bool }
	if j.supervisor == nil || j.supervisor.Call(ctx, "job/watch", map[string]string{"session": j.request.Session}, &reply) != nil || !reply.Cancelled {
		return
	}
	j.cancelled.Store(true)
	if tree.StopAll(); wait.Sleep(ctx, cancelGrace) {
		tree.Kill()
	}
}

// finish says that the command ran to its end. Without it the job counts as lost.
func (j *job) finish(ctx context.Context) {
	if j.supervisor != nil {
		_ = j.supervisor.Call(ctx, "job/end", map[string]string{"session": j.request.Session}, new(struct{}))
	}
}
