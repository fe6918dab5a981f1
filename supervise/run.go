package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxStdout = 1 << 20
	maxStderr = 1 << 10
)

// Run runs a hook or probe to its end, in its own process group and with no
// input, and returns the first MiB of its stdout. A non-zero exit is an error
// that gives the status and the end of stderr. When ctx ends, the whole group is
// killed and Run returns context.Cause(ctx), with ErrSurvived if that did not
// work. The group is also killed if the supervisor dies meanwhile. Run neither
// waits for nor kills what a finished command has left in the background.
func (r *Reaper) Run(ctx context.Context, c Command) (stdout []byte, err error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	p, err := c.resolveWithin(ctx)
	if err == nil {
		err = r.checkEarlierRun(p)
	}
	if err != nil {
		return nil, err
	}
	var out head
	var complaint tail
	status, err := r.run(ctx, p, &out, &complaint)
	if err != nil || exitCode(status) == 0 {
		return out, err
	}
	message := c.Args[0] + " " + describeStatus(status)
	if text := strings.TrimSpace(strings.ToValidUTF8(string(complaint), "")); text != "" {
		message += ": " + text
	}
	return out, errors.New(message)
}

func (r *Reaper) run(ctx context.Context, p program, stdout, stderr io.Writer) (syscall.WaitStatus, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, fmt.Errorf("cannot run %q: %w", p.Path, err)
	}
	defer func() { _ = null.Close() }()
	files := []uintptr{null.Fd()}
	for _, dst := range []io.Writer{stdout, stderr} {
		pipe, finish, err := capture(dst)
		if err != nil {
			return 0, p.explain(err)
		}
		defer finish()
		files = append(files, pipe.Fd())
	}

	shareStreams(p.Credential, files[1:]...)
	wire, err := newDeathPipe()
	if err != nil {
		return 0, p.explain(err)
	}
	defer wire.close()

	// Pdeathsig fires when the forking thread ends, so keep it until the hook has.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	sys := &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, Credential: p.Credential, AmbientCaps: p.Capabilities}
	var hook *child
	err = p.try(func(path string) (err error) {
		hook, err = r.spawn(path, p.Args, &syscall.ProcAttr{Dir: p.Dir, Env: p.Env, Files: files, Sys: sys})
		return err
	})
	if err != nil {
		return 0, p.explain(err)
	}
	wire.arm(hook.pid)
	return r.await(ctx, p, hook)
}

// resolveWithin does not wait out a search of a dead mount.
func (c Command) resolveWithin(ctx context.Context) (program, error) {
	var p program
	resolved := make(chan error, 1)
	go func() {
		var err error
		p, err = c.resolve()
		resolved <- err
	}()
	select {
	case err := <-resolved:
		return p, err
	case <-ctx.Done():
		return program{}, context.Cause(ctx)
	}
}

func (r *Reaper) await(ctx context.Context, p program, hook *child) (syscall.WaitStatus, error) {
	var cause error
	select {
	case <-hook.done:
		return hook.status, nil
	case <-ctx.Done():
		cause = context.Cause(ctx)
	case <-r.closed:
		cause = errClosed
	}
	if survivor, found := r.killHook(hook); found {
		r.survivors.Store(p.key(), survivor)
		return 0, fmt.Errorf("%w, and %w", cause, survivor.survived())
	}
	return 0, cause
}

// capture returns a pipe that is copied to dst. finish takes what has been
// written so far and closes it, without waiting for other writers to let go.
func capture(dst io.Writer) (pipe *os.File, finish func(), err error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(dst, r)
	}()
	return w, func() {
		_ = r.SetReadDeadline(time.Now())
		<-copied
		_ = r.SetReadDeadline(time.Time{})
		if unread, err := unix.IoctlGetUint32(int(descriptor(r)), unix.TIOCINQ); err == nil {
			_, _ = io.CopyN(dst, r, int64(unread))
		}
		_, _ = r.Close(), w.Close()
	}, nil
}

// head keeps the first maxStdout bytes written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxStdout-len(*h))]...)
	return len(p), nil
}

// tail keeps the last maxStderr bytes written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-maxStderr):]
	return len(p), nil
}
