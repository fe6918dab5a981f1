package drain

import "time"

// A budget is a deadline. The zero budget never runs out.
type budget struct {
	total    time.Duration
	deadline time.Time
}

// newBudget starts now. A negative total never runs out.
func newBudget(total time.Duration) budget {
	if total < 0 {
		return budget{}
	}
	return budget{total: total, deadline: time.Now().Add(total)}
}

func (b budget) limited() bool { return !b.deadline.IsZero() }

// left is negative if there is no limit.
func (b budget) left() time.Duration {
	if !b.limited() {
		return -1
	}
	return max(time.Until(b.deadline), 0)
}

func (b budget) spent() bool { return b.left() == 0 }

func (b budget) endsBefore(other budget) bool {
	return b.limited() && (!other.limited() || b.deadline.Before(other.deadline))
}
