package store

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/fwdsupervisor/fwdsupervisor/internal/base/wire"
	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

// claimTries bounds the rounds of a claim. A lost race takes two: the second sees who won.
const claimTries = 4

type onceRequest struct {
	Key    string        `json:"key"`
	Period wire.Duration `json:"period"`
}

// A periodClaim is the value of a job's key in wire.OnceMap. Its times are by the
// claimant's wall clock, which is the one that its cron goes by: so members that
// are called for the same hour agree on that, however their clocks differ.
type periodClaim struct {
	Member  string    `json:"member"`
	Claimed time.Time `json:"claimed"`
	// Begins is Claimed, or for an early claim the end of the period before.
	Begins time.Time `json:"begins"`
}

// reopens lets a claim come a tenth of a period early, since no two calls are
// exactly a period apart.
func (c periodClaim) reopens(period time.Duration) time.Time { return c.Begins.Add(period - period/10) }

// next does not let early claims add up.
func (c periodClaim) next(member string, now time.Time, period time.Duration) periodClaim {
	next := periodClaim{member, now, now}
	if ends := c.Begins.Add(period); ends.After(now) {
		next.Begins = ends
	}
	return next
}

func (c periodClaim) reply(claimed bool, version uint64, now time.Time, period time.Duration) wire.Once {
	return wire.Once{
		Claimed: claimed, Version: version, Member: c.Member,
		Age: wire.Duration(max(now.Sub(c.Claimed), 0)), NextIn: wire.Duration(c.reopens(period).Sub(now)),
	}
}

func (s *Store) claimPeriod(from caller, r *onceRequest) error {
	if err := cmp.Or(required("key", r.Key), s.mapsKnown()); err != nil {
		return err
	}
	if period := time.Duration(r.Period); period < time.Millisecond || period > longestTTL {
		return wire.Errorf(wire.Invalid, `field "period" is missing, or not between 1 ms and 100 years`)
	}
	s.tryClaim(from.reply, r, time.Now().UTC().Truncate(time.Millisecond), claimTries)
	return nil
}

func (s *Store) tryClaim(reply Reply, r *onceRequest, now time.Time, tries int) {
	period := time.Duration(r.Period)
	s.read(func(found any, err error) {
		if err != nil {
			reply(nil, err)
			return
		}
		old, last := found.(machine.Entry), periodClaim{}
		if json.Unmarshal([]byte(old.Value), &last) == nil && now.Before(last.reopens(period)) {
			reply(last.reply(false, old.Version, now, period), nil)
			return
		}
		claim := last.next(s.config.Member, now, period)
		value, _ := json.Marshal(claim) // a text, and times of this age
		// The entry ends with its period, so one from a wild clock blocks no more than that.
		s.propose(&call{Command: machine.Command{
			Op: machine.OpPut, Name: wire.OnceMap, Key: r.Key, Value: string(value), Ref: s.config.MapLimit,
			TTL: wholeMilliseconds(claim.Begins.Add(period).Sub(now)), Flags: machine.Versioned, Version: old.Version,
		}, done: func(result machine.Result) {
			if result.Err != nil && wire.AsError(result.Err).Code == wire.Conflict && tries > 1 {
				s.later(func() { s.tryClaim(reply, r, now, tries-1) })
			} else {
				s.answer(reply, claim.reply(true, result.Version, now, period), result.Err)
			}
		}})
	}, func() (any, error) {
		e, _ := s.machine.Get(wire.OnceMap, r.Key) // zero if there is none
		return e, nil
	})
}
