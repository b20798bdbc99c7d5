package chartsource

import (
	"encoding/base64"
	"slices"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func TestGitForms(t *testing.T) {
	for _, c := range []struct{ chart, url, dir, ref, regex string }{
		{"git::https://git.example.com/a/b//web?ref=v1+x&depth=1", "https://git.example.com/a/b", "web", "v1+x", "https://git.example.com"},
		{"git::http://git.example.com/b", "http://git.example.com/b", ".", "", "git::http://git.example.com/b$"},
		{"https://git.example.com/b.git//web/", "https://git.example.com/b.git", "web", "", "https://"},
		{"ssh://git@git.example.com:2222/b//web", "ssh://git@git.example.com:2222/b", "web", "", "ssh://git@git.example.com"},
		{"git::ssh://git@git.example.com/b", "ssh://git@git.example.com/b", ".", "", "ssh://git.example.com/"},
		{"git@git.example.com:a/b.git//web?ref=main", "git@git.example.com:a/b.git", "web", "main", "git@git.example.com:a/"},
		{"git::git@git.example.com:a/b", "git@git.example.com:a/b", ".", "", "ssh://git@git.example.com/a"},
		{"ssh::git@git.example.com:a/b//web?ref=v1", "git@git.example.com:a/b", "web", "v1", "ssh::git@git.example.com:a/"},
		{"ssh::ssh://git@git.example.com:2222/b//web", "ssh://git@git.example.com:2222/b", "web", "", "ssh://git@git.example.com:2222/"},
		{"git@git.example.com:2222:a/b//web", "git@git.example.com:2222:a/b", "web", "", "ssh://git@git.example.com:2222/a/"},
		{"git::[git@git.example.com:2222]:a/b", "[git@git.example.com:2222]:a/b", ".", "", "git@git.example.com:2222:a/"},
		{"github.com/a/b/charts/web?ref=v1", "https://github.com/a/b.git", "charts/web", "v1", "github.com/a/"},
		{"github.com/a/b.git//web", "https://github.com/a/b.git", "web", "", "https://github.com/a/"},
		{"gitlab.com/a/group/b//web", "https://gitlab.com/a/group/b.git", "web", "", "https://gitlab.com"},
		{"git::bitbucket.org/a/b", "https://bitbucket.org/a/b.git", ".", "", "bitbucket.org"},
	} {
		from, err := parseRef(bundle.ChartRef{Chart: c.chart})
		check(t, err)
		got, ok := from.(*gitChart)
		if !ok || got.url != c.url || got.dir != c.dir || got.ref != c.ref {
			t.Fatalf("%s: got %#v", c.chart, from)
		}
		for regex, want := range map[string]bool{c.regex: true, "https://other.example.com|git@git.example|ssh://gi": false} {
			allowed, err := newAllowlist(regex)
			check(t, err)
			if slices.ContainsFunc(got.spellings, allowed.allows) != want {
				t.Errorf("%s allows %s: want %t", regex, c.chart, want)
			}
		}
	}
}

func chartRepo(t *testing.T) (repo *gittest.Repo, first string) {
	repo = gittest.NewRepo(t)
	repo.Write(map[string]string{"charts/web/.helmignore": "draft.yaml\n", "charts/web/templates/draft.yaml": "{{"})
	first = repo.Commit("First", chartFiles("charts/web/", "1.0.0"))
	repo.Git("tag", "v1")
	repo.Git("branch", "old")
	repo.Write(map[string]string{"web.tgz": string(web(t, "3.0.0").Archive)})
	repo.Commit("Second", chartFiles("charts/web/", "2.0.0"))
	return repo, first
}

func TestGitOverHTTPS(t *testing.T) {
	repo, first := chartRepo(t)
	server := gittest.NewHTTPServer(t, gittest.HTTPOptions{TLS: true, Username: "reader", Password: password})
	access := Access{Default: Credentials{Username: "reader", Password: password, CABundle: server.CABundle}}
	at := func(rest string) bundle.ChartRef { return bundle.ChartRef{Chart: "git::" + server.URL(repo) + rest} }
	wantError(t, fresh(t, access), at("//charts/web"), ErrCredentials, "helmRepoURLRegex is empty")
	if n := server.Counts().WithCredentials; n != 0 {
		t.Errorf("%d requests carried credentials", n)
	}

	access.URLRegex = server.BaseURL
	f := fresh(t, access)
	wantVersion(t, f, at("//charts/web"), "2.0.0")
	wantVersion(t, f, at("//web.tgz"), "3.0.0")
	for _, ref := range []string{"v1&depth=1", "old", first[:8]} {
		wantVersion(t, f, at("//charts/web?ref="+ref), "1.0.0")
	}
	repo.Git("branch", "v1")
	wantVersion(t, f, at("//charts/web?ref=v1"), "2.0.0")
	wantVersion(t, f, at("//charts/web?ref=tags/v1"), "1.0.0")
	wantError(t, f, at(""), ErrNotFound, "name the chart's folder")
	wantError(t, f, at("//charts/db"), ErrNotFound, "charts/db/Chart.yaml")
	wantError(t, f, at("//charts/web?ref=v9"), gitsource.ErrRefNotFound, "v9")
	wantError(t, New(t.TempDir(), Limits{UnpackedBytes: 1000}).With(access), at("//charts/web"), ErrLimit, "larger than")
	repo.Commit("Third", chartFiles("charts/web/", "2.1.0"))
	wantVersion(t, f, at("//charts/web"), "2.1.0")

	server.Reset()
	wantVersion(t, f, at("//charts/web?ref="+first), "1.0.0")
	if counts := server.Counts(); counts != (gittest.Counts{}) {
		t.Errorf("a cached commit cost %+v", counts)
	}
	repo.Symlink("charts/web/values.yaml", "../../../outside.yaml")
	repo.Commit("Link", nil)
	wantError(t, f, at("//charts/web"), nil, "outside the repository")
}

func TestGitOverSSH(t *testing.T) {
	repo, _ := chartRepo(t)
	server := gittest.NewSSHServer(t)
	ref := bundle.ChartRef{Chart: server.URL(repo) + "//charts/web"}
	access := Access{Default: Credentials{SSHKey: server.ClientKey, KnownHosts: server.KnownHosts}, URLRegex: "https://"}
	wantError(t, fresh(t, access), ref, ErrCredentials, "helmRepoURLRegex does not allow")
	access.URLRegex = "ssh://git@" + server.Address
	wantVersion(t, fresh(t, access), ref, "2.0.0")

	ref.Chart += "?sshkey=" + base64.StdEncoding.EncodeToString(server.ClientKey)
	wantVersion(t, fresh(t, Access{Default: Credentials{KnownHosts: server.KnownHosts}}), ref, "2.0.0")
}

func TestGitOverOpenSSH(t *testing.T) {
	repo, _ := chartRepo(t)
	server := gittest.NewOpenSSH(t)
	account := server.User + "@" + server.Address
	access := Access{Default: Credentials{SSHKey: server.ClientKey, KnownHosts: server.KnownHosts}, URLRegex: "ssh://" + account + "/"}
	for _, url := range []string{"ssh::" + server.URL(repo), "ssh::" + account + ":" + repo.Dir, account + ":" + repo.Dir} {
		wantVersion(t, fresh(t, access), bundle.ChartRef{Chart: url + "//charts/web?ref=v1"}, "1.0.0")
	}
	// The key is for one port of the host.
	access.URLRegex = "ssh://" + server.User + "@127.0.0.1:1/"
	wantError(t, fresh(t, access), bundle.ChartRef{Chart: account + ":" + repo.Dir}, ErrCredentials, "helmRepoURLRegex does not allow")
}

func TestLocalGitNeedsTheSwitch(t *testing.T) {
	repo, _ := chartRepo(t)
	source, ref := New(t.TempDir(), Limits{}), bundle.ChartRef{Chart: "git::" + repo.URL() + "//charts/web"}
	wantVersion(t, source.With(Access{AllowLocal: true}), ref, "2.0.0")
	wantError(t, source.With(Access{}), ref, ErrInvalid, "only a local repository")
}
