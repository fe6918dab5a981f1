package peer

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/roster"
	"github.com/fwdsupervisor/fwdsupervisor/internal/base/sockdiag"
)

const warnInterval = time.Minute

// ErrAccount says that one of two members does not trust the account of the other.
var ErrAccount = errors.New("give all members a --secret-file, or name the account in --peer-user")

// accounts says who may be a peer where there is no secret.
type accounts struct {
	mu       sync.Mutex
	trusted  []uint32
	log      *slog.Logger
	warnedAt time.Time
	// tolerated are the connections of other accounts, which a cluster that still
	// has members of the first release may depend on.
	tolerated map[net.Conn]struct{}
	enforced  bool
}

// Trust admits these accounts beside our own and root, and says where refusals
// are logged.
func (n *Net) Trust(uids []uint32, log *slog.Logger) {
	n.accounts.mu.Lock()
	defer n.accounts.mu.Unlock()
	n.accounts.trusted, n.accounts.log = uids, log
}

// checkAccount needs the other end to have accepted raw.
func (n *Net) checkAccount(raw net.Conn) error {
	if n.secret.Load() != nil {
		return nil
	}
	socket, err := sockdiag.Find(raw.RemoteAddr().(*net.TCPAddr).AddrPort(), raw.LocalAddr().(*net.TCPAddr).AddrPort())
	uid := socket.UID
	a := &n.accounts
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case errors.Is(err, sockdiag.ErrHungUp):
		return err
	case err != nil:
		err = fmt.Errorf("cannot tell the account of a peer (%w): %w", err, ErrAccount)
	case uid == 0 || int(uid) == os.Geteuid() || slices.Contains(a.trusted, uid):
		return nil
	default:
		err = fmt.Errorf("the member of uid %d does not admit uid %d: %w", os.Geteuid(), uid, ErrAccount)
	}
	if a.enforced {
		a.warn("refused a peer", err)
		return err
	}
	a.warn("a peer will be refused once every member is upgraded", err)
	a.tolerated[raw] = struct{}{}
	return nil
}

func (a *accounts) warn(message string, err error) {
	if time.Since(a.warnedAt) >= warnInterval {
		a.warnedAt = time.Now()
		a.log.Warn(message, "error", err)
	}
}

func (a *accounts) forget(raw net.Conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.tolerated, raw)
}

// follow ends the tolerance once the cluster has left its first version.
func (a *accounts) follow(version int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if version > roster.FirstVersion {
		for raw := range a.tolerated {
			_ = raw.Close()
		}
		a.enforced, a.tolerated, a.warnedAt = true, nil, time.Time{}
	}
}
