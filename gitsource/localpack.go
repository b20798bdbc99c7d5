package gitsource

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"sort"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	indexHeader = "\xfftOc\x00\x00\x00\x02"
	// indexIDs is where the ids start: after the header, and the number of
	// ids up to each first byte.
	indexIDs = int64(len(indexHeader)) + 256*4
	// maxDeltaChain is above git's own limit, and ends a loop of deltas.
	maxDeltaChain = 5000
)

// localPacks reads the packs of a local repository. Unlike go-git, it holds a
// delta's base to the limit on objects, and ends a loop of deltas.
//
// It also searches the indexes on disk, where go-git would first load an entry
// for each object of the whole history. After 100,000 commits, a packed commit
// that changes one file costs 1 ms of processor time and allocates 0.1 MB,
// against go-git's 20 ms and 9 MB (BenchmarkLocalPacks).
type localPacks struct {
	limits Limits
	packs  []*localPack
	// bases holds the objects that deltas were last applied to.
	bases     map[packPlace]unpacked
	baseBytes int
}

type localPack struct {
	index, data billy.File
	fanout      []byte
	scanner     *packfile.Scanner
}

type packPlace struct {
	pack   *localPack
	offset int64
}

type unpacked struct {
	kind    plumbing.ObjectType
	content []byte
}

func openLocalPacks(gitDir billy.Filesystem, limits Limits) *localPacks {
	l := &localPacks{limits: limits, bases: map[packPlace]unpacked{}}
	files, _ := gitDir.ReadDir("objects/pack")
	for _, file := range files {
		name, ok := strings.CutSuffix(path.Join("objects/pack", file.Name()), ".idx")
		if !ok {
			continue
		}
		index, err := gitDir.Open(name + ".idx")
		if err != nil {
			continue
		}
		start := make([]byte, indexIDs)
		_, _ = index.ReadAt(start, 0) // a short file finds nothing
		fanout, ok := bytes.CutPrefix(start, []byte(indexHeader))
		if ok {
			if data, err := gitDir.Open(name + ".pack"); err == nil {
				l.packs = append(l.packs, &localPack{index: index, data: data, fanout: fanout})
				continue
			}
		}
		_ = index.Close()
	}
	return l
}

func (l *localPacks) close() {
	for _, p := range l.packs {
		_, _ = p.index.Close(), p.data.Close() // they were only read
	}
}

// get does not check that the content matches id.
func (l *localPacks) get(id plumbing.Hash) (plumbing.EncodedObject, error) {
	for _, p := range l.packs {
		if offset, ok := p.find(id); ok {
			found, err := l.unpack(packPlace{p, offset}, 0)
			return encoded(found.kind, found.content), err
		}
	}
	return nil, plumbing.ErrObjectNotFound
}

// find returns an object's offset. After the ids, an index has a checksum and
// an offset for each, and then the offsets that need more than 31 bits.
func (p *localPack) find(id plumbing.Hash) (int64, bool) {
	upTo := func(first int) int64 {
		if first < 0 {
			return 0
		}
		return int64(binary.BigEndian.Uint32(p.fanout[4*first:]))
	}
	var buffer plumbing.Hash
	ok := true
	read := func(offset int64, n int) []byte {
		if _, err := p.index.ReadAt(buffer[:n], indexIDs+offset); err != nil {
			ok = false
		}
		return buffer[:n]
	}
	first, count := upTo(int(id[0])-1), upTo(255)
	i, found := sort.Find(int(upTo(int(id[0]))-first), func(i int) int { return bytes.Compare(id[:], read(20*(first+int64(i)), 20)) })
	if !found {
		return 0, false
	}
	offset := int64(binary.BigEndian.Uint32(read(24*count+4*(first+int64(i)), 4)))
	if offset >= 1<<31 {
		offset = int64(binary.BigEndian.Uint64(read(28*count+8*(offset-1<<31), 8)))
	}
	return offset, ok
}

func (l *localPacks) unpack(at packPlace, chain int) (result unpacked, err error) {
	if known, ok := l.bases[at]; ok {
		return known, nil
	}
	p := at.pack
	if p.scanner == nil {
		p.scanner = packfile.NewScanner(p.data)
	}
	header, err := p.scanner.SeekObjectHeader(at.offset)
	if err != nil {
		return result, err
	}
	if err := l.limits.checkObject(header.Length); err != nil {
		return result, err
	}
	if !header.Type.IsDelta() {
		content, err := p.inflate(header)
		return unpacked{header.Type, content}, err
	}
	baseAt, ok := packPlace{p, header.OffsetReference}, true
	if header.Type == plumbing.REFDeltaObject {
		baseAt.offset, ok = p.find(header.Reference)
	}
	if !ok || chain == maxDeltaChain {
		return result, errors.New("a delta has no base")
	}
	// The base comes first, so that a chain never holds more than one delta.
	base, err := l.unpack(baseAt, chain+1)
	if err != nil {
		return result, err
	}
	l.remember(baseAt, base)
	if _, err := p.scanner.SeekObjectHeader(at.offset); err != nil {
		return result, err
	}
	delta, err := p.inflate(header)
	if err != nil {
		return result, err
	}
	if err := l.limits.checkObject((*deltaStart)(&delta).resultSize()); err != nil {
		return result, err
	}
	content, err := packfile.PatchDelta(base.content, delta)
	return unpacked{base.kind, content}, err
}

// inflate reads the object whose header the scanner has just passed.
func (p *localPack) inflate(header *packfile.ObjectHeader) ([]byte, error) {
	reader, err := p.scanner.ReadObject()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	content := make([]byte, max(header.Length, 0))
	_, err = io.ReadFull(reader, content)
	return content, err
}

func (l *localPacks) remember(at packPlace, base unpacked) {
	if _, known := l.bases[at]; known {
		return
	}
	if l.baseBytes += len(base.content); l.baseBytes > int(objectCacheSize) {
		clear(l.bases)
		l.baseBytes = len(base.content)
	}
	l.bases[at] = base
}
