package locallog

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// growthStep spares most writes the flush of a new file size.
	growthStep = 64 << 10
	// writeSize is about the most that is encoded at a time.
	writeSize = 256 << 10
)

var zeros [growthStep]byte

// A dataFile is an open and locked state.db, or a draft of the next.
type dataFile struct {
	*os.File
	path   string
	header header
	size   int64
	buffer []byte
	flush  func(*os.File) error

	// What a failure has left open, and must be settled before the next write.
	unsureHeader, unsureName bool
}

func flushData(file *os.File) error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(file.Fd())))
}

// openLocked waits for whoever has the file, who may replace it meanwhile.
func (f *folder) openLocked(path string, flag int) (*dataFile, error) {
	how := syscall.LOCK_EX
	if flag == os.O_RDONLY {
		how = syscall.LOCK_SH // all that NFS allows
	}
	for deadline := time.Now().Add(f.lockTimeout()); ; time.Sleep(10 * time.Millisecond) {
		file, err := os.OpenFile(path, flag, 0)
		if err != nil {
			return nil, err
		}
		err = os.NewSyscallError("flock", syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB))
		opened, openedErr := file.Stat()
		named, namedErr := os.Stat(path)
		if err = errors.Join(err, openedErr, namedErr); err == nil && os.SameFile(opened, named) {
			return &dataFile{File: file, path: path, size: opened.Size(), flush: f.flush}, nil
		}
		_ = file.Close() // nothing was written
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, err
		} else if time.Now().After(deadline) {
			return nil, errBusy
		}
	}
}

// read reads a file of any format. The header's Format stays zero for format 1.
func (d *dataFile) read(each func(record)) (err error) {
	switch d.header, err = readHeader(d); {
	case d.size == 0:
		return errors.New("it is empty")
	case errors.Is(err, errNoHeader):
		d.header.Counters, err = readFormat1(d.File, each)
		return err
	case err != nil:
		return err
	case d.header.End > d.size:
		return fmt.Errorf("it is cut short, to %d of %d bytes", d.size, d.header.End)
	}
	return readRecords(d, d.header, each)
}

// grow makes the file at least that long. It writes zeros, so that the room is
// really there when it is needed.
func (d *dataFile) grow(size int64) error {
	end := d.size
	for ; end < size; end += growthStep {
		if _, err := d.WriteAt(zeros[:], end); err != nil {
			_ = d.Truncate(d.size) // what stays is harmless
			return d.named(err)
		}
	}
	d.size = end
	return nil
}

// named corrects the name in an error: the file may have been opened as a draft.
func (d *dataFile) named(err error) error {
	if failure, ok := errors.AsType[*os.PathError](err); ok {
		failure.Path = d.path
	}
	return err
}

// write puts records after those of h, flushes them, and returns the header that
// would make them count.
func (d *dataFile) write(h header, records []record) (header, error) {
	if err := d.settle(); err != nil || len(records) == 0 {
		return h, err
	}
	data := d.buffer[:0]
	for i, r := range records {
		if data, h.Sum = r.appendTo(data, h.Sum); len(data) < writeSize && i < len(records)-1 {
			continue
		}
		if _, err := d.WriteAt(data, h.End); err != nil {
			return h, d.named(err)
		}
		h.End += int64(len(data))
		data = data[:0]
	}
	if cap(data) <= 2*writeSize {
		d.buffer = data
	}
	d.size = max(d.size, h.End)
	return h, d.flush(d.File)
}

// commit makes h the header, or else puts the old one back as soon as it can.
func (d *dataFile) commit(h header) error {
	if err := d.writeHeader(h); err != nil {
		d.unsureHeader = true
		_ = d.settle() // the next write tries again
		return err
	}
	d.header = h
	return nil
}

func (d *dataFile) writeHeader(h header) error {
	if _, err := d.WriteAt(h.encode(), headerAt); err != nil {
		return d.named(err)
	}
	return d.flush(d.File)
}

func (d *dataFile) settle() error {
	if d.unsureHeader {
		if err := d.writeHeader(d.header); err != nil {
			return err
		}
	}
	if d.unsureName {
		if err := syncDir(filepath.Dir(d.path)); err != nil {
			return err
		}
	}
	d.unsureHeader, d.unsureName = false, false
	return nil
}

// store appends records after those of h, and makes them count.
func (d *dataFile) store(h header, records []record) error {
	h, err := d.write(h, records)
	if err != nil {
		return err
	}
	return d.commit(h)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
