package gitsource

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	neturl "net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"golang.org/x/crypto/ssh"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func smallRepo(t *testing.T) *gittest.Repo {
	repo := gittest.NewRepo(t)
	repo.Commit("First", files{"f": "1"})
	return repo
}

func wantNoMarker(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "marker") || strings.Contains(text, "\x1b") {
		t.Fatalf("a secret or an escape shows in %.300q", text)
	}
}

func TestHTTPCredentials(t *testing.T) {
	server := gittest.NewHTTPServer(t, gittest.HTTPOptions{Username: "deploy", Password: "p@ss/marker", Token: "token-marker"})
	url := server.URL(smallRepo(t))
	with := func(userinfo string) string { return strings.Replace(url, "://", "://"+userinfo+"@", 1) }
	for _, r := range []Remote{
		{URL: url, Credentials: Credentials{Username: "deploy", Password: "p@ss/marker\n"}},
		{URL: url, Credentials: Credentials{Token: "token-marker\n"}},
		{URL: with("deploy:p%40ss%2Fmarker")},
		{URL: with("deploy"), Credentials: Credentials{Password: "p@ss/marker"}},
		{URL: with("deploy:stale-marker"), Credentials: Credentials{Token: "token-marker"}},
	} {
		s := newSource(t)
		wantFiles(t, mustPoll(t, s, r), files{"f": "1"})
		for _, file := range s.cache.list() {
			content, err := os.ReadFile(filepath.Join(s.cache.dir, file.Name()))
			must(t, err)
			// The file holds hashes, so any one byte may occur in it, an escape too.
			if strings.Contains(file.Name()+string(content), "marker") {
				t.Fatalf("a secret is stored in %s", file.Name())
			}
		}
	}
	for _, r := range []Remote{
		{URL: url, Credentials: Credentials{Username: "deploy", Password: "wrong-marker"}},
		{URL: url, Credentials: Credentials{Token: "wrong-marker"}},
		{URL: with("deploy:wrong-marker")},
		{URL: with("wrong-marker")},
	} {
		_, err := poll(t, newSource(t), r)
		wantError(t, err, ErrCredentials, "check that the password or token")
		wantNoMarker(t, fmt.Sprintf("%+v", err))
	}
	_, err := poll(t, newSource(t), Remote{URL: url})
	wantError(t, err, ErrCredentials, "none were given")
}

func TestServerMessagesAreCleaned(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/page") {
			_, _ = fmt.Fprint(w, "<html>Sign in</html>")
			return
		}
		authorization := strings.TrimPrefix(r.Header.Get("Authorization"), "Basic ")
		_, password, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_ = pktline.NewEncoder(w).Encodef("ERR \x1b[2Jexpired: %s %s", password, authorization)
	}))
	_, err := poll(t, newSource(t), Remote{URL: server.URL + "/page"})
	wantError(t, err, nil, "sign-in page")
	_, err = poll(t, newSource(t), Remote{URL: server.URL, Credentials: Credentials{Token: "marker"}})
	server.Close()
	wantError(t, err, nil, "expired: *** ***")
	wantNoMarker(t, err.Error())
}

func TestRedirectsCarryCredentialsOnlyToTheSameHost(t *testing.T) {
	repo := smallRepo(t)
	public := gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	private := gittest.NewHTTPServer(t, gittest.HTTPOptions{Token: "marker"})
	redirect := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target := map[string]string{"/public/info/refs": public.URL(repo), "/private/info/refs": private.URL(repo), "/moved/info/refs": "/public"}
		if _, _, ok := r.BasicAuth(); !ok {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.Redirect(w, r, target[r.URL.Path]+"/info/refs?"+r.URL.RawQuery, http.StatusFound)
	})
	plain, encrypted := httptest.NewServer(redirect), httptest.NewTLSServer(redirect)
	defer plain.Close()
	defer encrypted.Close()
	token := Credentials{Token: "marker"}

	wantFiles(t, mustPoll(t, newSource(t), Remote{URL: plain.URL + "/moved", Credentials: token}), files{"f": "1"})
	_, err := poll(t, newSource(t), Remote{URL: plain.URL + "/private", Credentials: token})
	wantError(t, err, ErrCredentials, "use the final URL")
	_, err = poll(t, newSource(t), Remote{URL: encrypted.URL + "/public", Credentials: token, InsecureSkipTLSVerify: true})
	wantError(t, err, nil, "unencrypted")
	if n := public.Counts().WithCredentials + private.Counts().WithCredentials; n > 0 {
		t.Errorf("%d requests took credentials to another host", n)
	}
}

func TestUnnamedCredentialsWaitToBeAskedFor(t *testing.T) {
	lib, top := smallRepo(t), gittest.NewRepo(t)
	public := gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	private := gittest.NewHTTPServer(t, gittest.HTTPOptions{Token: "marker"})
	ownToken := gittest.NewHTTPServer(t, gittest.HTTPOptions{Token: "own"})
	unnamed := Credentials{Token: "marker", Unnamed: true}

	for _, server := range []*gittest.HTTPServer{public, private, ownToken} {
		top.Submodule("lib", server.URL(lib), lib.Git("rev-parse", "HEAD"))
		top.Commit("Top", nil)
		url := server.URL(top)
		if server == ownToken {
			url = strings.Replace(url, "://", "://me:own@", 1)
		}
		tree := mustPoll(t, newSource(t), Remote{URL: url, Credentials: unnamed})
		_, err := fs.Stat(tree, "lib/f")
		must(t, err)
	}
	if n := public.Counts().WithCredentials; n > 0 {
		t.Errorf("a server that did not ask was sent credentials %d times", n)
	}
	if c := ownToken.Counts(); c.WithCredentials != c.Listings+c.Fetches {
		t.Errorf("the URL's own password was held back: %+v", c)
	}

	// No other answer asks for them, nor does a 401 from where a redirect leads.
	for _, c := range []struct {
		code int
		says string
	}{{http.StatusForbidden, "clientSecretName"}, {http.StatusNotFound, "clientSecretName"}, {http.StatusFound, "use the final URL"}} {
		public.AnswerWith(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", private.BaseURL+r.URL.RequestURI())
			w.WriteHeader(c.code)
		})
		_, err := poll(t, newSource(t), Remote{URL: public.URL(lib), Credentials: unnamed})
		wantError(t, err, nil, c.says)
		if n := public.Counts().WithCredentials; n > 0 {
			t.Errorf("after HTTP %d, credentials were sent %d times", c.code, n)
		}
	}

	// A server may list its refs to anybody, and ask only before it sends objects.
	target, err := neturl.Parse(private.BaseURL)
	must(t, err)
	public.AnswerWith(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			r.SetBasicAuth("proxy", "marker")
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	})
	wantFiles(t, mustPoll(t, newSource(t), Remote{URL: public.URL(lib), Credentials: unnamed}), files{"f": "1"})
}

func TestCertificatesAreChecked(t *testing.T) {
	server := gittest.NewHTTPServer(t, gittest.HTTPOptions{TLS: true})
	other := gittest.NewHTTPServer(t, gittest.HTTPOptions{TLS: true})
	s, url := newSource(t), server.URL(smallRepo(t))
	// One Source throughout: a kept connection must not outlive its settings.
	mustPoll(t, s, Remote{URL: url, InsecureSkipTLSVerify: true})
	_, err := poll(t, s, Remote{URL: url})
	wantError(t, err, nil, "give the server's CA bundle")
	mustPoll(t, s, Remote{URL: url, CABundle: server.CABundle})
	_, err = poll(t, s, Remote{URL: url, CABundle: other.CABundle})
	wantError(t, err, nil, "give the server's CA bundle")
	_, err = poll(t, s, Remote{URL: url, CABundle: []byte("text")})
	wantError(t, err, nil, "PEM")
}

func TestSSHCredentials(t *testing.T) {
	server, other := gittest.NewSSHServer(t), gittest.NewSSHServer(t)
	repo := gittest.NewRepoAt(t, filepath.Join(t.TempDir(), "it's a repo"))
	repo.Commit("First", nil)
	key, err := ssh.ParseRawPrivateKey(server.ClientKey)
	must(t, err)
	block, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("marker"))
	must(t, err)
	locked := pem.EncodeToMemory(block)
	try := func(c Credentials) error {
		c.KnownHosts = server.KnownHosts
		_, err := newSource(t).Resolve(t.Context(), Remote{URL: server.URL(repo), Credentials: c})
		wantNoMarker(t, fmt.Sprint(err))
		return err
	}
	must(t, try(Credentials{SSHKey: locked, SSHKeyPassphrase: "marker"}))
	must(t, try(Credentials{Password: server.Password}))
	wantError(t, try(Credentials{SSHKey: locked}), ErrCredentials, "passphrase")
	wantError(t, try(Credentials{SSHKey: locked, SSHKeyPassphrase: "wrong-marker"}), ErrCredentials, "passphrase")
	wantError(t, try(Credentials{SSHKey: other.ClientKey}), ErrCredentials, "deploy keys")
	wantError(t, try(Credentials{Password: "marker"}), ErrCredentials, "check the password")
	wantError(t, try(Credentials{SSHKey: []byte("marker")}), ErrCredentials, "cannot be read")
	wantError(t, try(Credentials{}), ErrCredentials, "none were given")
}

func TestHostKeysAreAlwaysChecked(t *testing.T) {
	server, other := gittest.NewSSHServer(t), gittest.NewSSHServer(t)
	home, url := t.TempDir(), server.URL(smallRepo(t))
	t.Setenv("HOME", home)
	t.Setenv("SSH_KNOWN_HOSTS", "")
	try := func(knownHosts []byte) error {
		_, err := poll(t, newSource(t), Remote{
			URL: url, InsecureSkipTLSVerify: true,
			Credentials: Credentials{SSHKey: server.ClientKey, KnownHosts: knownHosts},
		})
		return err
	}
	host, _, _ := bytes.Cut(server.KnownHosts, []byte(" "))
	_, otherKey, _ := bytes.Cut(other.KnownHosts, []byte(" "))
	wantError(t, try(nil), ErrHostKey, "known_hosts")
	wantError(t, try(other.KnownHosts), ErrHostKey, "ssh-keyscan -p")
	wantError(t, try(fmt.Appendf(nil, "%s %s", host, otherKey)), ErrHostKey, "differs from known_hosts")
	wantError(t, try([]byte("# comment\nnot a key\n")), ErrHostKey, "line 2")
	if n := server.Counts().WithCredentials; n > 0 {
		t.Errorf("an untrusted server saw credentials %d times", n)
	}
	must(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	must(t, os.WriteFile(filepath.Join(home, ".ssh", "known_hosts"), server.KnownHosts, 0o600))
	must(t, try(nil))
	wantError(t, try(other.KnownHosts), ErrHostKey, "not in known_hosts")
}

// Hosts refuse a user name without a password, even for a public repository.
func TestLoneUserNameWaitsForARefusal(t *testing.T) {
	repo, backend := smallRepo(t), gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	target, err := neturl.Parse(backend.BaseURL)
	must(t, err)
	unnamed := Credentials{Username: "me", Password: "default", Unnamed: true}
	for _, c := range []struct {
		inURL     string
		given     Credentials
		anonymous int
		admits    string
	}{
		{"me@", Credentials{}, http.StatusOK, ""},
		{"me:@", Credentials{}, http.StatusOK, ""},
		{"", Credentials{Username: "me"}, http.StatusOK, ""},
		{"me@", unnamed, http.StatusOK, ""},
		{"me@", unnamed, http.StatusUnauthorized, "me:default"},
		{"me@", unnamed, http.StatusNotFound, "me:default"},
		{"token@", Credentials{}, http.StatusUnauthorized, "token:"},
		{"token@", Credentials{}, http.StatusForbidden, "token:"},
		{"token@", unnamed, http.StatusNotFound, "token:"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch user, password, given := r.BasicAuth(); {
			case !given && c.anonymous != http.StatusOK:
				w.WriteHeader(c.anonymous)
			case given && user+":"+password != c.admits:
				w.WriteHeader(http.StatusUnauthorized)
			default:
				httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
			}
		}))
		url := strings.Replace(server.URL, "://", "://"+c.inURL, 1) + repo.Dir
		if c.anonymous == http.StatusOK {
			repo.Git("ls-remote", url)
		}
		if _, err := poll(t, newSource(t), Remote{URL: url, Credentials: c.given}); err != nil {
			t.Errorf("%+v: %v", c, err)
		}
		server.Close()
	}
}
