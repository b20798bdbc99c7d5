package gitsource

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// enterprise simulates GitHub Enterprise Server in front of git http-backend, for installation 7 of app 42.
type enterprise struct {
	url      string
	caBundle []byte
	key      *rsa.PrivateKey
	git      http.Handler

	mu       sync.Mutex
	lifetime time.Duration
	issued   int
	valid    map[string]bool
	// public lets git be read without a token, and quoting makes it fail with the request's credentials.
	public, quoting bool
}

func newEnterprise(t *testing.T) *enterprise {
	backend, err := url.Parse(gittest.NewHTTPServer(t, gittest.HTTPOptions{}).BaseURL)
	must(t, err)
	e := &enterprise{key: newRSAKey(t), git: httputil.NewSingleHostReverseProxy(backend), lifetime: time.Hour, valid: map[string]bool{}}
	server := httptest.NewTLSServer(e)
	t.Cleanup(server.Close)
	e.url, e.caBundle = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return e
}

func newRSAKey(t *testing.T) *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	return key
}

func pemOf(key *rsa.PrivateKey) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func (e *enterprise) remote(repo *gittest.Repo) Remote {
	return Remote{URL: e.url + repo.Dir, CABundle: e.caBundle, Credentials: Credentials{GitHubApp: GitHubApp{ID: 42, InstallationID: 7, PrivateKey: pemOf(e.key)}}}
}

func (e *enterprise) change(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
}

func (e *enterprise) wantIssued(t *testing.T, want int) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.issued != want {
		t.Fatalf("%d tokens were issued, want %d", e.issued, want)
	}
}

func (e *enterprise) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	user, token, _ := r.BasicAuth()
	switch {
	case strings.HasPrefix(r.URL.Path, "/api/"):
		e.issue(w, r)
	case !e.public && (user != "x-access-token" || !e.valid[token]):
		http.Error(w, "refused "+token, http.StatusUnauthorized)
	case e.quoting:
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_ = pktline.NewEncoder(w).EncodeString("ERR quoted " + token + " " + r.Header.Get("Authorization"))
	default:
		e.git.ServeHTTP(w, r)
	}
}

func (e *enterprise) issue(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch {
	case !e.accepts(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
		http.Error(w, "marker "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	case r.Method != http.MethodPost || r.URL.Path != "/api/v3/app/installations/7/access_tokens":
		http.NotFound(w, r)
	case strings.TrimSpace(string(body)) != `{"permissions":{"contents":"read"}}`:
		w.WriteHeader(http.StatusUnprocessableEntity)
	default:
		e.issued++
		token := fmt.Sprint("ghs_marker", e.issued)
		e.valid[token] = true
		w.WriteHeader(http.StatusCreated)
		_, _ = fmt.Fprintf(w, `{"token":%q,"expires_at":%q}`, token, time.Now().Add(e.lifetime).Format(time.RFC3339))
	}
}

// accepts checks a JWT by GitHub's rules, without the library that made it.
func (e *enterprise) accepts(jwt string) bool {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return false
	}
	var fields struct {
		Alg string `json:"alg"`
		Iss string `json:"iss"`
		Iat int64  `json:"iat"`
		Exp int64  `json:"exp"`
	}
	for _, part := range parts[:2] {
		if text, err := base64.RawURLEncoding.DecodeString(part); err != nil || json.Unmarshal(text, &fields) != nil {
			return false
		}
	}
	signature, err := base64.RawURLEncoding.DecodeString(parts[2])
	digest, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return err == nil && rsa.VerifyPKCS1v15(&e.key.PublicKey, crypto.SHA256, digest[:], signature) == nil &&
		fields.Alg == "RS256" && fields.Iss == "42" && fields.Iat <= now && now < fields.Exp && fields.Exp <= now+600
}

func TestGitHubAppTokensAreKeptAndRenewed(t *testing.T) {
	e, s := newEnterprise(t), newSource(t)
	r := e.remote(smallRepo(t))
	r.Credentials.GitHubApp.PrivateKey = "\ufeff" + strings.ReplaceAll(pemOf(e.key), "\n", "\r\n")
	wantFiles(t, mustPoll(t, s, r), files{"f": "1"})
	mustPoll(t, s, r)
	e.wantIssued(t, 1)

	e.change(func() { clear(e.valid); e.lifetime = 30 * time.Second })
	_, err := s.Resolve(t.Context(), r) // The revoked token is replaced at once,
	must(t, err)
	e.wantIssued(t, 2)
	e.change(func() { e.lifetime = time.Hour })
	mustPoll(t, s, r) // and the one that is about to expire before it is refused.
	mustPoll(t, s, r)
	e.wantIssued(t, 3)
}

func TestGitHubAppTokensStayWithTheirHost(t *testing.T) {
	e, elsewhere := newEnterprise(t), gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	top, lib := smallRepo(t), smallRepo(t)
	commit := strings.TrimSpace(lib.Git("rev-parse", "HEAD"))
	top.Submodule("near", e.url+lib.Dir, commit)
	top.Submodule("far", elsewhere.URL(lib), commit)
	top.Commit("Add submodules", nil)
	tree := mustPoll(t, newSource(t), e.remote(top))
	for _, name := range []string{"near/f", "far/f"} {
		_, err := tree.ReadFile(name)
		must(t, err)
	}
	e.wantIssued(t, 1)
	if counts := elsewhere.Counts(); counts.Listings == 0 || counts.WithCredentials > 0 {
		t.Fatalf("the other host counted %+v", counts)
	}

	unnamed, s := e.remote(lib), newSource(t)
	unnamed.Credentials.Unnamed = true
	e.change(func() { e.public = true })
	mustPoll(t, s, unnamed)
	e.wantIssued(t, 1)
	e.change(func() { e.public = false })
	mustPoll(t, s, unnamed)
	mustPoll(t, s, unnamed)
	e.wantIssued(t, 2)
}

func TestGitHubAppFailuresNameTheCauseAndNoSecret(t *testing.T) {
	e, repo := newEnterprise(t), smallRepo(t)
	e.quoting = true
	for hint, spoil := range map[string]func(*Remote){
		"check the app's ID":          func(r *Remote) { r.Credentials.GitHubApp.PrivateKey = pemOf(newRSAKey(t)) },
		"check the installation's ID": func(r *Remote) { r.Credentials.GitHubApp.InstallationID = 8 },
		"private key cannot be read":  func(r *Remote) { r.Credentials.GitHubApp.PrivateKey = "marker" },
		"give the server's CA bundle": func(r *Remote) { r.CABundle = nil },
		"does not work over SSH":      func(r *Remote) { r.URL = strings.Replace(r.URL, "https://", "ssh://git@", 1) },
		"quoted *** Basic ***":        func(*Remote) {},
	} {
		r := e.remote(repo)
		spoil(&r)
		_, err := newSource(t).Resolve(t.Context(), r)
		if err == nil || !strings.Contains(err.Error(), hint) || strings.HasPrefix(hint, "check") && !errors.Is(err, ErrCredentials) {
			t.Fatalf("got %v, want %q", err, hint)
		}
		wantNoMarker(t, err.Error())
	}
}

func TestGitHubAPIOfAHost(t *testing.T) {
	for repo, want := range map[string]string{
		"https://GitHub.com/shop/deploy.git":         "https://api.github.com",
		"https://www.github.com/shop/deploy":         "https://api.github.com",
		"https://shop.ghe.com/shop/deploy":           "https://api.shop.ghe.com",
		"https://git.example.com/shop/deploy":        "https://git.example.com/api/v3",
		"https://github.com.example.com:8443/deploy": "https://github.com.example.com:8443/api/v3",
	} {
		at, err := parseURL(repo)
		must(t, err)
		if got := at.githubAPI(); got != want {
			t.Errorf("%s: got %s, want %s", repo, got, want)
		}
	}
}
