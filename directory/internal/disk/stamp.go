package disk

import (
	"bytes"
	"fmt"
	"hash/crc32"

	"github.com/fwdsupervisor/fwdsupervisor/directory/internal/tree"
)

const stampStart = "<!-- fwdsupervisor copy 1: "

// Stamp ends a copy's XML with a comment that names the write it reflects, and
// by which a later edit shows.
func Stamp(xml []byte, write string) []byte {
	return fmt.Appendf(xml, stampStart+"write %s crc %08x -->\n", write, crc32.ChecksumIEEE(xml))
}

// Parse reads a directory, less any stamp. write is empty unless the stamp is
// there and nothing has been edited since.
func Parse(data []byte) (t *tree.Tree, write string, err error) {
	if at := bytes.LastIndex(data, []byte(stampStart)); at > 0 && data[at-1] == '\n' {
		if stamp, rest, ok := bytes.Cut(data[at+len(stampStart):], []byte("-->")); ok {
			data = append(data[:at:at], bytes.TrimSpace(rest)...)
			var sum uint32
			if _, err := fmt.Sscanf(string(stamp), "write %s crc %x", &write, &sum); err != nil || sum != crc32.ChecksumIEEE(data) {
				write = ""
			}
		}
	}
	t, err = tree.Parse(data)
	return t, write, err
}

// Load reads and parses the file.
func (f *File) Load() (t *tree.Tree, write string, err error) {
	data, err := f.Read()
	if err == nil {
		t, write, err = Parse(data)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot read the directory %s: %w", f.Path, err)
	}
	return t, write, nil
}
