package gitsource

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func rewrite(change func([]byte) []byte) func(string) error {
	return func(path string) error {
		content, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(path, change(content), 0o600))
	}
}

var damages = map[string]func(path string) error{
	"truncated":      rewrite(func(b []byte) []byte { return b[:len(b)/2] }),
	"emptied":        rewrite(func([]byte) []byte { return nil }),
	"garbage":        rewrite(func(b []byte) []byte { return []byte(noise(9, len(b))) }),
	"changed file":   rewrite(func(b []byte) []byte { return bytes.Replace(b, []byte("replicas: 3"), []byte("replicas: 0"), 1) }),
	"changed commit": rewrite(func(b []byte) []byte { b[0]++; return b }),
	"changed index":  rewrite(func(b []byte) []byte { b[len(b)-footerBytes-20]++; return b }),
	"folder gone":    func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	"now a folder":   func(path string) error { return errors.Join(os.Remove(path), os.MkdirAll(path+"/x", 0o700)) },
}

func damageAll(t *testing.T, s *Source, damage func(string) error) {
	t.Helper()
	for _, file := range s.cache.list() {
		must(t, damage(filepath.Join(s.cache.dir, file.Name())))
	}
}

func TestDamagedCacheHeals(t *testing.T) {
	repo := gittest.NewRepo(t)
	want := files{"app/a": "replicas: 3" + noise(1, 5000), "b": "same"}
	next := files{"app/a": want["app/a"] + "more", "b": "same"}
	repo.Commit("First", want)
	repo.Git("branch", "first")
	repo.Commit("Second", next)
	everywhere(t, func(t *testing.T, h host) {
		first := h.remote(repo)
		first.Branch = "first"
		for name, damage := range damages {
			t.Run(name, func(t *testing.T) {
				s := newSource(t)
				tree := mustPoll(t, s, first)
				damageAll(t, s, damage)
				wantFiles(t, tree, want) // found late

				mustPoll(t, New(s.cache.dir, Limits{}), first)
				damageAll(t, s, damage)
				wantFiles(t, mustPoll(t, New(s.cache.dir, Limits{}), first), want) // found after a restart

				damageAll(t, s, damage)
				wantFiles(t, mustPoll(t, New(s.cache.dir, Limits{}), h.remote(repo)), next) // found in the base of a fetch

				// Only one file is damaged: a layer, or its ground.
				for i := range 2 {
					s := newSource(t)
					mustPoll(t, s, first)
					tree := mustPoll(t, s, h.remote(repo))
					must(t, damage(filepath.Join(s.cache.dir, s.cache.list()[i].Name())))
					wantFiles(t, mustPoll(t, New(s.cache.dir, Limits{}), h.remote(repo)), next)
					wantFiles(t, tree, next)
				}
			})
		}
	})
}

func TestDamageThatCannotHealIsNotAMissingFile(t *testing.T) {
	overNetwork(t, func(t *testing.T, h host) {
		repo, s := smallRepo(t), newSource(t)
		tree := mustPoll(t, s, h.remote(repo))
		damageAll(t, s, damages["emptied"])
		h.traffic.Reset()
		h.traffic.CutAfter(0)
		for range 3 {
			_, err := tree.ReadFile("f")
			wantError(t, err, errDamaged, "fetching it again failed")
			if errors.Is(err, fs.ErrNotExist) {
				t.Fatalf("%v reads as an absent file", err)
			}
		}
		if !s.Spoiled() || s.Spoiled() {
			t.Error("the source does not tell of the failed reads exactly once")
		}
		wantTraffic(t, h.traffic, 1, 0)
		wantFiles(t, mustPoll(t, s, h.remote(repo)), files{"f": "1"})
	})
}

func TestIncompleteRepositoryGivesNoTree(t *testing.T) {
	repo := smallRepo(t)
	id := repo.Git("rev-parse", "HEAD:f")
	repo.Remove(filepath.Join(".git/objects", id[:2], id[2:]))
	everywhere(t, func(t *testing.T, h host) {
		_, err := poll(t, newSource(t), h.remote(repo))
		wantError(t, err, nil, repo.Dir)
	})
}

func TestChangedURLUsesNothingFromTheOldOne(t *testing.T) {
	everywhere(t, func(t *testing.T, h host) {
		other, s := gittest.NewRepo(t), newSource(t)
		other.Commit("Other", files{"g": "2"})
		old := mustPoll(t, s, h.remote(smallRepo(t)))
		wantFiles(t, mustPoll(t, s, h.remote(other)), files{"g": "2"})
		_, err := s.Checkout(t.Context(), h.remote(other), old.Commit().Hash)
		wantError(t, err, ErrRefNotFound, old.Commit().Hash)
	})
}

func TestCacheIsBounded(t *testing.T) {
	repo, s := gittest.NewRepo(t), newSource(t)
	repo.History(30)
	plant := func(name string, size int64) {
		path := filepath.Join(s.cache.dir, name)
		must(t, errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, size), os.Chtimes(path, time.Time{}, time.Now().Add(-2*time.Hour))))
	}
	plant("plumbline-1.tmp", 0)
	plant("not-ours", 0)
	plant(fmt.Sprintf("%032x-%040x.snapshot", 0, 0), spareBytes+1)
	var trees []*Tree
	for commit := range strings.FieldsSeq(repo.Git("rev-list", "--reverse", "HEAD")) {
		trees = append(trees, mustPoll(t, s, Remote{URL: repo.URL(), Revision: commit}))
	}
	if n := len(s.cache.list()); n != 2+sparePerRepository+1 {
		t.Errorf("the cache holds %d files", n)
	}
	for i := range 2 * spareSnapshots {
		plant(fmt.Sprintf("%032x-%040x.snapshot", i, 0), 0) // earlier URLs
	}
	mustPoll(t, s, Remote{URL: repo.URL()})
	if n := len(s.cache.list()); n != 2+spareSnapshots+1 {
		t.Errorf("the cache holds %d files", n)
	}
	repo.Remove(".git")
	for i, tree := range trees {
		wantFiles(t, tree, files{"counter": fmt.Sprintln(i + 1)})
	}
}

func TestUnwritableCacheSaysSo(t *testing.T) {
	repo := smallRepo(t)
	_, err := poll(t, New(filepath.Join(repo.Dir, "f"), Limits{}), Remote{URL: repo.URL()})
	wantError(t, err, nil, "choose a writable cache folder")
}

// The disk is full for as long as it holds a snapshot, and then for good.
func TestFullDiskIsCleared(t *testing.T) {
	everywhere(t, func(t *testing.T, h host) {
		repo, s, forGood := gittest.NewRepo(t), newSource(t), false
		s.cache.create = func(dir, pattern string) (*os.File, error) {
			if !forGood && !slices.ContainsFunc(s.cache.list(), func(f fs.FileInfo) bool { return snapshotName.MatchString(f.Name()) }) {
				return os.CreateTemp(dir, pattern)
			}
			fd, err := syscall.Open("/dev/full", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
			return os.NewFile(uintptr(fd), filepath.Join(dir, "full")), err // The file of this name will be removed.
		}
		for _, want := range []files{{"a": "first"}, {"a": "second"}} {
			repo.Commit("Change", want)
			wantFiles(t, mustPoll(t, s, h.remote(repo)), want)
		}
		repo.Commit("Change", files{"a": "third"})
		forGood = true
		_, err := poll(t, s, h.remote(repo))
		wantError(t, err, syscall.ENOSPC, "free some space")
	})
}

// The test runs itself in two more processes, which fetch, evict and read in
// the same folder, each from several goroutines.
func TestProcessesShareOneCache(t *testing.T) {
	const variable = "PLUMBLINE_TEST_SHARED_CACHE"
	var wait sync.WaitGroup
	defer wait.Wait()
	if job := strings.Split(os.Getenv(variable), "\n"); len(job) > 2 {
		s, r, commits := New(job[0], Limits{}), Remote{URL: job[1]}, job[2:]
		for worker := range 3 {
			wait.Go(func() {
				for step := range commits {
					i := (step + 7*worker) % len(commits)
					var got files
					tree, err := s.Checkout(t.Context(), r, commits[i])
					if err == nil {
						got, err = readAll(tree)
					}
					if err != nil || got["counter"] != fmt.Sprintln(i+1) {
						t.Errorf("commit %d: %v, %v", i+1, got, err)
					}
				}
			})
		}
		return
	}
	repo, server := gittest.NewRepo(t), gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	repo.History(20)
	repo.Git("config", "uploadpack.allowAnySHA1InWant", "true")
	job := t.TempDir() + "\n" + server.URL(repo) + "\n" + repo.Git("rev-list", "--reverse", "HEAD")
	for range 2 {
		wait.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), variable+"="+job)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	wait.Wait()
	if n := server.Counts().Fetches; n < 20 {
		t.Errorf("the processes fetched only %d times", n)
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add([]byte("abc"), encodeIndex([]record{{id: plumbing.Hash{1}, kind: plumbing.BlobObject, size: 3}}, footer{})[:recordBytes])
	f.Fuzz(func(t *testing.T, objects, index []byte) {
		// With a true footer, the input gets past the checksum.
		for _, file := range [][]byte{objects, append(bytes.Clone(objects), appendFooter(bytes.Clone(index), footer{})...)} {
			snap, err := readSnapshot(bytes.NewReader(file), int64(len(file)))
			if err != nil {
				continue
			}
			for raw := range slices.Chunk(snap.index, recordBytes) {
				r := decodeRecord(raw)
				if r.offset+r.size > int64(len(file)) {
					t.Fatalf("record %+v lies outside the file", r)
				}
				_, _ = snap.folder(r.id)
			}
		}
	})
}
