package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/fwdsupervisor/fwdsupervisor/client"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wait"
)

// An appMode says what an app does. Only the one that runs under
// --on-quorum-loss is ever other than busy.
type appMode string

const (
	busy appMode = ""
	idle appMode = "idle"
	// inDoubt is to have nothing but a transaction in doubt, which will hand a lock back.
	inDoubt appMode = "in doubt"
)

// That member's supervisors take these in turn. The release knows only the first.
const suspendFlag, serveFlag = "--on-quorum-loss=suspend", "--on-quorum-loss=serve"

func (c *cluster) suspendingMember() *member { return c.members[1] }

func (m *member) setAppMode(to appMode) error {
	return errors.Join(os.RemoveAll(filepath.Join(m.home, settledFile)), os.WriteFile(filepath.Join(m.home, appModeFile), []byte(to), 0o600))
}

// awaitAppMode returns the key that the app has locked, if any.
func (m *member) awaitAppMode(ctx context.Context, to appMode) (key string, err error) {
	if err := m.setAppMode(to); err != nil {
		return "", err
	}
	err = await(ctx, "the app of "+m.name+" to be "+string(to), func() (err error) {
		key, err = os.Readlink(filepath.Join(m.home, settledFile))
		return err
	})
	return key, err
}

func (a *app) appMode() appMode {
	text, _ := os.ReadFile(filepath.Join(a.home, appModeFile))
	return appMode(text)
}

// followAppModes carries a mode out once all jobs have ended their sessions.
func (a *app) followAppModes(stopping context.Context) {
	ctx := context.WithoutCancel(stopping)
	for ; stopping.Err() == nil; wait.Sleep(stopping, pollInterval) {
		wanted := a.appMode()
		// To wait for the lock would shut all jobs out for good, if one misses a short mode.
		if wanted == busy || !a.atWork.TryLock() {
			continue
		}
		if s, err := a.supervisor.OpenSession(ctx, client.SessionOptions{}); err == nil {
			if wanted == idle {
				a.stay(stopping, idle, "none")
			} else {
				_ = a.doubt(ctx, s) // after a failure it tries again
			}
			a.end(stopping, s)
		}
		a.atWork.Unlock()
	}
}

// stay says that the app is in that mode, and returns when that is over.
func (a *app) stay(ctx context.Context, in appMode, key string) {
	for ; ctx.Err() == nil && a.appMode() == in; wait.Sleep(ctx, pollInterval) {
		_ = os.Symlink(key, filepath.Join(a.home, settledFile)) // it appears whole, or is there already
	}
}

// doubt locks a key, and again in a transaction that it prepares. Whatever
// becomes of that, the key is still the app's.
func (a *app) doubt(ctx context.Context, s *client.Session) error {
	key := "kept-" + a.uniqueValue()
	return a.hold(ctx, s, []string{key}, lockWait, func(token uint64) error {
		defer a.keepUsing(key, token)()
		err := a.prepareWith(ctx, s, key)
		if err == nil {
			a.stay(ctx, inDoubt, key)
		}
		return err
	})
}
