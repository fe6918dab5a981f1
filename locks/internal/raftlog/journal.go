package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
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
	file    *os.File
	round   uint64 // random, so that nothing left of another round counts
	end     int
	records int // in this round
}

// readJournal returns a round's entries, and the number of their records. With
// an error, it returns those up to the damage.
func readJournal(path string, round uint64) (entries []*raft.Log, records int, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, 0, unreadable(path, err)
	}
	bodies, err := readRound(content, round)
	for _, body := range bodies {
		var more []*raft.Log
		if codec.NewDecoderBytes(body, &msgpack).Decode(&more) != nil || len(more) == 0 ||
			len(entries) > 0 && more[0].Index != entries[len(entries)-1].Index+1 {
			return entries, records, damaged(path, "record %d is not in its place", records)
		}
		entries, records = append(entries, more...), records+1
	}
	if err != nil {
		err = &damageError{path, err}
	}
	return entries, records, err
}

// openJournal gives a journal that takes no records until it begins a round.
func openJournal(path string, create bool) (*journal, error) {
	flags := os.O_WRONLY
	if create {
		flags |= os.O_CREATE
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	// What was read may not have been flushed yet.
	if err := file.Sync(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &journal{file: file, end: journalSize}, nil
}

// readRound forgives a bad last record, which a crash may have cut short before
// anyone was told that it was stored. The witness knows if it was whole once.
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
			return bodies, fmt.Errorf("the record at byte %d fails its checksum", end)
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

func (j *journal) begin(round uint64) { j.round, j.end, j.records = round, 0, 0 }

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
	if err := writeAndFlush(j.file, record, int64(j.end)); err != nil {
		j.seal() // The record may or may not be there, so none can follow it.
		return err
	}
	j.end, j.records = j.end+len(record), j.records+1
	return nil
}
