package client

import "fmt"

// Code says why an operation failed. Test for one with errors.Is(err, client.Locked).
type Code string

// The codes of the local API. A later supervisor may add more.
const (
	Locked      Code = "locked"      // another has the lock, and NoWait was set
	Timeout     Code = "timeout"     // the wait for a lock ran out
	Deadlock    Code = "deadlock"    // the wait would close a cycle
	Duplicate   Code = "duplicate"   // the key, id or name is taken
	Conflict    Code = "conflict"    // the present state or version does not allow it
	NotHolder   Code = "not_holder"  // the session does not hold the lock
	LockLost    Code = "lock_lost"   // the lock was taken away
	NotFound    Code = "not_found"   // no such session, transaction or entry
	Suspended   Code = "suspended"   // the server is draining
	Unavailable Code = "unavailable" // no answer can be had; the outcome may be unknown
	Invalid     Code = "invalid"     // the request is malformed
	TooLarge    Code = "too_large"   // a limit would be passed
)

func (c Code) Error() string { return string(c) }

// Error is a failed operation.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

func errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
