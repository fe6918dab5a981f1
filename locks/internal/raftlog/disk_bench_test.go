package raftlog

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// BenchmarkLargeValues appends 256 MiB in entries of 100 KB, while snapshots of
// all so far are taken and the log is compacted.
func BenchmarkLargeValues(b *testing.B) {
	s, value := newShelf(b, b.TempDir()), make([]byte, 100_000)
	var index uint64
	var worst time.Duration
	for b.Loop() {
		due, done := make(chan uint64, 4), make(chan error, 1)
		go func() { done <- compactAt(s.disk, due, value) }()
		for count := 1; count <= 256<<20/len(value); count++ {
			index++
			began := time.Now()
			s.check(s.StoreLog(&raft.Log{Index: index, Term: 1, Data: value}))
			if worst = max(worst, time.Since(began)); count%(snapshotBytes/len(value)) == 0 {
				due <- index
			}
		}
		close(due)
		s.check(<-done)
	}
	b.ReportMetric(worst.Seconds()*1000, "worst-append-ms")
	s.shut()
}

func compactAt(d *disk, due <-chan uint64, value []byte) error {
	for index := range due {
		sink, err := d.snapshots.Create(1, index, 1, soleVoter("a"), 1, nil)
		if err != nil {
			return err
		}
		for range min(int(index), 256<<20/len(value)) {
			_, _ = sink.Write(value) // Close reports it
		}
		if err := sink.Close(); err != nil {
			return err
		}
		if err := d.DeleteRange(0, index-min(index, trailingEntries)); err != nil {
			return err
		}
	}
	return nil
}
