package standby

import "testing"

func FuzzParseRecord(f *testing.F) {
	whole := record{Kind: kind, Format: format, Member: "a", Run: "r", LeaseMS: 2000, Beat: 7, Released: true}.encode()
	for _, seed := range [][]byte{nil, whole, whole[:60], []byte("something else")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parseRecord(data)
		if r != (record{}) && (err != nil || r.Kind != kind || r.Format != format) {
			t.Fatalf("took %+v, %v", r, err)
		}
	})
}

// The record needs no checksum: all that a reader takes from it is how long to wait.
func TestNoFlippedBitReleasesTheLockOrStretchesTheWaitFar(t *testing.T) {
	held := record{Kind: kind, Format: format, Member: "a", Run: "r", Inode: 5, LeaseMS: 10000, Beat: 7}
	for bit := range 8 * recordSize {
		data := held.encode()
		data[bit/8] ^= 1 << (bit % 8)
		if r, _ := parseRecord(data); r.Released || r.LeaseMS >= 10*held.LeaseMS {
			t.Fatalf("bit %d gives %+v", bit, r)
		}
	}
}
