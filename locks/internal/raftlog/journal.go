package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	journalSize = 1 << 20
	// Each record starts a block, so that no write touches an earlier record.
	blockSize = 4096
	// A record is its round, a checksum of the rest, its body's length and its body.
	checksumAt, lengthAt, bodyAt = 8, 12, 16
)

// A journal is a file of fixed size that is written over in rounds. Since it
// never grows, a record is safe after one flush, with no metadata to commit.
type journal struct {
	file  *os.File
	round uint64 // random, so that nothing left of another round counts
	end   int
}

// createJournal never replaces records, which a raft.db that is put back would need.
func createJournal(path string) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(bytes.Trim(old, "\x00")) > 0 {
		return fmt.Errorf("%s has a journal but has lost %s: put that back, or remove the folder to join as a new member", filepath.Dir(path), fileName)
	}
	// Real zeros: the first write to a hole or a reserved block changes metadata.
	return os.WriteFile(path, make([]byte, journalSize), 0o600)
}

// openJournal returns the bodies of a round's records. The journal takes no
// more until it begins another.
func openJournal(path string, round uint64) (*journal, [][]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	bodies, err := readRound(content, round)
	if err != nil {
		return nil, nil, fmt.Errorf("%s is corrupt, and was left as it is: %w", path, err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, nil, err
	}
	// What was read may not have been flushed yet.
	if err := file.Sync(); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return &journal{file: file, end: journalSize}, bodies, nil
}

// readRound forgives a bad last record, which a crash may have cut short before
// anyone was told that it was stored.
func readRound(content []byte, round uint64) (bodies [][]byte, err error) {
	if len(content) != journalSize {
		return nil, fmt.Errorf("it has %d bytes, not %d", len(content), journalSize)
	}
	for at, end := 0, 0; at < journalSize; {
		body, ok := readRecord(content[at:], round)
		switch {
		case !ok:
			at += blockSize
		case at > end:
			return nil, fmt.Errorf("the record at byte %d fails its checksum", end)
		default:
			bodies, at = append(bodies, body), at+recordSize(body)
			end = at
		}
	}
	return bodies, nil
}

func readRecord(rest []byte, round uint64) (body []byte, ok bool) {
	end := bodyAt + int64(binary.BigEndian.Uint32(rest[lengthAt:]))
	if binary.BigEndian.Uint64(rest) != round || end > int64(len(rest)) {
		return nil, false
	}
	return bytes.Clone(rest[bodyAt:end]), binary.BigEndian.Uint32(rest[checksumAt:]) == crc32.ChecksumIEEE(rest[lengthAt:end])
}

func recordSize(body []byte) int { return (bodyAt + len(body) + blockSize - 1) / blockSize * blockSize }

func (j *journal) begin(round uint64) { j.round, j.end = round, 0 }

// seal makes the journal refuse records until it begins a round.
func (j *journal) seal() { j.end = journalSize }

func (j *journal) fits(body []byte) bool { return j.end+recordSize(body) <= journalSize }

// append stores a body that fits.
func (j *journal) append(body []byte) error {
	record := make([]byte, recordSize(body))
	binary.BigEndian.PutUint64(record, j.round)
	binary.BigEndian.PutUint32(record[lengthAt:], uint32(len(body)))
	copy(record[bodyAt:], body)
	binary.BigEndian.PutUint32(record[checksumAt:], crc32.ChecksumIEEE(record[lengthAt:bodyAt+len(body)]))
	_, err := j.file.WriteAt(record, int64(j.end))
	if err == nil {
		err = os.NewSyscallError("fdatasync", unix.Fdatasync(int(j.file.Fd())))
	}
	if j.end += len(record); err != nil {
		j.seal() // The record may or may not be there, so none can follow it.
	}
	return err
}
