package store

import "github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"

// Log puts the commands of all members into one order.
type Log interface {
	// Start gives the log the replica to feed. It is called once, before Append.
	Start(Replica) error
	// Append takes the next command of this run, and does not block. Calls do not
	// overlap. The log must see to it that every replica applies the command, or
	// its Void, after those appended before it. It may send commands again as often
	// as it likes: the machine ignores duplicates and gaps. Command 1 starts a new
	// run, and those of the old one may be dropped. A command numbered 0 is about a
	// lease: it should overtake the others, and may be lost.
	Append(*machine.Command)
	// Unread says why the replica lacks durable state that may exist, or is nil.
	Unread() error
	// Close returns once the log has stopped calling the replica.
	Close() error
}

// Replica is a member's copy of the state, as its log sees it.
type Replica interface {
	// Apply runs the next command. It may be called from within Append.
	Apply(*machine.Command)
	// Restore replaces the state; see machine.Restore and machine.Recover.
	Restore(*machine.Machine)
	// Deliver sends out the replies and events that Apply and Restore have made.
	// These may lead to Append, so the log holds no lock, and does not call it from
	// within Start or Append, where the store does.
	Deliver()
	// Applied returns the member's present run, and its last command that was applied.
	Applied() (machine.RunID, uint64)
	// View is that of the machine. The log closes it.
	View() *machine.View
}
