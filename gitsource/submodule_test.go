package gitsource

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func TestNestedAndRelativeSubmodules(t *testing.T) {
	everywhere(t, func(t *testing.T, h host) {
		dir := t.TempDir()
		leaf := gittest.NewRepoAt(t, filepath.Join(dir, "libs/leaf"))
		middle := gittest.NewRepoAt(t, filepath.Join(dir, "libs/middle"))
		top := gittest.NewRepoAt(t, filepath.Join(dir, "top"))
		older, newer := leaf.Commit("Older", files{"f": "older"}), leaf.Commit("Newer", files{"f": "newer"})
		middle.Submodule("leaf", "../leaf", older)
		top.Submodule("deps/middle", "../libs/middle", middle.Commit("Middle", files{"f": "middle"}))
		top.Submodule("absolute", h.remote(leaf).URL, newer)
		top.Submodule("skipped", "../nowhere", newer)
		top.Git("config", "--file=.gitmodules", "submodule.skipped.update", "none")
		top.Commit("Top", files{"f": "top"})

		s := newSource(t)
		want := files{"f": "top", "deps/middle/f": "middle", "deps/middle/leaf/f": "older", "absolute/f": "newer"}
		tree := mustPoll(t, s, h.remote(top))
		damageAll(t, s, damages["garbage"])
		wantFiles(t, tree, want)

		leaf.Remove(".git")
		wantFiles(t, mustPoll(t, New(s.cache.dir, Limits{}), h.remote(top)), want)
		_, err := poll(t, newSource(t), h.remote(top))
		wantError(t, err, ErrRepositoryNotFound, "submodule deps/middle: ")
	})
}

func TestGitmodulesAsWindowsSavesIt(t *testing.T) {
	lib := gittest.NewRepo(t)
	commit := lib.Commit("Lib", files{"f": "lib"})
	for name, saved := range map[string]encoding.Encoding{"UTF-8": unicode.UTF8BOM, "UTF-16": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		t.Run(name, func(t *testing.T) {
			top := gittest.NewRepo(t)
			top.Submodule("lib", lib.URL(), commit)
			text, err := saved.NewEncoder().String("[submodule \"lib\"]\r\n\tpath = lib\r\n\turl = " + lib.URL() + "\r\n")
			must(t, err)
			top.Write(files{".gitmodules": text})
			top.Git("update-index", "--add", ".gitmodules")
			top.Git("update-ref", "HEAD", top.Git("commit-tree", "-m", "Top", top.Git("write-tree")))
			wantFiles(t, mustPoll(t, newSource(t), Remote{URL: top.URL()}), files{"lib/f": "lib"})
		})
	}
}

func TestUndeclaredSubmoduleIsNoEmptyFolder(t *testing.T) {
	lib := smallRepo(t)
	for name, undeclare := range map[string][]string{
		"stale path": {"config", "--file=.gitmodules", "submodule.lib.path", "../stale"},
		"no entry":   {"config", "--file=.gitmodules", "--remove-section", "submodule.lib"},
	} {
		t.Run(name, func(t *testing.T) {
			top := gittest.NewRepo(t)
			top.Submodule("lib", lib.URL(), lib.Git("rev-parse", "HEAD"))
			top.Git(undeclare...)
			top.Commit("Top", files{"f": "top"})
			tree := mustPoll(t, newSource(t), Remote{URL: top.URL()})
			_, err := tree.ReadFile("f")
			must(t, err)
			_, err = tree.ReadDir("lib")
			wantError(t, err, undeclaredError{}, "no entry in .gitmodules")
			_, err = tree.Stat("lib/f")
			wantError(t, err, undeclaredError{}, "lib/f")
		})
	}
}

func TestSubmoduleOnAnotherHostGetsNoCredentials(t *testing.T) {
	lib := smallRepo(t)
	overNetwork(t, func(t *testing.T, h host) {
		public := gittest.NewHTTPServer(t, gittest.HTTPOptions{})
		private := gittest.NewHTTPServer(t, gittest.HTTPOptions{Token: "token-marker"})
		untrusted := gittest.NewHTTPServer(t, gittest.HTTPOptions{TLS: true})
		shell := gittest.NewSSHServer(t)
		try := func(url string) error {
			top := gittest.NewRepo(t)
			top.Submodule("lib", url, lib.Git("rev-parse", "HEAD"))
			top.Commit("Top", nil)
			r := h.remote(top)
			r.Credentials.Token, r.InsecureSkipTLSVerify = "token-marker", true
			_, err := poll(t, newSource(t), r)
			return err
		}
		must(t, try(public.URL(lib)))
		wantError(t, try(private.URL(lib)), ErrCredentials, "another host")
		wantError(t, try(shell.URL(lib)), ErrCredentials, "another host")
		wantError(t, try(untrusted.URL(lib)), nil, "CA bundle")
		if n := public.Counts().WithCredentials + private.Counts().WithCredentials + shell.Counts().WithCredentials; n > 0 {
			t.Errorf("%d requests took credentials to another host", n)
		}
		err := try(strings.Replace(private.URL(lib), "://", "://user:wrong-marker@", 1))
		wantError(t, err, ErrCredentials, "submodule lib")
		wantNoMarker(t, err.Error())
	})
}

func TestRemoteRepositoryCannotHaveLocalSubmodules(t *testing.T) {
	local := smallRepo(t)
	t.Chdir(filepath.Dir(local.Dir))
	overNetwork(t, func(t *testing.T, h host) {
		for _, url := range []string{local.URL(), "FILE://" + local.Dir, local.Dir, "repo", " ./repo"} {
			top := gittest.NewRepo(t)
			top.Submodule("lib", url, local.Git("rev-parse", "HEAD"))
			top.Commit("Top", nil)
			_, err := poll(t, newSource(t), h.remote(top))
			wantError(t, err, ErrInvalidURL, "cannot have a local submodule")
		}
	})
}

func TestSubmodulesCountTowardsTheLimits(t *testing.T) {
	repo := gittest.NewRepo(t)
	commit := repo.Commit("Leaf", files{"f": noise(1, 1000)})
	for range maxSubmoduleDepth + 1 {
		repo.Submodule("self", "./", commit)
		commit = repo.Commit("Deeper", nil)
	}
	_, err := poll(t, newSource(t), Remote{URL: repo.URL()})
	wantError(t, err, ErrLimit, "nest more than")
	_, err = poll(t, New(t.TempDir(), Limits{RepoBytes: 3000}), Remote{URL: repo.URL()})
	wantError(t, err, ErrLimit, "larger than 3000;")
}
