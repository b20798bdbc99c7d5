package gitsource

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// A snapshot file holds objects, uncompressed, then a record for each in the
// order of their ids, then a footer. Numbers are big-endian.
//
//	record: id (20), type (1), offset (8), size (8), CRC-32 of the object (4),
//	        extent: bytes (8), entries (4), depth (2)
//	footer: commit (20), commit of the ground or zeroes (20), bytes carried (8),
//	        number of records (4), CRC-32 of the records and the footer so far (4),
//	        magic (8)
const (
	recordBytes   = 55
	footerBytes   = 64
	snapshotMagic = "PLUMBGT2"
)

type record struct {
	id           plumbing.Hash
	kind         plumbing.ObjectType
	offset, size int64
	crc          uint32
	// extent covers the object and all that it leads to.
	extent extent
}

type footer struct {
	commit, groundCommit plumbing.Hash
	// carried counts the bytes that were copied from layer to layer since
	// the ground was written.
	carried int64
}

// snapshot is an open snapshot file. It is whole, with every object of its
// commit, or a layer, with only those that a whole one, its ground, lacks.
//
// The file stays readable after it leaves the cache folder, and is closed when
// the snapshot is garbage collected.
type snapshot struct {
	footer
	file   io.ReaderAt
	size   int64
	index  []byte
	ground *snapshot
	// folders maps the ids of this file's trees to their []object.TreeEntry,
	// so the commits that share a ground decode it once.
	folders sync.Map
	// broken is set by the first read that fails.
	broken atomic.Bool
}

// encodeIndex returns what follows the objects. It sorts records.
func encodeIndex(records []record, f footer) []byte {
	slices.SortFunc(records, func(a, b record) int { return bytes.Compare(a.id[:], b.id[:]) })
	index := make([]byte, 0, len(records)*recordBytes+footerBytes)
	for _, r := range records {
		index = append(append(index, r.id[:]...), byte(r.kind))
		index = binary.BigEndian.AppendUint64(index, uint64(r.offset))
		index = binary.BigEndian.AppendUint64(index, uint64(r.size))
		index = binary.BigEndian.AppendUint32(index, r.crc)
		index = binary.BigEndian.AppendUint64(index, uint64(r.extent.Bytes))
		index = binary.BigEndian.AppendUint32(index, uint32(r.extent.Entries))
		index = binary.BigEndian.AppendUint16(index, uint16(r.extent.Depth))
	}
	return appendFooter(index, f)
}

func appendFooter(index []byte, f footer) []byte {
	count := len(index) / recordBytes
	index = append(append(index, f.commit[:]...), f.groundCommit[:]...)
	index = binary.BigEndian.AppendUint64(index, uint64(f.carried))
	index = binary.BigEndian.AppendUint32(index, uint32(count))
	index = binary.BigEndian.AppendUint32(index, crc32.ChecksumIEEE(index))
	return append(index, snapshotMagic...)
}

// readSnapshot checks the index. Objects are checked as they are read. The
// caller gives a layer its ground.
func readSnapshot(file io.ReaderAt, size int64) (*snapshot, error) {
	end := make([]byte, footerBytes)
	if _, err := file.ReadAt(end, size-footerBytes); err != nil || string(end[56:]) != snapshotMagic {
		return nil, errDamaged
	}
	indexBytes := int64(binary.BigEndian.Uint32(end[48:])) * recordBytes
	indexStart := size - footerBytes - indexBytes
	if indexStart < 0 {
		return nil, errDamaged
	}
	checked := make([]byte, indexBytes+52)
	if _, err := file.ReadAt(checked, indexStart); err != nil || crc32.ChecksumIEEE(checked) != binary.BigEndian.Uint32(end[52:]) {
		return nil, errDamaged
	}
	s := &snapshot{
		footer: footer{plumbing.Hash(end[:20]), plumbing.Hash(end[20:40]), int64(binary.BigEndian.Uint64(end[40:]))},
		file:   file, size: size, index: checked[:indexBytes],
	}
	for raw := range slices.Chunk(s.index, recordBytes) {
		if r := decodeRecord(raw); r.offset < 0 || r.size < 0 || r.size > indexStart-r.offset {
			return nil, errDamaged
		}
	}
	return s, nil
}

func decodeRecord(raw []byte) record {
	return record{
		id:     plumbing.Hash(raw[:20]),
		kind:   plumbing.ObjectType(raw[20]),
		offset: int64(binary.BigEndian.Uint64(raw[21:])),
		size:   int64(binary.BigEndian.Uint64(raw[29:])),
		crc:    binary.BigEndian.Uint32(raw[37:]),
		extent: extent{
			Bytes:   int64(binary.BigEndian.Uint64(raw[41:])),
			Entries: int64(binary.BigEndian.Uint32(raw[49:])),
			Depth:   int(binary.BigEndian.Uint16(raw[53:])),
		},
	}
}

// find returns an object's record and the file that holds it, which is nil if
// there is none. A nil snapshot holds nothing.
func (s *snapshot) find(id plumbing.Hash) (record, *snapshot) {
	for ; s != nil; s = s.ground {
		i, found := sort.Find(len(s.index)/recordBytes, func(i int) int { return bytes.Compare(id[:], s.index[i*recordBytes:][:len(id)]) })
		if found {
			return decodeRecord(s.index[i*recordBytes:]), s
		}
	}
	return record{}, nil
}

// whole returns s, or the ground of a layer.
func (s *snapshot) whole() *snapshot {
	if s.ground != nil {
		return s.ground
	}
	return s
}

func (s *snapshot) damaged() bool { return s.broken.Load() || s.whole().broken.Load() }

// read returns an object's content as it was stored, or errDamaged.
func (s *snapshot) read(id plumbing.Hash) ([]byte, error) {
	r, holder := s.find(id)
	if holder == nil {
		holder = s
	} else {
		content := make([]byte, r.size)
		if _, err := holder.file.ReadAt(content, r.offset); err == nil && crc32.ChecksumIEEE(content) == r.crc {
			return content, nil
		}
	}
	holder.broken.Store(true)
	return nil, fmt.Errorf("%w: object %s in the cache", errDamaged, id)
}

// folder returns a tree object's entries, sorted by name. Callers share them.
func (s *snapshot) folder(id plumbing.Hash) ([]object.TreeEntry, error) {
	for in := s; in != nil; in = in.ground {
		if known, ok := in.folders.Load(id); ok {
			return known.([]object.TreeEntry), nil
		}
	}
	content, err := s.read(id)
	if err != nil {
		return nil, err
	}
	entries, err := decodeFolder(content)
	if err == nil {
		_, holder := s.find(id)
		holder.folders.Store(id, entries)
	}
	return entries, err
}

// encoded wraps content for go-git's decoders.
func encoded(kind plumbing.ObjectType, content []byte) plumbing.EncodedObject {
	o := &plumbing.MemoryObject{}
	o.SetType(kind)
	_, _ = o.Write(content) // appending to memory cannot fail
	return o
}
