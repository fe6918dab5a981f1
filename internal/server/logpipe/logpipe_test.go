package logpipe

import (
	"io"
	"testing"
	"testing/synctest"
)

func TestAReaderThatStallsCostsLinesAndNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		var dropped int64
		pipe := New(writer, func(lines int64) { dropped = lines })
		const written = 2 * backlog
		for range written {
			_, _ = pipe.Write([]byte("x"))
		}
		read := make(chan []byte)
		go func() {
			all, _ := io.ReadAll(reader)
			read <- all
		}()
		synctest.Wait()
		pipe.Close()
		_ = writer.Close()
		if got := len(<-read); got < backlog || got+int(dropped) != written {
			t.Errorf("of %d lines, %d arrived and %d were said to be dropped", written, got, dropped)
		}
	})
}
