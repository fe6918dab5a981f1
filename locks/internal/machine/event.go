package machine

// Result is the answer to a command.
type Result struct {
	Ignored bool  // a duplicate, a gap, or from a run that has ended: nothing happened
	Err     error // a *wire.Error
	Waiting bool  // an acquire is queued; a WaitEnded event brings its answer
	Token   uint64
	Granted bool    // Token is new, and OpTakeBack can undo the grant
	Priors  []Prior // what OpTakeBack needs for that
	Value   string
	Version uint64
}

// Outcome says how a transaction or a session stopped being active.
type Outcome int

// The outcomes.
const (
	Finished Outcome = iota // ended by its owner, with nothing cut short
	Lost                    // cut short
	Parked                  // in-doubt, heuristic or expired
)

// EventKind names what happened.
type EventKind uint8

// The events, each with the fields of Event that it fills.
const (
	WaitEnded      EventKind = iota + 1 // Ref: the number of the OpAcquire; Result
	LockLost                            // Session, Keys, Token, Reason
	PoolLocked                          // Session, Keys (one), Token, Name: the pool; its time starts now
	SessionEnded                        // Session, Outcome
	TxLeft                              // Name: the transaction, which is no longer active; Outcome
	TxUnsettled                         // for all: Tx is now in-doubt, heuristic or expired; Reason
	TxSettled                           // for all: Name, the transaction, no longer is
	Invalidated                         // for all: Name: the cache; Keys; Member: the origin
	MembersChanged                      // for all: Name, a member that joined, left, failed or changed its status
	SessionAdopted                      // Session, Name, Ref: its ttl in nanoseconds
	MemberOutdated                      // for all: Name, a member that was refused as too old
	ExpiryChanged                       // for all: Name: the map; Keys (one); Expiry: from now on, or nil
	Restored                            // for all: the maps are now a backup's
)

// Event is a consequence of a command. Every replica computes it, and the one
// that it is for acts on it.
type Event struct {
	Kind EventKind
	Run  RunID // whom it is for; zero means everyone

	Session, Name, Member, Reason string
	Keys                          []string
	Ref, Token                    uint64
	Outcome                       Outcome
	Result                        Result
	Tx                            *TxInfo
	Expiry                        *Expiry
}

func (m *Machine) tell(r *run, e Event) {
	if r.id == 0 {
		return // a keeper is nobody
	}
	e.Run = r.id
	r.told++
	m.events = append(m.events, e)
}

func (m *Machine) tellAll(e Event) { m.events = append(m.events, e) }
