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
