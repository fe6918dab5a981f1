// Package lockrun runs a command for as long as a lock is held, and no longer.
package lockrun

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
	"github.com/fwdsupervisor/fwdsupervisor/supervise"
)

const (
	tokenEnv = "FWDSUPERVISOR_LOCK_TOKEN"
	// answerTimeout bounds each call but the acquire.
	answerTimeout = 10 * time.Second
)

// killedCodes are the exit codes of a command that was stopped, and did not end by itself.
var killedCodes = []int{128 + int(syscall.SIGHUP), 128 + int(syscall.SIGINT), 128 + int(syscall.SIGQUIT), 128 + int(syscall.SIGKILL), 128 + int(syscall.SIGTERM)}

// The ways in which Run can fail for want of the lock.
var (
	ErrNotObtained = errors.New("the command was not run")
	ErrSkipped     = errors.New("the command was skipped")
	ErrLost        = errors.New("the command ran, but not to its end under the lock")
)

// Config says what to run under which lock.
type Config struct {
	Socket  string
	Key     string
	Options client.LockOptions
	Command []string
	// Daemon says that the command is no job: a drain neither waits for it nor refuses it.
	Daemon bool
	// OncePer, unless it is zero, is the period in which the cluster runs the command once.
	OncePer time.Duration
}

// Run returns the command's exit code once its whole tree has gone. It takes
// over this process's signals and children.
func Run(ctx context.Context, config Config) (exitCode int, err error) {
	// Nobody should wait for a lock to learn of a misspelt command.
	if _, err := supervise.LookPath(config.Command[0]); err != nil {
		return 0, err
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: config.Socket})
	if err != nil {
		return 0, fmt.Errorf("no answer from a supervisor at %s: %w", config.Socket, err)
	}
	defer conn.Close()
	supervisor, session, err := open(ctx, conn, programName(config.Command))
	if err != nil {
		return 0, fmt.Errorf("cannot open a session at %s: %w", config.Socket, err)
	}
	defer supervisor.Close()
	job, err := newJob(config, session.ID())
	if err != nil {
		return 0, err
	}
	// A waiter is not work yet, but should not queue for a job that would be refused.
	if err := job.begin(ctx, true); err != nil {
		return 0, err
	}
	giveBack, err := claimPeriod(ctx, config)
	if err != nil {
		return 0, err
	}
	defer func() {
		if err != nil && !errors.Is(err, ErrLost) { // the command has not run
			giveBack()
		}
	}()
	lock, err := acquire(ctx, session, config)
	if err != nil {
		return 0, err
	}
	if err := job.begin(ctx, false); err != nil {
		return 0, err
	}
	unshare, err := shareWithChildren(conn)
	if err != nil {
		return 0, fmt.Errorf("cannot pass the connection on to the command: %w", err)
	}
	defer unshare()
	if exitCode, err = runHolding(ctx, supervisor, lock, job, job.command(config.Command)); err != nil {
		return 0, err
	}
	// Only the release proves that the lock was held to the end.
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if err := lock.Release(ctx); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrLost, err)
	}
	if !slices.Contains(killedCodes, exitCode) {
		job.finish(ctx)
	}
	return exitCode, nil
}

func open(ctx context.Context, conn *net.UnixConn, program string) (*client.Client, *client.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	supervisor, err := client.New(ctx, conn)
	if err != nil {
		return nil, nil, err
	}
	name := fmt.Sprintf("lock[%d] %s", os.Getpid(), program)
	session, err := supervisor.OpenSession(ctx, client.SessionOptions{Name: name})
	return supervisor, session, err
}

func acquire(ctx context.Context, session *client.Session, config Config) (*client.Lock, error) {
	// The supervisor times the wait, but may be frozen.
	if o := config.Options; o.NoWait || o.Wait > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, time.Now().Add(o.Wait).Add(answerTimeout))
		defer cancel()
	}
	lock, err := session.Acquire(ctx, config.Key, config.Options)
	if errors.Is(err, client.Locked) || errors.Is(err, client.Timeout) || errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w: %w", ErrNotObtained, err)
	}
	return lock, err
}

func runHolding(ctx context.Context, supervisor *client.Client, lock *client.Lock, job *job, command supervise.Command) (exitCode int, err error) {
	leaseEnd, err := askLease(ctx, supervisor)
	if err != nil {
		return 0, fmt.Errorf("cannot learn how long the lock is safe: %w", err)
	}
	if err := lock.Err(); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrNotObtained, err)
	}
	reaper, err := supervise.NewReaper()
	if err != nil {
		return 0, err
	}
	defer reaper.Close()
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, append(supervise.ForwardedSignals(), syscall.SIGTERM, syscall.SIGINT)...)
	command.Env = append(command.Env, tokenEnv+"="+strconv.FormatUint(lock.Token(), 10))
	tree, err := reaper.Start(command, supervise.Options{Foreground: true, KillAt: leaseEnd})
	if err != nil {
		return 0, err
	}
	if !leaseEnd.IsZero() {
		defer followLease(ctx, supervisor, tree, leaseEnd)()
	}
	defer wait.Go(ctx, func(ctx context.Context) { job.watch(ctx, tree) })()
	watch(tree, lock, signals)
	switch {
	case job.cancelled.Load():
		return 0, fmt.Errorf("%w: an administrator cancelled it", ErrLost)
	case lock.Err() != nil:
		return 0, fmt.Errorf("%w: %w", ErrLost, lock.Err())
	case tree.Overdue():
		return 0, fmt.Errorf("%w: the supervisor's lease ran out", ErrLost)
	}
	return tree.ExitCode(), nil
}

// watch returns when the tree is empty, or has outlasted the kill that follows a loss.
func watch(tree *supervise.Tree, lock *client.Lock, signals <-chan os.Signal) {
	for lost := lock.Lost(); ; {
		select {
		case sig := <-signals:
			tree.Signal(sig.(syscall.Signal))
		case <-lost:
			tree.Kill()
			lost = nil
		case <-tree.Empty():
			return
		case <-tree.Stuck():
			return
		}
	}
}
