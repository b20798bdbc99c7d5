package gitsource

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func TestEveryKindOfRefResolves(t *testing.T) {
	repo := gittest.NewRepo(t)
	old := repo.Commit("Old", files{"f": "old"})
	tagged := repo.Commit("Tagged", files{"f": "tagged"})
	repo.Git("tag", "light")
	repo.Git("tag", "-a", "-m", "Release", "v1")
	repo.Git("tag", "-a", "-m", "Tag of a tag", "nested", "v1")
	annotated := repo.Commit("Annotated only", files{"f": "annotated"})
	repo.Git("tag", "-a", "-m", "Release", "v2")
	side := repo.Commit("Side", files{"f": "side"})
	repo.Git("branch", "team/side")
	repo.Git("branch", "v1") // a tag wins over a branch
	tip := repo.Commit("Tip", files{"f": "tip"})

	cases := []struct{ branch, revision, commit, content string }{
		{"", "", tip, "tip"},
		{"team/side", "", side, "side"},
		{"refs/heads/team/side", "", side, "side"},
		{"v1", "", side, "side"},
		{"main", "light", tagged, "tagged"},
		{"", "v1", tagged, "tagged"},
		{"", "refs/tags/v2", annotated, "annotated"},
		{"", "nested", tagged, "tagged"},
		{"", "team/side", side, "side"},
		{"", strings.ToUpper(old), old, "old"},
		{"", old[:7], old, "old"},
		{"", tip[:8], tip, "tip"},
	}
	for _, layout := range []string{"loose", "packed"} {
		if layout == "packed" {
			repo.Git("gc", "--quiet")
		}
		t.Run(layout, func(t *testing.T) {
			everywhere(t, func(t *testing.T, h host) {
				for _, c := range cases {
					r := h.remote(repo)
					r.Branch, r.Revision = c.branch, c.revision
					tree := mustPoll(t, newSource(t), r)
					if got := tree.Commit().Hash; got != c.commit {
						t.Errorf("%+v resolved to %s", c, got)
					}
					wantFiles(t, tree, files{"f": c.content})
				}
			})
		})
	}
}

// The oracle is git, in a clone of the repository.
func TestRevisionsMeanWhatTheyDoInGit(t *testing.T) {
	repo := smallRepo(t)
	repo.Git("tag", "-a", "-m", "Release", "v1")
	repo.Git("tag", "-a", "-m", "Tag of a tag", "nested", "v1")
	repo.Commit("Second", nil)
	repo.Git("branch", "v1")
	repo.Git("branch", "tags/v1")
	repo.Git("branch", "heads") // It is not the folder refs/heads.
	repo.Git("update-ref", "refs/pull/1/head", repo.Commit("Third", nil))
	repo.Commit("Fourth", nil)
	clone := t.TempDir()
	repo.Git("clone", "--quiet", ".", clone)
	repo.Git("-C", clone, "fetch", "--quiet", "--update-head-ok", "origin", "refs/*:refs/*")
	tag, nested := repo.Git("rev-parse", "refs/tags/v1"), repo.Git("rev-parse", "nested")
	everywhere(t, func(t *testing.T, h host) {
		listing, err := newSource(t).List(t.Context(), h.remote(repo))
		must(t, err)
		for _, revision := range []string{
			"v1", "tags/v1", "heads/v1", "heads/tags/v1", "heads", "pull/1/head", "origin/v1", "origin/HEAD",
			tag, strings.ToUpper(tag), tag[:9], nested, nested[:9],
		} {
			r := h.remote(repo)
			r.Revision = revision
			want := repo.Git("-C", clone, "rev-parse", revision+"^{commit}")
			listed, err := listing.Resolve(t.Context(), r)
			if got := mustPoll(t, newSource(t), r).Commit().Hash; got != want || listed != want {
				t.Errorf("%s is %s, and by a listing %s (%v); git says %s", revision, got, listed, err, want)
			}
		}
		for revision, ref := range map[string]string{"v1": "refs/heads/v1", "nested": "refs/tags/nested"} {
			r := h.remote(repo)
			r.Revision, r.PreferBranch = revision, true
			if got, err := listing.Resolve(t.Context(), r); got != repo.Git("rev-parse", ref+"^{commit}") {
				t.Errorf("with PreferBranch, %s is %s (%v)", revision, got, err)
			}
		}
	})
}

func TestHashOfATagThatIsPushedLater(t *testing.T) {
	overNetwork(t, func(t *testing.T, h host) {
		repo, s := smallRepo(t), newSource(t)
		repo.Git("tag", "-a", "-m", "Release", "v1")
		r := h.remote(repo)
		r.Revision = repo.Git("rev-parse", "v1")
		repo.Git("tag", "--delete", "v1")
		_, err := poll(t, s, r)
		wantError(t, err, ErrRefNotFound, "push it")
		repo.Git("update-ref", "refs/tags/v1", r.Revision)
		_, err = poll(t, s, r)
		wantError(t, err, ErrRefNotFound, "is a tag of the commit")
		wantFiles(t, mustPoll(t, s, r), files{"f": "1"})
		h.traffic.Reset()
		mustPoll(t, s, r)
		wantTraffic(t, h.traffic, 0, 0)
	})
}

func TestMissingThingsHaveTypedErrors(t *testing.T) {
	everywhere(t, func(t *testing.T, h host) {
		repo, s := gittest.NewRepo(t), newSource(t)
		try := func(branch, revision string) error {
			r := h.remote(repo)
			r.Branch, r.Revision = branch, revision
			_, err := poll(t, s, r)
			return err
		}
		wantError(t, try("", ""), ErrEmptyRepository, "push a first commit")
		wantError(t, try("main", ""), ErrEmptyRepository, "push a first commit")
		repo.Commit("First", files{"f": "1"})
		wantError(t, try("master", ""), ErrRefNotFound, "choose one of [main]")
		wantError(t, try("main/x", ""), ErrRefNotFound, "no branch")
		wantError(t, try("../../HEAD", ""), ErrRefNotFound, "no branch")
		wantError(t, try("", "v9"), ErrRefNotFound, `"v9"`)
		wantError(t, try("", "abcdef123"), ErrRefNotFound, "choose another revision")
		wantError(t, try("", strings.Repeat("a", 40)), ErrRefNotFound, "choose another revision")
		wantError(t, try("", repo.Git("rev-parse", "HEAD:f")), ErrRefNotFound, "choose another revision")
		_, err := s.Checkout(t.Context(), h.remote(repo), "main")
		wantError(t, err, nil, "not a full commit hash")
		repo.Git("symbolic-ref", "HEAD", "refs/heads/gone")
		wantError(t, try("", ""), ErrRefNotFound, "no default branch")
		repo.Remove(".git")
		wantError(t, try("", ""), ErrRepositoryNotFound, repo.Dir)
	})
}

func TestSHA256RepositoryIsRefusedByName(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.Remove(".git")
	repo.Git("init", "--quiet", "--object-format=sha256")
	repo.Commit("First", nil)
	everywhere(t, func(t *testing.T, h host) {
		_, err := poll(t, newSource(t), h.remote(repo))
		wantError(t, err, errSHA256, "SHA-1")
	})
}

func TestAmbiguousAbbreviationIsRefused(t *testing.T) {
	_, err := expand("abcd", []plumbing.Hash{{0xab, 0xcd, 1}, {0xab, 0xcd, 2}})
	wantError(t, err, nil, "give more digits")
}

func TestLocalLayouts(t *testing.T) {
	repo, dir := gittest.NewRepo(t), t.TempDir()
	repo.Commit("First", files{"f": "1"})
	repo.Git("clone", "--quiet", "--bare", ".", filepath.Join(dir, "my bare.git"))
	repo.Git("clone", "--quiet", "--shared", ".", filepath.Join(dir, "shared"))
	repo.Git("clone", "--quiet", "--depth=1", repo.URL(), filepath.Join(dir, "shallow"))
	repo.Git("worktree", "add", "--quiet", filepath.Join(dir, "linked"))
	repo.Write(files{"f": "not committed", ".git/refs/heads/main.lock": ""})
	must(t, os.Symlink(repo.Dir, filepath.Join(dir, "link")))
	t.Chdir(dir)
	for _, url := range []string{
		repo.Dir, repo.URL() + "/", repo.URL() + "/.git", "file://localhost" + repo.Dir,
		"file://" + dir + "/my%20bare.git", "my bare", "shared", "./shallow", "linked", "link",
	} {
		wantFiles(t, mustPoll(t, newSource(t), Remote{URL: url}), files{"f": "1"})
	}
	_, err := poll(t, newSource(t), Remote{URL: repo.URL(), Branch: "other"})
	wantError(t, err, ErrRefNotFound, "other")
}

func TestDamagedLocalRefDoesNotRollBack(t *testing.T) {
	repo := smallRepo(t)
	repo.Git("pack-refs", "--all")
	repo.Commit("Newer", nil)
	repo.Write(files{".git/refs/heads/main": ""})
	_, err := poll(t, newSource(t), Remote{URL: repo.URL()})
	wantError(t, err, nil, "git fsck")
}
