package machine

import "hash/maphash"

const minSlots = 64

// A holdSet finds a hold by its key, by linear probing. A Go map would store each
// key a second time, and cost twice the memory. The seed decides no outcome.
type holdSet struct {
	seed   maphash.Seed
	slots  []*hold  // a power of two, at most three quarters full
	hashes []uint32 // of the slots' keys; zero marks a free slot
	len    int
}

func newHoldSet() holdSet {
	return holdSet{seed: maphash.MakeSeed(), slots: make([]*hold, minSlots), hashes: make([]uint32, minSlots)}
}

func (s *holdSet) hash(key string) uint32 { return uint32(maphash.String(s.seed, key)) | 1<<31 }

func (s *holdSet) mask() uint32 { return uint32(len(s.slots) - 1) }

// slot is where key is, or else the free slot where it would go.
func (s *holdSet) slot(key string, hash uint32) uint32 {
	i := hash & s.mask()
	for s.hashes[i] != 0 && (s.hashes[i] != hash || s.slots[i].key != key) {
		i = (i + 1) & s.mask()
	}
	return i
}

func (s *holdSet) get(key string) *hold { return s.slots[s.slot(key, s.hash(key))] }

// add takes a hold whose key is not in the set.
func (s *holdSet) add(h *hold) {
	if s.len++; s.len > len(s.slots)/4*3 {
		s.resize(2 * len(s.slots))
	}
	s.place(h, s.hash(h.key))
}

func (s *holdSet) place(h *hold, hash uint32) {
	i := hash & s.mask()
	for s.hashes[i] != 0 {
		i = (i + 1) & s.mask()
	}
	s.slots[i], s.hashes[i] = h, hash
}

// remove takes a key that is in the set, and moves back those that probed past it.
func (s *holdSet) remove(key string) {
	mask, gap := s.mask(), s.slot(key, s.hash(key))
	for i := (gap + 1) & mask; s.hashes[i] != 0; i = (i + 1) & mask {
		if probed := (i - s.hashes[i]) & mask; probed >= (i-gap)&mask {
			s.slots[gap], s.hashes[gap], gap = s.slots[i], s.hashes[i], i
		}
	}
	s.slots[gap], s.hashes[gap] = nil, 0
	if s.len--; len(s.slots) > minSlots && s.len < len(s.slots)/8 {
		s.resize(len(s.slots) / 2)
	}
}

func (s *holdSet) resize(size int) {
	slots, hashes := s.slots, s.hashes
	s.slots, s.hashes = make([]*hold, size), make([]uint32, size)
	for i, h := range slots {
		if h != nil {
			s.place(h, hashes[i])
		}
	}
}
