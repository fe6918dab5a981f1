package locallog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"

	"github.com/fwdsupervisor/fwdsupervisor/locks/internal/boltfile"
)

// readFormat1 reads a bbolt file, in which every value but the format is JSON
// followed by a CRC-32 of the key and that JSON.
func readFormat1(file *os.File, each func(record)) (counted counters, err error) {
	missing := map[string]*uint64{"format": nil, "token": &counted.Token, "version-floor": &counted.VersionFloor}
	err = boltfile.Walk(file, func(bucket, name, sealed []byte) error {
		if string(bucket) == "meta" && string(name) == "format" {
			delete(missing, "format")
			return wantFormat1(string(sealed))
		}
		end := len(sealed) - crc32.Size
		if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != crc32.Update(crc32.ChecksumIEEE(name), crc32.IEEETable, sealed[:end]) {
			return fmt.Errorf("record %.80q fails its checksum", name)
		}
		switch body := sealed[:end]; string(bucket) {
		case "meta":
			defer delete(missing, string(name))
			return json.Unmarshal(body, missing[string(name)])
		case "transactions":
			each(record{key{kind: kindTx, name: string(name)}, value{json: string(body)}})
			return nil
		case "maps":
			var e struct {
				Map, Key, Value string
				Version         uint64
			}
			err := json.Unmarshal(body, &e)
			each(record{key{kindEntry, e.Map, e.Key}, value{json: e.Value, version: e.Version}})
			return err
		}
		return fmt.Errorf("it has the unknown bucket %.80q", bucket)
	})
	if err == nil && len(missing) > 0 {
		err = errors.New("its format or a counter is missing")
	}
	return counted, err
}

func wantFormat1(stated string) error {
	switch format, _ := strconv.Atoi(stated); {
	case format == 1:
		return nil
	case format > fileFormat:
		return newer(format)
	}
	return errNoHeader // this is only the preamble
}
