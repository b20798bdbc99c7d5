package gitsource

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
)

// A snapshot file holds the objects of one commit, uncompressed, then a record
// for each, then a footer. Numbers are big-endian.
//
//	record: id (20), type (1), size (8), CRC-32 of the object (4)
//	footer: commit (20), extent (8+8), number of records (4),
//	        CRC-32 of the records and the footer so far (4), magic (8)
const (
	recordBytes   = 33
	footerBytes   = 52
	snapshotMagic = "PLUMBGT1"
)

type record struct {
	kind         plumbing.ObjectType
	offset, size int64
	crc          uint32
}

// snapshot is an open snapshot file. The file stays readable after it leaves
// the cache folder, and is closed when the snapshot is garbage collected.
type snapshot struct {
	file    io.ReaderAt
	commit  plumbing.Hash
	extent  extent
	records map[plumbing.Hash]record
	// damaged is set by the first read that fails.
	damaged atomic.Bool
}

func appendRecord(index []byte, id plumbing.Hash, r record) []byte {
	index = append(append(index, id[:]...), byte(r.kind))
	index = binary.BigEndian.AppendUint64(index, uint64(r.size))
	return binary.BigEndian.AppendUint32(index, r.crc)
}

func appendFooter(index []byte, commit plumbing.Hash, e extent) []byte {
	count := len(index) / recordBytes
	index = append(index, commit[:]...)
	index = binary.BigEndian.AppendUint64(index, uint64(e.Bytes))
	index = binary.BigEndian.AppendUint64(index, uint64(e.Entries))
	index = binary.BigEndian.AppendUint32(index, uint32(count))
	index = binary.BigEndian.AppendUint32(index, crc32.ChecksumIEEE(index))
	return append(index, snapshotMagic...)
}

// readSnapshot checks the index. Objects are checked as they are read.
func readSnapshot(file io.ReaderAt, size int64) (*snapshot, error) {
	footer := make([]byte, footerBytes)
	if _, err := file.ReadAt(footer, size-footerBytes); err != nil || string(footer[44:]) != snapshotMagic {
		return nil, errDamaged
	}
	count := int64(binary.BigEndian.Uint32(footer[36:]))
	indexStart := size - footerBytes - count*recordBytes
	if indexStart < 0 {
		return nil, errDamaged
	}
	index := make([]byte, count*recordBytes+40)
	if _, err := file.ReadAt(index, indexStart); err != nil || crc32.ChecksumIEEE(index) != binary.BigEndian.Uint32(footer[40:]) {
		return nil, errDamaged
	}
	s := &snapshot{
		file:    file,
		commit:  plumbing.Hash(footer[:20]),
		extent:  extent{Bytes: int64(binary.BigEndian.Uint64(footer[20:])), Entries: int64(binary.BigEndian.Uint64(footer[28:]))},
		records: make(map[plumbing.Hash]record, count),
	}
	var offset int64
	for i := range count {
		raw := index[i*recordBytes:]
		r := record{
			kind:   plumbing.ObjectType(raw[20]),
			offset: offset,
			size:   int64(binary.BigEndian.Uint64(raw[21:])),
			crc:    binary.BigEndian.Uint32(raw[29:]),
		}
		if r.size < 0 || r.size > indexStart-offset {
			return nil, errDamaged
		}
		s.records[plumbing.Hash(raw[:20])] = r
		offset += r.size
	}
	if offset != indexStart {
		return nil, errDamaged
	}
	return s, nil
}

// read returns an object's content as it was stored, or errDamaged.
func (s *snapshot) read(id plumbing.Hash) ([]byte, error) {
	if r, ok := s.records[id]; ok {
		content := make([]byte, r.size)
		if _, err := s.file.ReadAt(content, r.offset); err == nil && crc32.ChecksumIEEE(content) == r.crc {
			return content, nil
		}
	}
	s.damaged.Store(true)
	return nil, fmt.Errorf("%w: object %s in the cache", errDamaged, id)
}

// encoded wraps content for go-git's decoders.
func encoded(kind plumbing.ObjectType, content []byte) plumbing.EncodedObject {
	o := &plumbing.MemoryObject{}
	o.SetType(kind)
	_, _ = o.Write(content) // appending to memory cannot fail
	return o
}
