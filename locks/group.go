package locks

import "context"

// AwaitLive returns once this member is the live one of its group, and has
// adopted the group's durable sessions. It outlasts lapses and rejoins while it
// is a backup. If ctx ends first, a claim may still be applied; Leave clears it.
func (s *Store) AwaitLive(ctx context.Context) error { return s.inner.AwaitLive(ctx) }

// StepDown is called when the live member's app tree is empty for good, so that
// a backup takes over without waiting for the rest of the stop. On a backup it
// does nothing.
func (s *Store) StepDown(ctx context.Context) error { return s.inner.StepDown(ctx) }
