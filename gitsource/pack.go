package gitsource

import (
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/storage/memory"
)

const packHeaderBytes = 12

// pack is a download. It lives in a temporary file until a snapshot is made
// from it.
type pack struct {
	file    *os.File
	objects *packfile.Packfile
	commits []plumbing.Hash
}

func (p *pack) close() { discard(p.file) }

// download fetches a pack, within the limits, and indexes it.
func (s *Source) download(ctx context.Context, from *session, wants []plumbing.Hash, depth int, base *snapshot) (_ *pack, err error) {
	stream, err := from.requestPack(ctx, wants, depth, base)
	if err != nil {
		return nil, err
	}
	p := &pack{}
	if p.file, err = s.cache.createTemp(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	in := &receiver{stream: stream, file: p.file, limits: s.limits}
	count, borrowed, err := inspect(in, s.limits)
	switch {
	case in.failure != nil:
		return nil, in.failure
	case errors.Is(err, ErrLimit):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("the download is malformed or cut short: %w", err)
	}
	if base != nil && len(borrowed) > 0 {
		whole, err := s.cache.createTemp()
		if err != nil {
			return nil, err
		}
		thin := p.file
		defer discard(thin)
		p.file = whole
		body := io.NewSectionReader(thin, packHeaderBytes, in.received-packHeaderBytes-sha1.Size)
		if err := thicken(whole, body, count, borrowed, base); err != nil {
			return nil, err
		}
	}
	if err := p.index(ctx); err != nil {
		return nil, fmt.Errorf("%w in the download: %w", errDamaged, err)
	}
	return p, nil
}

// receiver saves what is read through it. It keeps its own failure, whose type
// the pack scanner would lose.
type receiver struct {
	stream   io.Reader
	file     *os.File
	limits   Limits
	received int64
	failure  error
}

func (r *receiver) Read(p []byte) (int, error) {
	if r.failure != nil {
		return 0, r.failure
	}
	n, err := r.stream.Read(p)
	r.received += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure = fmt.Errorf("the download was interrupted: %w", err)
	} else if _, err := r.file.Write(p[:n]); err != nil {
		r.failure = cacheError(err)
	} else {
		r.failure = r.limits.checkRepo(r.received)
	}
	if r.failure != nil {
		return 0, r.failure
	}
	return n, err
}

// inspect checks sizes while the pack arrives, before anything is held in
// memory. It returns the number of objects, and those that deltas name by hash.
func inspect(stream io.Reader, limits Limits) (count uint32, borrowed []plumbing.Hash, err error) {
	scanner := packfile.NewScanner(stream)
	if _, count, err = scanner.Header(); err != nil {
		return 0, nil, err
	}
	if count > maxEntries {
		return 0, nil, errTooManyEntries
	}
	var total int64
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return 0, nil, err
		}
		total += header.Length
		if err := limits.checkObject(header.Length); err != nil {
			return 0, nil, err
		}
		if err := limits.checkRepo(total); err != nil {
			return 0, nil, err
		}
		var start deltaStart
		if _, _, err := scanner.NextObject(&start); err != nil {
			return 0, nil, err
		}
		if header.Type.IsDelta() {
			if err := limits.checkObject(start.resultSize()); err != nil {
				return 0, nil, err
			}
		}
		if header.Type == plumbing.REFDeltaObject {
			borrowed = append(borrowed, header.Reference)
		}
	}
	_, err = scanner.Checksum()
	return count, borrowed, err
}

// deltaStart keeps the first bytes of a delta, which give the sizes of its
// base and its result.
type deltaStart []byte

func (d *deltaStart) Write(p []byte) (int, error) {
	*d = append(*d, p[:min(len(p), 2*binary.MaxVarintLen64-len(*d))]...)
	return len(p), nil
}

func (d *deltaStart) resultSize() int64 {
	sizes := bytes.NewReader(*d)
	_, baseErr := binary.ReadUvarint(sizes)
	size, err := binary.ReadUvarint(sizes)
	if baseErr != nil || err != nil {
		return math.MaxInt64
	}
	return int64(min(size, math.MaxInt64))
}

// thicken writes a pack that stands alone: the objects borrowed from base, and
// then the body of the thin pack. Offsets in the body are relative, so they
// stay right.
func thicken(out io.Writer, body io.Reader, count uint32, borrowed []plumbing.Hash, base *snapshot) error {
	sum := sha1.New()
	both := io.MultiWriter(out, sum)
	var ids []plumbing.Hash
	seen := map[plumbing.Hash]bool{}
	for _, id := range borrowed {
		if _, holder := base.find(id); holder != nil && !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	if _, err := both.Write(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), count+uint32(len(ids)))); err != nil {
		return cacheError(err)
	}
	for _, id := range ids {
		content, err := base.read(id)
		if err != nil {
			return err
		}
		r, _ := base.find(id)
		// go-git encodes only whole packs, so make one and cut its ends off.
		var single bytes.Buffer
		objects := memory.NewStorage()
		if _, err := objects.SetEncodedObject(encoded(r.kind, content)); err != nil {
			return err
		}
		if _, err := packfile.NewEncoder(&single, objects, false).Encode([]plumbing.Hash{id}, 0); err != nil {
			return err
		}
		if _, err := both.Write(single.Bytes()[packHeaderBytes : single.Len()-sha1.Size]); err != nil {
			return cacheError(err)
		}
	}
	if _, err := io.Copy(both, body); err != nil {
		return cacheError(err)
	}
	if _, err := out.Write(sum.Sum(nil)); err != nil {
		return cacheError(err)
	}
	return nil
}

func (p *pack) index(ctx context.Context) error {
	if _, err := p.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	observer := &indexer{cancelled: ctx.Err}
	parser, err := packfile.NewParser(packfile.NewScanner(p.file), observer)
	if err != nil {
		return err
	}
	if _, err := parser.Parse(); err != nil {
		return err
	}
	index, err := observer.Index()
	if err != nil {
		return err
	}
	p.commits = observer.commits
	p.objects = packfile.NewPackfileWithCache(index, nil, privateFile{p.file}, cache.NewObjectLRU(objectCacheSize), 0)
	return nil
}

// indexer builds a pack's index, notes its commits, and stops when told to.
type indexer struct {
	idxfile.Writer
	cancelled func() error
	kind      plumbing.ObjectType
	commits   []plumbing.Hash
}

func (i *indexer) OnInflatedObjectHeader(kind plumbing.ObjectType, _, _ int64) error {
	i.kind = kind
	return i.cancelled()
}

func (i *indexer) OnInflatedObjectContent(id plumbing.Hash, offset int64, crc uint32, content []byte) error {
	if i.kind == plumbing.CommitObject {
		i.commits = append(i.commits, id)
	}
	return i.Writer.OnInflatedObjectContent(id, offset, crc, content)
}

// privateFile is a billy.File that nobody else opens, so it needs no lock.
type privateFile struct{ *os.File }

func (privateFile) Lock() error   { return nil }
func (privateFile) Unlock() error { return nil }
