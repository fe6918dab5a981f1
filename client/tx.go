package client

import (
	"context"
	"errors"
	"time"
)

// TxOptions are all optional.
type TxOptions struct {
	// ID names the transaction, for instance by its XID.
	ID string
	// Timeout expires the transaction, and frees its locks, if it is still active.
	// The session's acquires then fail with LockLost until Commit or Rollback.
	Timeout time.Duration
}

// Tx tells the supervisor of a transaction that the app's database runs, so
// that a drain waits for it.
type Tx struct {
	client  *Client
	id      string
	session *Session // nil if it was looked up by id
	// The session's mu guards these.
	locks    []*Lock // acquired in it
	prefixes []*Lock // suspended until it has ended
}

// Begin starts a transaction, and fails with Suspended during a drain. If ctx
// ends first, none is left active.
func (s *Session) Begin(ctx context.Context, o TxOptions) (*Tx, error) {
	// An acquire must know whether it is inside the transaction.
	if err := s.takeTurn(ctx); err != nil {
		return nil, err
	}
	tx := &Tx{client: s.client, session: s}
	r := newRequest("tx/begin").text("session", s.id).text("id", o.ID).duration("timeout", o.Timeout).then(decoding(tx.begun))
	if err := s.callInTurn(ctx, r, ifTaken(tx.Rollback)); err != nil {
		return nil, err
	}
	return tx, nil
}

func (tx *Tx) begun(reply struct{ Tx string }) {
	tx.session.mu.Lock()
	defer tx.session.mu.Unlock()
	tx.id, tx.session.tx = reply.Tx, tx
}

// Tx refers to a transaction by its id, to settle one that is in doubt or
// heuristic. End an active one through the Tx that Begin returned.
func (c *Client) Tx(id string) *Tx { return &Tx{client: c, id: id} }

// ID is the transaction's id.
func (tx *Tx) ID() string { return tx.id }

// Prepare makes the transaction in doubt: it is stored, with its locks and
// claims, until Commit or Rollback. Its session is free for the next one.
func (tx *Tx) Prepare(ctx context.Context) error { return tx.move(ctx, newRequest("tx/prepare")) }

// Commit ends the transaction. It fails with LockLost if that lost a lock or expired.
func (tx *Tx) Commit(ctx context.Context) error { return tx.move(ctx, newRequest("tx/commit")) }

// Rollback ends the transaction, or fails with NotFound if it has ended. It is
// sent even if ctx has ended.
func (tx *Tx) Rollback(ctx context.Context) error { return tx.move(ctx, newCleanup("tx/rollback")) }

// Heuristic records that the outcome is mixed or unknown. The transaction keeps
// its locks until Forget, or until an administrator resolves it.
func (tx *Tx) Heuristic(ctx context.Context) error { return tx.move(ctx, newRequest("tx/heuristic")) }

// Forget drops a transaction that is no longer active.
func (tx *Tx) Forget(ctx context.Context) error { return tx.move(ctx, newRequest("tx/forget")) }

func (tx *Tx) move(ctx context.Context, r *request) error {
	committing, parking := r.op == "tx/commit", r.op == "tx/prepare" || r.op == "tx/heuristic"
	if s := tx.session; s != nil {
		s.mu.Lock()
		tx.suspendPrefixes()
		s.mu.Unlock()
	}
	err := tx.client.link.call(ctx, r.text("tx", tx.id).then(func([]byte) error {
		tx.leave(parking)
		return nil
	}))
	if errors.Is(err, NotFound) || committing && errors.Is(err, LockLost) {
		tx.leave(false)
	}
	return err
}

// leave notes that the transaction is no longer active, and its locks no longer the session's.
func (tx *Tx) leave(parked bool) {
	s := tx.session
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tx == tx {
		s.tx = nil
	}
	if !parked {
		tx.resumePrefixes()
	}
	for _, l := range tx.locks {
		if l.tx != tx || l.released {
			continue
		}
		if l.cover != nil {
			l.uncover()
			continue
		}
		if l.err != nil {
			// The supervisor remembers a loss until the lock is released.
			s.client.link.send(l.address(newCleanup("lock/release")))
		}
		l.released = true
		l.forget()
	}
	tx.locks = nil
}

// Claim reserves key of a unique index for record until the transaction ends,
// and frees the key that record had. Another transaction's key is a Duplicate.
func (tx *Tx) Claim(ctx context.Context, index, key, record string) error {
	return tx.index(ctx, "index/claim", index, key, record)
}

// Unclaim frees a claim early. One of key and record may be empty.
func (tx *Tx) Unclaim(ctx context.Context, index, key, record string) error {
	return tx.index(ctx, "index/release", index, key, record)
}

func (tx *Tx) index(ctx context.Context, op, index, key, record string) error {
	return tx.client.link.call(ctx, newRequest(op).text("tx", tx.id).text("index", index).text("key", key).text("record", record))
}
