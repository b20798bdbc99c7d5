package gitsource

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// A checkout would hide a miss by asking go-git, so the packs are asked directly.
func TestLocalPacksAgreeWithGit(t *testing.T) {
	repo := newWideRepo(t, 20, 100)
	for _, byOffset := range []string{"true", "false"} {
		repo.Git("-c", "repack.useDeltaBaseOffset="+byOffset, "repack", "-adfq")
		// This puts offsets from 1000 on into the table of large ones.
		name, err := filepath.Glob(filepath.Join(repo.Dir, ".git/objects/pack/*.pack"))
		must(t, errors.Join(err, os.Remove(strings.TrimSuffix(name[0], "pack")+"idx")))
		repo.Git("index-pack", "--index-version=2,1000", name[0])
		packs := openLocalPacks(osfs.New(filepath.Join(repo.Dir, ".git")), Limits{})
		defer packs.close()
		for id := range strings.FieldsSeq(repo.Git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")) {
			if found, err := packs.get(plumbing.NewHash(id)); err != nil || found.Hash().String() != id {
				t.Fatalf("object %s: %v", id, err)
			}
		}
		if _, err := packs.get(plumbing.Hash{}); !errors.Is(err, plumbing.ErrObjectNotFound) || len(packs.bases) == 0 {
			t.Errorf("an absent object gives %v, after %d deltas", err, len(packs.bases))
		}
	}
}

func TestBadDeltasInALocalPackAreRefused(t *testing.T) {
	commit, base := plumbing.Hash{1}, plumbing.Hash{2}
	for name, c := range map[string]struct {
		base   []byte
		kind   error
		phrase string
	}{
		"a loop":      {deltaEntry(t, commit), errDamaged, "a delta has no base"},
		"a huge base": {entryHeader(plumbing.CommitObject, 129<<20), ErrLimit, "an object of 129Mi"},
	} {
		t.Run(name, func(t *testing.T) {
			repo := smallRepo(t)
			addPack(t, repo, map[plumbing.Hash][]byte{commit: deltaEntry(t, base), base: c.base})
			_, err := newSource(t).Checkout(t.Context(), Remote{URL: repo.URL()}, commit.String())
			wantError(t, err, c.kind, c.phrase)
		})
	}
}

// entryHeader starts an entry of a pack.
func entryHeader(kind plumbing.ObjectType, size int) []byte {
	return binary.AppendUvarint([]byte{0x80 | byte(kind)<<4 | byte(size&15)}, uint64(size>>4))
}

// deltaEntry is an entry of a pack that makes one byte out of base.
func deltaEntry(t *testing.T, base plumbing.Hash) []byte {
	delta := []byte{1, 1, 1, 'x'}
	entry := bytes.NewBuffer(append(entryHeader(plumbing.REFDeltaObject, len(delta)), base[:]...))
	deflater := zlib.NewWriter(entry)
	_, err := deflater.Write(delta)
	must(t, errors.Join(err, deflater.Close()))
	return entry.Bytes()
}

// addPack writes a pack and its index without git, which would check the entries.
func addPack(t *testing.T, repo *gittest.Repo, entries map[plumbing.Hash][]byte) {
	var writer idxfile.Writer
	data := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(entries)))
	for id, entry := range entries {
		writer.Add(id, uint64(len(data)), 0)
		data = append(data, entry...)
	}
	sum := plumbing.Hash(sha1.Sum(data))
	must(t, writer.OnFooter(sum))
	index, err := writer.Index()
	must(t, err)
	var indexFile bytes.Buffer
	_, err = idxfile.NewEncoder(&indexFile).Encode(index)
	must(t, err)
	name := filepath.Join(repo.Dir, ".git/objects/pack", "pack-"+sum.String())
	must(t, os.WriteFile(name+".pack", append(data, sum[:]...), 0o600))
	must(t, os.WriteFile(name+".idx", indexFile.Bytes(), 0o600))
}

// BenchmarkLocalPacks copies a commit out of a local repository, with
// localPacks and with go-git alone. The commit changes one file and has
// arrived as a pack, or it is the first that the cache sees.
func BenchmarkLocalPacks(b *testing.B) {
	for _, history := range []int{1, 10_000, 100_000} {
		repo := newWideRepo(b, 100, history)
		repo.Git("config", "fastimport.unpackLimit", "0")
		s, at := newSource(b), &location{path: repo.Dir}
		previous, err := s.fetchLocal(b.Context(), at, plumbing.NewHash(repo.Git("rev-parse", "HEAD")), nil)
		must(b, err)
		repo.change()
		commit := plumbing.NewHash(repo.Git("rev-parse", "HEAD"))

		own := func(base *snapshot) (*snapshot, error) { return s.fetchLocal(b.Context(), at, commit, base) }
		goGit := func(base *snapshot) (*snapshot, error) {
			return withLocal(b.Context(), at, func(repo *filesystem.Storage) (*snapshot, error) {
				return s.store(b.Context(), at, commit, base, func(id plumbing.Hash) (plumbing.EncodedObject, error) {
					return repo.EncodedObject(plumbing.AnyObject, id)
				})
			})
		}
		for _, c := range []struct {
			name  string
			fetch func(*snapshot) (*snapshot, error)
			base  *snapshot
		}{
			{"one change/localPacks", own, previous},
			{"one change/go-git", goGit, previous},
			{"first checkout/localPacks", own, nil},
			{"first checkout/go-git", goGit, nil},
		} {
			b.Run(fmt.Sprintf("history=%d/%s", history, c.name), func(b *testing.B) {
				b.ReportAllocs()
				before := ownCPU(b)
				for b.Loop() {
					_, err := c.fetch(c.base)
					must(b, err)
				}
				b.ReportMetric((ownCPU(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}
