package gitsource

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func TestTreeIsAFileSystem(t *testing.T) {
	lib, repo := smallRepo(t), gittest.NewRepo(t)
	pinned := lib.Git("rev-parse", "HEAD")
	repo.Submodule("vendor/lib", lib.URL(), pinned)
	repo.Symlink("a/link", "../a.b")
	repo.Symlink("into-submodule", "vendor/lib/f")
	repo.Write(files{"run": "#!/bin/sh"})
	must(t, os.Chmod(filepath.Join(repo.Dir, "run"), 0o755))
	// Git sorts the folder a after a.b; fs.ReadDir must not.
	repo.Commit("First", files{"a/b/c": "1", "a.b": "2", "é ü/empty": ""})
	tree := mustPoll(t, newSource(t), Remote{URL: repo.URL()})

	must(t, fstest.TestFS(tree, "a/b/c", "a.b", "a/link", "é ü/empty", "vendor/lib/f", "into-submodule"))
	if info, err := tree.Stat("run"); err != nil || info.Mode() != 0o755 {
		t.Errorf("run: %v, %v", info, err)
	}
	for name, want := range map[string]string{
		".":            repo.Git("rev-parse", "HEAD^{tree}"),
		"a/b":          repo.Git("rev-parse", "HEAD:a/b"),
		"a/link":       repo.Git("rev-parse", "HEAD:a.b"),
		"vendor/lib":   pinned,
		"vendor/lib/f": lib.Git("rev-parse", "HEAD:f"),
	} {
		if got, err := tree.Digest(name); err != nil || got != want {
			t.Errorf("Digest(%q) = %s, %v; want %s", name, got, err, want)
		}
	}
	for name, kind := range map[string]error{"nope": fs.ErrNotExist, "a.b/c": fs.ErrNotExist, "../a": fs.ErrInvalid, "/a": fs.ErrInvalid} {
		_, err := tree.Digest(name)
		wantError(t, err, kind, name)
	}
}

func TestLinksStayInsideTheTree(t *testing.T) {
	repo := gittest.NewRepo(t)
	outside := filepath.Join(repo.Dir, "..", "outside")
	must(t, os.WriteFile(outside, []byte("private"), 0o600))
	for name, target := range map[string]string{
		"folder": "a/b/", "through": "folder/../f", "top": ".",
		"absolute": outside, "up": "../outside", "round": "top/../repo/a/f", "loop": "loop", "dangling": "nope",
	} {
		repo.Symlink(name, target)
	}
	repo.Commit("Links", files{"a/f": "1", "a/b/f": "2", "latin\xe9": "3"})
	tree := mustPoll(t, newSource(t), Remote{URL: repo.URL()})
	for name, want := range map[string]string{"folder/f": "2", "through": "1", "top/top/a/f": "1", "latin\xe9": "3"} {
		if got, err := tree.ReadFile(name); err != nil || string(got) != want {
			t.Errorf("%s = %q, %v", name, got, err)
		}
	}
	for name, kind := range map[string]error{
		"absolute": ErrOutsideTree, "up": ErrOutsideTree, "round": ErrOutsideTree, "loop": errLinkLoop, "dangling": fs.ErrNotExist,
	} {
		_, err := tree.ReadFile(name)
		wantError(t, err, kind, name)
		_, err = tree.ReadLink(name)
		must(t, err)
	}
}

func TestAmbiguousNamesAreRefused(t *testing.T) {
	repo := smallRepo(t)
	blob := "100644 blob " + repo.Git("rev-parse", "HEAD:f") + "\t"
	for _, entries := range []string{blob + "..\n", blob + "f\n" + blob + "f\n"} {
		repo.Git("update-ref", "HEAD", repo.Git("commit-tree", "-m", "Odd", repo.GitInput(strings.NewReader(entries), "mktree")))
		_, err := poll(t, newSource(t), Remote{URL: repo.URL()})
		wantError(t, err, nil, "git fsck")
	}
}

// The oracle is go-git's decoder.
func FuzzFolder(f *testing.F) {
	id := strings.Repeat("\x00\x01", 10)
	f.Add([]byte("100664 a.b\x00" + id + "40000 a\x00" + id + "120000 l\x00" + id + "160000 s p\x00" + id + "100755 x\x00" + id))
	f.Fuzz(func(t *testing.T, content []byte) {
		got, err := decodeFolder(content)
		if err != nil {
			return
		}
		var want object.Tree
		must(t, want.Decode(encoded(plumbing.TreeObject, content)))
		slices.SortFunc(want.Entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
		if !slices.Equal(got, want.Entries) {
			t.Fatalf("entries = %v, want %v", got, want.Entries)
		}
	})
}
