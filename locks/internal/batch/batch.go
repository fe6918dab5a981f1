// Package batch packs a member's commands into the entries of a shared log, and
// keeps them until the member has seen them applied.
package batch

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/machine"
)

const (
	format = 1
	// fullSize is where a batch takes no more commands.
	fullSize = 256 << 10
	// MaxSize is more than any batch: the largest command is a whole request,
	// or the taking back of one.
	MaxSize = 64 << 20
)

func add(batch []byte, c *machine.Command) []byte {
	if batch == nil {
		batch = append(make([]byte, 0, 256), format)
	}
	encoded := c.Encode()
	return append(binary.AppendUvarint(batch, uint64(len(encoded))), encoded...)
}

// Decode returns all of a batch's commands, or an error.
func Decode(batch []byte) ([]*machine.Command, error) {
	if len(batch) == 0 || batch[0] != format {
		return nil, fmt.Errorf("cannot read a batch that is not of format %d", format)
	}
	var commands []*machine.Command
	for rest := batch[1:]; len(rest) > 0; {
		size, header := binary.Uvarint(rest)
		if header <= 0 || size > uint64(len(rest)-header) {
			return nil, errors.New("cannot read a batch: it is cut short")
		}
		c, err := machine.DecodeCommand(rest[header:][:size])
		if err != nil {
			return nil, err
		}
		commands, rest = append(commands, c), rest[header:][size:]
	}
	return commands, nil
}
