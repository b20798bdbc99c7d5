package chartsource

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// Each result is the repository, the folder and the ref, after "file" if the address may be one.
var kustomizeForms = map[string]string{
	"https://git.example.com/a/b//base/x?ref=v1+x&timeout=90s": "https://git.example.com/a/b base/x v1+x",
	"https://git.example.com/a/group/b.git/base?version=v2":    "https://git.example.com/a/group/b.git base v2",
	"https://git.example.com/a/b.git?version=v2&ref=v1":        "https://git.example.com/a/b.git . v1",
	"https://git.example.com/a/b/base/?ref=release/1":          "file https://git.example.com/a/b base release/1",
	"https://git.example.com/a/a.github.io/base":               "file https://git.example.com/a/a.github.io base",
	"https://git.example.com/a/b//x/../base/a.yaml":            "https://git.example.com/a/b base/a.yaml",
	"https://git.example.com/a/project/_git/b/base":            "https://git.example.com/a/project/_git/b base",
	"https://git.example.com/a/project/_git/b//base":           "https://git.example.com/a/project/_git/b base",
	"GIT::https://git.example.com/a/b/base":                    "https://git.example.com/a/b base",
	"git::https://git.example.com/b":                           "https://git.example.com/b .",
	"github.com/a/b/config/default?ref=v1&submodules=false":    "https://github.com/a/b.git config/default v1",
	"GitHub.com:a/b":                            "https://github.com/a/b.git .",
	"gitlab.com/a/group/b//base":                "https://gitlab.com/a/group/b.git base",
	"git@git.example.com:a/b/base?ref=main":     "git@git.example.com:a/b base main",
	"git@git.example.com/a/b.git//base":         "git@git.example.com:a/b.git base",
	"git::git@git.example.com:b.git":            "git@git.example.com:b.git .",
	"ssh://git@git.example.com:2222/a/b/base":   "ssh://git@git.example.com:2222/a/b base",
	"ssh://git@github.com:a/b.git/base":         "git@github.com:a/b.git base",
	"file:///srv/git/b//base?ref=v1":            "file:///srv/git/b base v1",
	"file:///srv/git/b":                         "file:///srv/git/b .",
	"https://example.com/a/b/v1/install.YAML?x": "file",
	"https://example.com/install":               "file",
	"https://example.com/a/b/raw?token=1":       "file",
	"https://git.example.com/a/b//../x":         "invalid",
	"https://git.example.com/a/b//base?rev=v1":  "invalid",
	"oci://example.com/a/b":                     "invalid",
	"s3::https://example.com/a/b":               "invalid",
	"github.com/a":                              "invalid",
	"https:/example.com/a.yaml":                 "invalid",
}

func TestKustomizeForms(t *testing.T) {
	for address, want := range kustomizeForms {
		var got []string
		r, err := parseKustomize(address)
		if errors.Is(err, ErrInvalid) {
			got, r = []string{"invalid"}, &remoteResource{}
		}
		if r.file != nil {
			got = append(got, "file")
		}
		if r.base != nil {
			got = append(got, r.base.url, r.base.dir, r.base.ref)
		}
		if got := strings.TrimSpace(strings.Join(got, " ")); got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func FuzzParseKustomize(f *testing.F) {
	for address := range kustomizeForms {
		f.Add(address)
	}
	f.Fuzz(func(t *testing.T, address string) {
		r, err := parseKustomize(address)
		if err != nil {
			return
		}
		if r.file == nil && r.base == nil || r.base != nil && slices.Contains(strings.Split(r.base.dir, "/"), "..") {
			t.Errorf("got %+v", r)
		}
	})
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

func kustomized(t *testing.T, text string, limits bundle.Limits) *bundle.Deployment {
	t.Helper()
	files := map[string]string{"app/fleet.yaml": "", "app/kustomization.yaml": text, "app/own.yaml": configMap("own")}
	scan, err := bundle.Discover(t.Context(), tree(files), bundle.Repo{Name: "shop", Paths: []string{"app"}, Limits: limits})
	check(t, err)
	d, err := scan.Bundles[0].For(bundle.Cluster{})
	check(t, err)
	return d
}

func wantObjects(t *testing.T, env bundle.Env, text, want string) *bundle.Rendered {
	t.Helper()
	rendered, err := kustomized(t, text, bundle.Limits{}).Render(t.Context(), env)
	check(t, err)
	var names []string
	for _, object := range rendered.Objects {
		names = append(names, object.GetName())
	}
	if slices.Sort(names); strings.Join(names, " ") != want {
		t.Errorf("%s: got %v, want %s", text, names, want)
	}
	return rendered
}

func wantFailure(t *testing.T, env bundle.Env, text string, parts ...string) {
	t.Helper()
	_, err := kustomized(t, text, bundle.Limits{}).Render(t.Context(), env)
	for _, part := range append(parts, "app/kustomization.yaml:1: ") {
		if err == nil || !strings.Contains(err.Error(), part) || showsPassword(err.Error()) {
			t.Errorf("%s: got %v, want %q and no password", text, err, part)
		}
	}
}

func resources(addresses ...string) string {
	return "resources: ['" + strings.Join(addresses, "', '") + "']\n"
}

func baseRepo(t *testing.T) (repo *gittest.Repo, first string) {
	repo = gittest.NewRepo(t)
	repo.Symlink("base/linked.yaml", "../shared/linked.yaml")
	first = repo.Commit("First", map[string]string{
		"base/kustomization.yml":     "resources: [a.yaml, linked.yaml]",
		"base/a.yaml":                configMap("one"),
		"shared/linked.yaml":         configMap("linked"),
		"envs/prod/Kustomization":    "resources: [../../base]\nnamePrefix: prod-",
		"suffix/kustomization.yaml":  "kind: Component\nnameSuffix: -x",
		"escapes/kustomization.yaml": "resources: [../../app]",
		"broken/kustomization.yaml":  "resources: [a.yaml]",
		"broken/a.yaml":              "# a\na: [",
	})
	repo.Git("tag", "v1")
	repo.Commit("Second", map[string]string{"base/a.yaml": configMap("two")})
	return repo, first
}

func TestRemoteBases(t *testing.T) {
	repo, first := baseRepo(t)
	server := gittest.NewHTTPServer(t, gittest.HTTPOptions{TLS: true, Username: "reader", Password: password})
	access := Access{Default: Credentials{Username: "reader", Password: password, CABundle: server.CABundle}}
	url := server.URL(repo)
	wantFailure(t, bundle.Env{Charts: fresh(t, access)}, resources(url+"//base"), "helmRepoURLRegex is empty")
	if n := server.Counts().WithCredentials; n != 0 {
		t.Errorf("the server got credentials %d times", n)
	}

	access.URLRegex = server.BaseURL
	env := bundle.Env{Charts: fresh(t, access)}
	repo.Git("branch", "v1")
	for text, want := range map[string]string{
		resources("own.yaml", url+"//base"):                             "linked own two",
		resources(url + "//base?ref=v1"):                                "linked one", // As for git fetch, the tag wins.
		"bases: ['git::" + url + "//envs/prod?version=" + first + "']":  "prod-linked prod-one",
		resources(url+"//base", url+"//envs/prod"):                      "linked prod-linked prod-two two",
		resources(url + "//base/a.yaml"):                                "two",
		resources("own.yaml") + "components: ['" + url + "//suffix']\n": "own-x",
	} {
		wantObjects(t, env, text, want)
	}
	rendered := wantObjects(t, env, "# The base:\n"+resources(url+"//base")+"namePrefix: my-", "my-linked my-two")
	if got := rendered.Objects[0].Position(); got != "app/kustomization.yaml:2" {
		t.Errorf("the object is said to come from %s", got)
	}

	withPassword := strings.Replace(url, "://", "://reader:"+password+"@", 1)
	wantFailure(t, env, resources(withPassword+"//broken"), "in "+url+"//broken: broken/a.yaml:2:")
	wantFailure(t, env, resources(withPassword+"//gone"), "the commit has no gone")
	wantFailure(t, env, resources(url+"//shared"), "has no kustomization.yaml")
	wantFailure(t, env, resources(url+"//escapes"), "outside the repository")
	wantFailure(t, env, resources(url+"//base?ref=v9"), "v9")
	wantFailure(t, env, "patches: [{path: '"+url+"//base'}]", "this is a folder")
	wantFailure(t, env, "transformers: ['"+url+"//base']", "cannot be remote")
	_, err := kustomized(t, resources(url+"//base"), bundle.Limits{ChartBytes: 100}).Render(t.Context(), env)
	if err == nil || !strings.Contains(err.Error(), "--max-chart-size") {
		t.Errorf("got %v for a base above the limit", err)
	}
}

func TestABaseOnTheGitReposHostGetsItsCredentials(t *testing.T) {
	repo, _ := baseRepo(t)
	private := gittest.HTTPOptions{Username: "reader", Password: password}
	server, other := gittest.NewHTTPServer(t, private), gittest.NewHTTPServer(t, private)
	public, viaSSH := gittest.NewHTTPServer(t, gittest.HTTPOptions{}), gittest.NewSSHServer(t)
	own := func(url string, c gitsource.Credentials) Access {
		return Access{Repo: gitsource.Remote{URL: url, Credentials: c}}
	}
	env := func(access Access) bundle.Env { return bundle.Env{Charts: fresh(t, access)} }
	login, base := gitsource.Credentials{Username: "reader", Password: password}, resources(server.URL(repo)+"//base")

	access := own(server.BaseURL+"/shop.git", login)
	pins := wantObjects(t, env(access), base, "linked two").Pins
	wantObjects(t, bundle.Env{Charts: fresh(t, access), Pins: pins}, base, "linked two")
	wantObjects(t, env(own(strings.Replace(access.Repo.URL, "://", "://reader:"+password+"@", 1), gitsource.Credentials{})), base, "linked two")
	key := gitsource.Credentials{SSHKey: viaSSH.ClientKey, KnownHosts: viaSSH.KnownHosts}
	wantObjects(t, env(own(viaSSH.URL(repo)+"-shop", key)), resources(viaSSH.URL(repo)+"//base"), "linked two")

	wantObjects(t, env(own(public.BaseURL+"/shop.git", login)), resources(public.URL(repo)+"//base"), "linked two")
	wantFailure(t, env(access), resources(other.URL(repo)+"//base"), "helmSecretName")
	if n := other.Counts().WithCredentials + public.Counts().WithCredentials; n != 0 {
		t.Errorf("another port or a public base got credentials %d times", n)
	}
	if _, err := fresh(t, access).Fetch(t.Context(), bundle.ChartRef{Chart: "git::" + server.URL(repo)}); !errors.Is(err, ErrCredentials) {
		t.Errorf("got %v for a chart, which has only the Helm Secret", err)
	}

	// Either Secret may be the one that fits.
	access.Default, access.URLRegex = Credentials{Username: "charts", Password: "for-another-server"}, ".*"
	wantObjects(t, env(access), base, "linked two")
	access.Repo.Credentials.Username = "stranger"
	wantFailure(t, env(access), base, "the GitRepo's own credentials too")
	access.Default = Credentials{Username: "reader", Password: password}
	wantObjects(t, env(access), base, "linked two")
}

func TestARemoteBaseOverSSH(t *testing.T) {
	repo, _ := baseRepo(t)
	server := gittest.NewSSHServer(t)
	access := Access{Default: Credentials{SSHKey: server.ClientKey, KnownHosts: server.KnownHosts}, URLRegex: "ssh://"}
	wantObjects(t, bundle.Env{Charts: fresh(t, access)}, resources(server.URL(repo)+"//base?ref=v1"), "linked one")
}

func TestRemoteBasesArePinned(t *testing.T) {
	inner, _ := baseRepo(t)
	outer, server := gittest.NewRepo(t), gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	files := charttest.NewRepository(t, charttest.Options{})
	commit := outer.Commit("First", map[string]string{"kustomization.yaml": resources(server.URL(inner)+"//base", files.Put("a.yaml", []byte(configMap("file"))))})
	text := resources(server.URL(outer) + "//")
	pinsNow := func() []bundle.Pin {
		pins, err := kustomized(t, text, bundle.Limits{}).Pins(t.Context(), bundle.Env{Charts: fresh(t, Access{})})
		check(t, err)
		return pins
	}
	pins := pinsNow()
	if len(pins) != 3 || pins[0].Version != commit || kustomized(t, text, bundle.Limits{}).Origin(t.Context()) == "" {
		t.Fatalf("got %+v, want the two bases and the file", pins)
	}
	inner.Commit("Elsewhere", map[string]string{"README.md": "Not read."})
	if again := pinsNow(); again[1].Digest != pins[1].Digest || again[1].Version == pins[1].Version {
		t.Errorf("a commit beside the base turned %+v into %+v", pins[1], again[1])
	}

	inner.Commit("Third", map[string]string{"base/a.yaml": configMap("three")})
	wantObjects(t, bundle.Env{Charts: fresh(t, Access{})}, text, "file linked three")
	if rendered := wantObjects(t, bundle.Env{Charts: fresh(t, Access{}), Pins: pins}, text, "file linked two"); !slices.Equal(rendered.Pins, pins) {
		t.Errorf("the render used %+v, and the list was %+v", rendered.Pins, pins)
	}
	files.Put("a.yaml", []byte(configMap("changed")))
	wantFailure(t, bundle.Env{Charts: fresh(t, Access{}), Pins: pins}, text, bundle.ErrRepublished.Error())
}

func TestLocalBases(t *testing.T) {
	inner, _ := baseRepo(t)
	outer, server := gittest.NewRepo(t), gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	outer.Commit("First", map[string]string{
		"plain/kustomization.yaml":  resources(inner.URL() + "//base"),
		"forced/kustomization.yaml": resources("Git::FILE://" + inner.Dir + "//base"),
	})
	local := bundle.Env{Charts: fresh(t, Access{AllowLocal: true})}
	wantFailure(t, bundle.Env{Charts: fresh(t, Access{})}, resources(inner.URL()+"//base"), "only a local repository")
	for _, dir := range []string{"//plain", "//forced"} {
		wantObjects(t, local, resources(outer.URL()+dir), "linked two")
		wantFailure(t, local, resources(server.URL(outer)+dir), "a remote base cannot name a file:// URL")
	}
}

func TestCyclesAndLimitsOfRemoteBases(t *testing.T) {
	repo := gittest.NewRepo(t)
	files := map[string]string{
		"a/kustomization.yaml":  resources(repo.URL() + "//b"),
		"b/kustomization.yaml":  resources(repo.URL() + "//a"),
		"11/kustomization.yaml": resources("end.yaml"),
		"11/end.yaml":           configMap("end"),
	}
	for i := range 11 {
		files[fmt.Sprint(i, "/kustomization.yaml")] = resources(fmt.Sprint(repo.URL(), "//", i+1))
	}
	repo.Commit("First", files)
	env := bundle.Env{Charts: fresh(t, Access{AllowLocal: true})}
	wantFailure(t, env, resources(repo.URL()+"//a"), "includes itself")
	wantObjects(t, env, resources(repo.URL()+"//2"), "end")
	_, err := kustomized(t, resources(repo.URL()+"//1"), bundle.Limits{}).Pins(t.Context(), env)
	if err == nil || !strings.Contains(err.Error(), "nested more than 10 deep") {
		t.Errorf("got %v for eleven bases", err)
	}

	url, many := charttest.NewRepository(t, charttest.Options{}).Put("a.yaml", []byte("# none")), []string{}
	for i := range 101 {
		many = append(many, fmt.Sprint(url, "?", i))
	}
	wantFailure(t, env, resources(many...), "resources[100]", "more than 100")
}

func TestRemoteFiles(t *testing.T) {
	r := charttest.NewRepository(t, private)
	env := bundle.Env{Charts: fresh(t, accessTo(&r.Server))}
	url := r.Put("v1/install.yaml", []byte("\ufeff"+strings.ReplaceAll(configMap("a")+"---\n"+configMap("b"), "\n", "\r\n")))
	wantObjects(t, env, resources(url+"?token="+password, r.Put("files/c/raw", []byte(configMap("c")))+"?ref=main"), "a b c")
	patch := r.Put("patch.json", []byte(`[{"op": "replace", "path": "/metadata/name", "value": "patched"}]`))
	wantObjects(t, env, resources("own.yaml")+"patches: [{target: {name: own}, path: '"+patch+"'}]", "patched")

	wantFailure(t, bundle.Env{Charts: fresh(t, Access{CABundle: r.CABundle})}, resources(url), "no credentials were given")
	wantFailure(t, env, resources(r.URL+"/gone.yaml?token="+password), "404")
	wantFailure(t, env, resources(r.Put("blob/a.yaml", []byte("\n<!DOCTYPE html><title>a.yaml</title>"))), "a web page")
	wantFailure(t, env, resources(r.Put("empty.yaml", []byte("\n"))), "is empty")
	wantFailure(t, env, resources(r.Put("bad.yaml", []byte("a: b"))+"?token="+password), r.URL+"/bad.yaml:1:", "no apiVersion")
	wantFailure(t, env, resources(r.URL+"/owner/repo/base"), "as a file", "as a repository")
	wantFailure(t, env, resources(r.URL+"/owner/repo/base?rev="+password), "as a file", "the only parameters are ref")
}

// Nothing in the address says whether it is a file or a folder in a repository.
func TestAnAddressThatIsNoFileIsARepository(t *testing.T) {
	repo, _ := baseRepo(t)
	git, front := gittest.NewHTTPServer(t, gittest.HTTPOptions{}), charttest.NewRepository(t, charttest.Options{})
	front.Redirect("owner/repo/info/refs", git.URL(repo)+"/info/refs?service=git-upload-pack")
	front.Put("owner/repo/envs/prod", []byte("<html>Sign in</html>"))
	env := bundle.Env{Charts: fresh(t, Access{})}
	wantObjects(t, env, resources(front.URL+"/owner/repo/envs/prod?ref=v1"), "prod-linked prod-one")
	text := resources(front.URL + "/owner/repo/base")
	pins := wantObjects(t, env, text, "linked two").Pins

	front.Handle("owner/repo/base", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a pinned repository was tried as a file") }))
	wantObjects(t, bundle.Env{Charts: fresh(t, Access{}), Pins: pins}, text, "linked two")
}
