package chartsource

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz"
)

const (
	xzMagic  = "\xfd7zXZ\x00"
	xzFooter = "YZ"
	// maxXZDictionary is the code for 64 MiB, which xz -9 uses.
	maxXZDictionary = 28
)

// newXZReader refuses an archive that would cost much memory. The library allocates whatever
// dictionary a block's header asks for, up to 4 GiB, and has no setting against that.
func newXZReader(archive []byte) (io.Reader, error) {
	// The library takes an archive that is cut between two blocks for whole.
	if !bytes.HasSuffix(bytes.TrimRight(archive, "\x00"), []byte(xzFooter)) {
		return nil, io.ErrUnexpectedEOF
	}
	// Headers are looked for at every place where one can start. Their checksum rules out chance.
	for at := 0; at < len(archive); at += 4 {
		if code, ok := xzDictionary(archive[at:]); ok && code > maxXZDictionary {
			return nil, fmt.Errorf("%w: the archive needs a dictionary of more than 64 MiB; compress it with xz -9 or lower", ErrLimit)
		}
	}
	return xz.NewReader(bytes.NewReader(archive))
}

// xzDictionary returns the code for the size of the dictionary, if data starts with the header of a
// block whose first filter is LZMA2. The library reads no other.
func xzDictionary(data []byte) (code byte, ok bool) {
	const lzma2, sizeFlags = 0x21, 0xc0
	end := int(data[0]) * 4
	if end == 0 || end+crc32.Size > len(data) || data[1]&^sizeFlags != 0 {
		return 0, false
	}
	fields := data[2:end]
	// The flags say which of two sizes come before the filter's id and the length of its properties.
	var id uint64
	for _, present := range []bool{data[1]&0x40 != 0, data[1]&0x80 != 0, true} {
		if !present {
			continue
		}
		var n int
		if id, n = binary.Uvarint(fields); n <= 0 {
			return 0, false
		}
		fields = fields[n:]
	}
	if id != lzma2 || len(fields) < 2 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return 0, false
	}
	return fields[1], true
}
