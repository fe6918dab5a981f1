package accesslog

import (
	"cmp"
	"log/slog"
	"os"
	"syscall"
)

// A file appends to whichever file has its path, so that rotation needs no signal.
type file struct {
	path string
	log  *slog.Logger

	out      *os.File
	identity os.FileInfo
	torn     bool // it ends within a line
	failing  bool
}

func (f *file) open() error {
	// A named pipe that nobody reads would otherwise hang this.
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o640)
	if err != nil {
		return err
	}
	identity, err := out.Stat()
	if err != nil {
		_ = out.Close()
		return err
	}
	if f.out != nil {
		_ = f.out.Close() // each write has had its own answer
	}
	f.out, f.identity, f.torn = out, identity, false
	return nil
}

// Write goes on with the old file if no new one can be opened.
func (f *file) Write(lines []byte) (int, error) {
	var openErr error
	if named, err := os.Stat(f.path); err != nil || !os.SameFile(named, f.identity) {
		openErr = f.open()
	}
	n, err := f.append(lines)
	trouble := cmp.Or(err, openErr)
	if trouble != nil && !f.failing {
		f.log.Warn("cannot write the access log", "error", trouble)
	}
	f.failing = trouble != nil
	return n, err
}

// append first ends a line that a full disk has cut short.
func (f *file) append(lines []byte) (int, error) {
	if f.torn {
		if _, err := f.out.WriteString("\n"); err != nil {
			return 0, err
		}
	}
	n, err := f.out.Write(lines)
	f.torn = n > 0 && lines[n-1] != '\n'
	return n, err
}
