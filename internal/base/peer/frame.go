package peer

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
)

// maxMessage bounds what ReadJSON takes.
const maxMessage = 1 << 20

// WriteFrame writes parts as one frame, in one write.
func WriteFrame(w io.Writer, parts ...[]byte) error {
	frame := slices.Concat(append([][]byte{make([]byte, 4)}, parts...)...)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	_, err := w.Write(frame)
	return err
}

// ReadFrame reads one frame of at most limit bytes, and nothing after it.
func ReadFrame(r io.Reader, limit uint32) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > limit {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

// WriteJSON writes value as one frame.
func WriteJSON(w io.Writer, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return WriteFrame(w, encoded)
}

// ReadJSON reads one frame into value.
func ReadJSON(r io.Reader, value any) error {
	frame, err := ReadFrame(r, maxMessage)
	if err != nil {
		return err
	}
	return json.Unmarshal(frame, value)
}
