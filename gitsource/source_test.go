package gitsource

import (
	"errors"
	"io/fs"
	"maps"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

type files = map[string]string

// host is one way to reach a repository. Its traffic is nil for local ones.
type host struct {
	remote  func(*gittest.Repo) Remote
	traffic *gittest.Traffic
}

func overNetwork(t *testing.T, test func(*testing.T, host)) {
	t.Run("https", func(t *testing.T) {
		server := gittest.NewHTTPServer(t, gittest.HTTPOptions{TLS: true, Token: "token-marker"})
		test(t, host{traffic: &server.Traffic, remote: func(r *gittest.Repo) Remote {
			return Remote{URL: server.URL(r), CABundle: server.CABundle, Credentials: Credentials{Token: "token-marker"}}
		}})
	})
	t.Run("ssh", func(t *testing.T) {
		server := gittest.NewSSHServer(t)
		test(t, host{traffic: &server.Traffic, remote: func(r *gittest.Repo) Remote {
			return Remote{URL: server.URL(r), Credentials: Credentials{SSHKey: server.ClientKey, KnownHosts: server.KnownHosts}}
		}})
	})
}

func everywhere(t *testing.T, test func(*testing.T, host)) {
	t.Run("file", func(t *testing.T) {
		test(t, host{remote: func(r *gittest.Repo) Remote { return Remote{URL: r.URL()} }})
	})
	overNetwork(t, test)
}

func newSource(t testing.TB) *Source { return New(t.TempDir(), Limits{}) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func poll(t testing.TB, s *Source, r Remote) (*Tree, error) {
	commit, err := s.Resolve(t.Context(), r)
	if err != nil {
		return nil, err
	}
	return s.Checkout(t.Context(), r, commit)
}

func mustPoll(t testing.TB, s *Source, r Remote) *Tree {
	t.Helper()
	tree, err := poll(t, s, r)
	must(t, err)
	return tree
}

func readAll(tree *Tree) (files, error) {
	got := files{}
	return got, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == ".gitmodules" {
			return err
		}
		content, err := tree.ReadFile(name)
		got[name] = string(content)
		return err
	})
}

func wantFiles(t *testing.T, tree *Tree, want files) {
	t.Helper()
	got, err := readAll(tree)
	must(t, err)
	if !maps.Equal(got, want) {
		t.Fatalf("files = %.60q, want %.60q", got, want)
	}
}

func wantError(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("error = %v, want %v with %q", err, kind, phrase)
	}
}

func TestPollingFollowsCommitsWithoutAGitProgram(t *testing.T) {
	t.Setenv("PATH", "")
	everywhere(t, func(t *testing.T, h host) {
		repo, s := gittest.NewRepo(t), newSource(t)
		repo.Commit("First", files{"a/x": "1", "b": "2", "empty": ""})
		first := mustPoll(t, s, h.remote(repo))
		repo.Remove("b")
		hash := repo.Commit("Second\n\nBody.", files{"a/x": "3"})
		second := mustPoll(t, s, h.remote(repo))

		wantFiles(t, first, files{"a/x": "1", "b": "2", "empty": ""})
		wantFiles(t, second, files{"a/x": "3", "empty": ""})
		if c := second.Commit(); c.Hash != hash || c.Author != "Test" || c.Message != "Second\n\nBody." || c.Time.IsZero() {
			t.Errorf("commit = %+v", c)
		}
	})
}
