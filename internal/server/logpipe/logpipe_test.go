package logpipe

import (
	"io"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

var line = strings.Repeat("x", 999) + "\n"

const plenty = 3 * backlog / 1000

func write(p *Pipe, lines int) {
	for range lines {
		_, _ = io.WriteString(p, line)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(text []byte) (int, error) { return f(text) }

func TestAReaderThatStallsCostsLinesAndNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		var dropped int64
		pipe := New(writer, 0, func(lines int64) { dropped += lines })
		write(pipe, plenty)
		read := make(chan []byte)
		go func() {
			all, _ := io.ReadAll(reader)
			read <- all
		}()
		synctest.Wait()
		lost := pipe.Close()
		_ = writer.Close()
		if got := len(<-read); got < backlog || got/len(line)+int(dropped) != plenty || dropped != pipe.Dropped() || lost != 0 {
			t.Errorf("of %d lines, %d arrived, %d were said to be dropped and %d lost", plenty, got/len(line), dropped, lost)
		}
	})
}

func TestCloseCountsWhatAReaderNeverTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		defer reader.Close()
		pipe := New(writer, 0, func(int64) {})
		write(pipe, plenty)
		if began, lost := time.Now(), pipe.Close(); lost != plenty || time.Since(began) > flushTimeout {
			t.Errorf("%d of %d lines are lost, after %s", lost, plenty, time.Since(began))
		}
	})
}

func TestLinesThatFindNoRoomOnDiskAreReportedOnceThereIsSome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, reports := len(line)+10, make(chan int64, 10)
		pipe := New(writerFunc(func(text []byte) (int, error) {
			n := min(room, len(text))
			if room -= n; n < len(text) {
				return n, syscall.ENOSPC
			}
			return n, nil
		}), 0, func(lines int64) { reports <- lines })
		write(pipe, 10)
		if synctest.Wait(); pipe.Dropped() != 9 || len(reports) != 0 {
			t.Errorf("%d lines are dropped, with %d reports", pipe.Dropped(), len(reports))
		}
		room = len(line)
		write(pipe, 1)
		if lost, reported := pipe.Close(), <-reports; lost != 0 || reported != 9 {
			t.Errorf("%d lines are reported, and %d lost", reported, lost)
		}
	})
}

func TestNoLineIsSplitBetweenWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes []string
		pipe := New(writerFunc(func(text []byte) (int, error) {
			writes = append(writes, string(text))
			return len(text), nil
		}), time.Millisecond, nil)
		write(pipe, 1)
		synctest.Wait()
		long := strings.Repeat("y", 2*atomicWrite) + "\n"
		write(pipe, 5)
		_, _ = io.WriteString(pipe, long)
		write(pipe, 1)
		pipe.Close()
		if want := []string{line, strings.Repeat(line, 4), line, long, line}; strings.Join(writes, "|") != strings.Join(want, "|") {
			t.Errorf("the writes are %.20q", writes)
		}
	})
}
