// Package boltfile reads a bbolt file without trusting it. On a damaged file bbolt
// itself may panic, fault, loop, skip keys, or fall back to the transaction
// before the last, and so may its own Check.
package boltfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
)

// ErrDamaged is in every error that is about the file's contents.
var ErrDamaged = errors.New("damaged")

// bbolt's layout, version 2.
const (
	magic       = 0xED0CDAED
	headerSize  = 16 // of a page: id, kind, count, further pages
	elementSize = 16
	bucketSize  = 16 // root page, sequence
	metaSize    = 64
	branchPage  = 0x01
	leafPage    = 0x02
	metaPage    = 0x04
	freePage    = 0x10
	noFreeList  = ^uint64(0)
	maxDepth    = 64
)

var u16, u32, u64 = binary.NativeEndian.Uint16, binary.NativeEndian.Uint32, binary.NativeEndian.Uint64

// A Visitor is given each key with the name of its bucket. The slices are only lent.
type Visitor func(bucket, key, value []byte) error

// Walk checks the structure of a file that nobody is writing, and visits its keys
// if visit is not nil. If it succeeds, bbolt can use the file and finds the same
// keys. The bytes of keys and values need a checksum of the caller's.
func Walk(file *os.File, visit Visitor) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	w := &walker{file: file, size: uint64(info.Size()), visit: visit}
	newest, err := w.newestMeta()
	if err != nil {
		return err
	}
	if newest.pages < 2 || newest.pages > w.size/w.pageSize {
		return damaged("it is cut short")
	}
	w.seen = make([]bool, newest.pages)
	w.seen[0], w.seen[1] = true, true
	if _, err := w.tree(&bucket{}, newest.root, 0); err != nil || newest.freeList == noFreeList {
		return err
	}
	if err := w.freeList(newest.freeList); err != nil {
		return err
	}
	if lost := slices.Index(w.seen, false); lost >= 0 {
		return damaged("page %d is neither used nor free", lost)
	}
	return nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

type walker struct {
	file           *os.File
	size, pageSize uint64
	seen           []bool
	visit          Visitor
}

type meta struct{ pageSize, root, freeList, pages, tx uint64 }

// A bucket is one that is being walked. The outermost has no name, and holds only buckets.
type bucket struct{ name, lastKey []byte }

func (w *walker) read(offset, length uint64) ([]byte, error) {
	if offset+length > w.size {
		return nil, damaged("it is cut short")
	}
	data := make([]byte, length)
	_, err := w.file.ReadAt(data, int64(offset))
	return data, err
}

// newestMeta wants both meta pages whole. Each is written within one sector, so a
// crash does not tear it, and a bad one may have held the last transaction.
func (w *walker) newestMeta() (newest meta, err error) {
	for id := range uint64(2) {
		page, err := w.read(id*w.pageSize, headerSize+metaSize)
		if err != nil {
			return newest, err
		}
		body, sum := page[headerSize:], fnv.New64a()
		_, _ = sum.Write(body[:metaSize-8])
		m := meta{uint64(u32(body[8:])), u64(body[16:]), u64(body[32:]), u64(body[40:]), u64(body[48:])}
		if u64(page) != id || u16(page[8:]) != metaPage || u32(body) != magic || u64(body[56:]) != sum.Sum64() || m.pageSize < headerSize+metaSize {
			return newest, damaged("header page %d fails its check", id)
		}
		if w.pageSize = m.pageSize; m.tx >= newest.tx {
			newest = m
		}
	}
	return newest, nil
}

// claim sees to it that each page has one use, which also ends every loop.
func (w *walker) claim(id uint64) error {
	if id >= uint64(len(w.seen)) || w.seen[id] {
		return damaged("page %d is out of range or has two uses", id)
	}
	w.seen[id] = true
	return nil
}

func (w *walker) page(id uint64) ([]byte, error) {
	if err := w.claim(id); err != nil {
		return nil, err
	}
	page, err := w.read(id*w.pageSize, w.pageSize)
	if err != nil {
		return nil, err
	}
	if u64(page) != id {
		return nil, damaged("page %d is not in its place", id)
	}
	further := uint64(u32(page[12:]))
	if further == 0 {
		return page, nil
	}
	for i := range further {
		if err := w.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	return w.read(id*w.pageSize, (1+further)*w.pageSize)
}

func (w *walker) freeList(id uint64) error {
	page, err := w.page(id)
	if err != nil {
		return err
	}
	count, ids := uint64(u16(page[10:])), page[headerSize:]
	if count == 0xFFFF {
		count, ids = u64(ids), ids[8:]
	}
	if u16(page[8:]) != freePage || count > uint64(len(ids)/8) {
		return damaged("page %d is no list of free pages", id)
	}
	for i := range count {
		if err := w.claim(u64(ids[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

// tree walks a page and those below it, and returns their first key.
func (w *walker) tree(b *bucket, id uint64, depth int) (first []byte, err error) {
	page, err := w.page(id)
	if err != nil {
		return nil, err
	}
	return w.node(b, id, page, depth)
}

func (w *walker) node(b *bucket, id uint64, page []byte, depth int) (first []byte, err error) {
	elements, ok := parse(page)
	if !ok || depth > maxDepth {
		return nil, damaged("page %d is malformed", id)
	}
	for _, e := range elements {
		if u16(page[8:]) == leafPage {
			err = w.leaf(b, id, e, depth)
		} else if below, failure := w.tree(b, e.child, depth+1); failure != nil {
			err = failure
		} else if !bytes.Equal(below, e.key) {
			err = damaged("page %d does not begin with the key that page %d gives", e.child, id)
		}
		if err != nil {
			return nil, err
		}
		if first == nil {
			first = e.key
		}
	}
	return first, nil
}

func (w *walker) leaf(b *bucket, id uint64, e element, depth int) (err error) {
	if bytes.Compare(b.lastKey, e.key) >= 0 {
		return damaged("the keys of page %d are out of order", id)
	}
	b.lastKey = e.key
	switch {
	case e.flags == 0 && b.name != nil:
		if w.visit != nil {
			err = w.visit(b.name, e.key, e.value)
		}
	case e.flags != 1 || len(e.value) < bucketSize:
		err = damaged("page %d has a malformed bucket", id)
	case u64(e.value) == 0: // its only page follows
		_, err = w.node(&bucket{name: e.key}, id, e.value[bucketSize:], depth+1)
	default:
		_, err = w.tree(&bucket{name: e.key}, u64(e.value), depth+1)
	}
	return err
}

type element struct {
	key, value []byte
	flags      uint32 // in a leaf
	child      uint64 // in a branch
}

// parse relies on bbolt leaving no gap after a page's elements, and zeros after
// its data. That is what gives away a wrong count.
func parse(page []byte) (elements []element, ok bool) {
	if len(page) < headerSize {
		return nil, false
	}
	kind, count, size := u16(page[8:]), uint64(u16(page[10:])), uint64(len(page))
	next := headerSize + count*elementSize
	if next > size || kind != leafPage && (kind != branchPage || count == 0) {
		return nil, false
	}
	for i := range count {
		at := headerSize + i*elementSize
		var e element
		var offset, keySize, valueSize uint32
		if raw := page[at:]; kind == leafPage {
			e.flags, offset, keySize, valueSize = u32(raw), u32(raw[4:]), u32(raw[8:]), u32(raw[12:])
		} else {
			offset, keySize, e.child = u32(raw), u32(raw[4:]), u64(raw[8:])
		}
		middle := next + uint64(keySize)
		end := middle + uint64(valueSize)
		if at+uint64(offset) != next || end > size {
			return nil, false
		}
		e.key, e.value, next = page[next:middle], page[middle:end], end
		elements = append(elements, e)
	}
	return elements, count > 0 || len(bytes.TrimLeft(page[next:], "\x00")) == 0
}
