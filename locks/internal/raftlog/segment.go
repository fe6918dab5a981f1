package raftlog

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

// segmentSize is the size at which a segment takes no more.
const segmentSize = 4 << 20

var msgpack codec.MsgpackHandle

// segmentInfo is what the manifest keeps of a segment.
type segmentInfo struct {
	ID   uint32 `json:"id"`   // random
	Base uint64 `json:"base"` // the index of its first frame
	Size int64  `json:"size"` // bytes beyond it do not count
	Sum  uint32 `json:"sum"`  // of its last frame
	// Entries outside these have been deleted.
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

func (s segmentInfo) name() string { return fmt.Sprintf("%d-%08x", s.Base, s.ID) }

// A segment is a file of consecutive entries, one in each frame. A frame's
// checksum goes on from that of the one before, or from the segment's ID, so it
// is right only in its place. A copy of a segment is not changed by appending.
type segment struct {
	segmentInfo
	file   *os.File
	frames []place
}

type place struct {
	at, size int64
	seed     uint32
}

func (s *segment) add(framed []byte) {
	s.frames = append(s.frames, place{s.Size, int64(len(framed)), s.Sum})
	s.Size, s.Sum = s.Size+int64(len(framed)), frameSum(framed)
}

// next is the index of the frame that would follow.
func (s *segment) next() uint64 { return s.Base + uint64(len(s.frames)) }

// openSegment checks every frame. With an error, it returns those that are
// whole up to there, and an open file only if there are any.
func openSegment(folder string, info segmentInfo) (s segment, err error) {
	path := filepath.Join(folder, info.name())
	s.segmentInfo = info
	if s.file, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return segment{}, unreadable(path, err)
	}
	content := make([]byte, info.Size)
	n, err := s.file.ReadAt(content, 0)
	for s.Size, s.Sum = 0, info.ID; ; {
		body, ok := unframe(s.Sum, content[s.Size:n])
		if !ok {
			break
		}
		s.add(content[s.Size:][:frameHeader+len(body)])
	}
	switch {
	case errors.Is(err, io.EOF):
		err = damaged(path, "it has %d bytes, not %d", n, info.Size)
	case err != nil:
		err = unreadable(path, err)
	case s.segmentInfo != info:
		err = damaged(path, "entry %d fails its checksum", s.next())
	}
	if s.Last = min(s.Last, s.next()-1); s.Last < s.First {
		return segment{}, errors.Join(err, s.file.Close())
	}
	return s, err
}

func (s *segment) read(index uint64, into *raft.Log) error {
	p := s.frames[index-s.Base]
	framed := make([]byte, p.size)
	if _, err := s.file.ReadAt(framed, p.at); err != nil {
		return &damageError{s.file.Name(), err}
	}
	body, ok := unframe(p.seed, framed)
	if !ok {
		return damaged(s.file.Name(), "entry %d fails its checksum", index)
	}
	*into = raft.Log{}
	return codec.NewDecoderBytes(body, &msgpack).Decode(into)
}

// append pads the last frame to the end of its block, so that no write touches
// an earlier one. The decoder ignores the padding.
func (s *segment) append(entries []*raft.Log) error {
	start := s.Size
	var data []byte
	for i, e := range entries {
		var body []byte
		if err := codec.NewEncoderBytes(&body, &msgpack).Encode(e); err != nil {
			return err
		}
		if i == len(entries)-1 {
			body = append(body, make([]byte, -(len(data)+frameHeader+len(body))&(blockSize-1))...)
		}
		framed := frame(s.Sum, body)
		s.add(framed)
		data, s.Last = append(data, framed...), e.Index
	}
	return writeAndFlush(s.file, data, start)
}

func (s *segment) remove() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name()) // or at the next start
}

// segments are in order, and each has an entry. Their methods return a new list,
// which counts once the manifest has it.
type segments []segment

// extend stores consecutive entries that come after all others.
func (list segments) extend(folder string, entries []*raft.Log) (segments, error) {
	if len(entries) == 0 {
		return list, nil
	}
	list, first := slices.Clone(list), entries[0].Index
	if n := len(list); n > 0 && list[n-1].Size < segmentSize && list[n-1].Last+1 == first && list[n-1].next() == first {
		return list, list[n-1].append(entries)
	}
	id := rand.Uint32()
	s := segment{segmentInfo: segmentInfo{ID: id, Sum: id, Base: first, First: first}}
	var err error
	if s.file, err = os.OpenFile(filepath.Join(folder, s.name()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return nil, err
	}
	if err = s.append(entries); err == nil {
		err = syncPath(folder)
	}
	if err != nil {
		s.remove()
		return nil, err
	}
	return append(list, s), nil
}

// within keeps the entries from first to last.
func (list segments) within(first, last uint64) (kept segments) {
	for _, s := range list {
		if s.First, s.Last = max(s.First, first), min(s.Last, last); s.First <= s.Last {
			kept = append(kept, s)
		}
	}
	return kept
}

// without gives those whose files others does not have.
func (list segments) without(others segments) segments {
	return slices.DeleteFunc(slices.Clone(list), func(s segment) bool {
		return slices.ContainsFunc(others, func(other segment) bool { return other.file == s.file })
	})
}

// reach is the last index up to which entries follow on from after with no gap.
func (list segments) reach(after uint64) uint64 {
	for _, s := range list {
		if s.First <= after+1 {
			after = max(after, s.Last)
		}
	}
	return after
}

func (list segments) infos() (infos []segmentInfo) {
	for _, s := range list {
		infos = append(infos, s.segmentInfo)
	}
	return infos
}

func (list segments) close() (err error) {
	for _, s := range list {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

func (list segments) remove() {
	for _, s := range list {
		s.remove()
	}
}
