package registry

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const host = "hub.example.com"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newServer sends no request to the API server that it names.
func newServer(url, tlsDir string) (*Server, error) {
	return New(Config{URL: url, TLSDir: tlsDir, REST: &rest.Config{Host: "https://127.0.0.1"}, Log: slog.New(slog.DiscardHandler)})
}

func TestTheURLNamesOnlyAHost(t *testing.T) {
	for url, want := range map[string]string{
		"https://hub.example.com": "https://hub.example.com", "HTTPS://Hub.example.com:8443/": "https://hub.example.com:8443", "https://[::1]:8443": "https://[::1]:8443",
		"http://hub.example.com": "", "hub.example.com:8443": "", "https://:8443": "", "https://hub.example.com/oci": "",
		"https://u:sesame@hub.example.com": "", "https://hub.example.com?a": "", "https://hub.example.com:sesame": "",
	} {
		s, err := newServer(url, "")
		if err != nil && (want != "" || strings.Contains(err.Error(), "sesame")) || err == nil && s.url != want {
			t.Errorf("%s gives %v, %v", url, s, err)
		}
	}
}

func TestOnlyAnAgentsTokenForThisListenerCounts(t *testing.T) {
	for _, c := range []struct {
		user, audience string
		valid, want    bool
	}{
		{"system:serviceaccount:edge:agent", "ours", true, true},
		{"system:serviceaccount:edge:agent", "ours", false, false},
		{"system:serviceaccount:edge:agent", "https://kubernetes.default.svc", true, false},
		{"system:serviceaccount:edge:default", "ours", true, false},
		{"edge:agent", "ours", true, false},
	} {
		review := authenticationv1.TokenReviewStatus{Authenticated: c.valid, User: authenticationv1.UserInfo{Username: c.user}, Audiences: []string{c.audience}}
		if cluster, ok := agentOf(review, "ours"); ok != c.want || ok && cluster != "edge" {
			t.Errorf("%+v gives %q, %t", c, cluster, ok)
		}
	}
}

// oneBlob has granted a text to the cluster edge, and cannot read its manifests.
type oneBlob string

func (oneBlob) Manifest(context.Context, string, digest.Digest) (io.ReadSeeker, error) {
	return nil, errors.New("git is away")
}

func (b oneBlob) Blob(_ context.Context, cluster string, d digest.Digest) (io.ReadSeeker, error) {
	if cluster != "edge" || d != digest.FromString(string(b)) {
		return nil, ErrNotGranted
	}
	return strings.NewReader(string(b)), nil
}

func TestAnswers(t *testing.T) {
	s, err := newServer("https://"+host, "")
	must(t, err)
	for _, cluster := range []string{"edge", "other"} {
		s.agents.accepted.Set(tokenKey(cluster), cluster, time.Hour)
	}
	blob := "/v2/edge/blobs/" + digest.FromString("chart").String()
	expect := func(method, path, token string, status int, says string) {
		t.Helper()
		request, answer := httptest.NewRequestWithContext(t.Context(), method, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		s.ServeHTTP(answer, request)
		if answer.Code != status || !strings.Contains(answer.Body.String(), says) || answer.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s %s as %q gives %d %s", method, path, token, answer.Code, answer.Body)
		}
	}
	expect(http.MethodGet, blob, "edge", http.StatusServiceUnavailable, "starting")
	s.Serve(oneBlob("chart"))
	expect(http.MethodGet, "/v2/", "edge", http.StatusOK, "")
	expect(http.MethodGet, "/v2/", "", http.StatusUnauthorized, "UNAUTHORIZED")
	expect(http.MethodGet, blob, "edge", http.StatusOK, "chart")
	expect(http.MethodHead, blob, "edge", http.StatusOK, "")
	expect(http.MethodGet, blob, "", http.StatusUnauthorized, "UNAUTHORIZED")
	expect(http.MethodGet, blob, "other", http.StatusForbidden, "DENIED")
	expect(http.MethodGet, strings.Replace(blob, "edge", "other", 1), "other", http.StatusForbidden, "DENIED")
	expect(http.MethodGet, strings.Replace(blob, "blobs", "manifests", 1), "edge", http.StatusServiceUnavailable, "git is away")
	expect(http.MethodGet, "/v2/edge/manifests/latest", "edge", http.StatusBadRequest, "no tags")
	expect(http.MethodGet, "/v2/edge/tags/list", "edge", http.StatusNotFound, "only manifests and blobs")
	expect(http.MethodGet, "/v2/_catalog", "edge", http.StatusNotFound, "only manifests and blobs")
	expect(http.MethodDelete, blob, "edge", http.StatusMethodNotAllowed, "only be read")
}

// oneSecret stores the first Secret that is created. Its first Get finds none, as that of a replica which loses a race.
type oneSecret struct {
	core.SecretInterface
	stored *corev1.Secret
	asked  bool
}

func (s *oneSecret) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Secret, error) {
	if !s.asked {
		s.asked = true
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return s.stored, nil
}

func (s *oneSecret) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	if s.stored != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{}, secret.Name)
	}
	s.stored = secret
	return secret, nil
}

func TestReplicasShareTheirAuthority(t *testing.T) {
	secrets := &oneSecret{}
	first, err := loadAuthority(t.Context(), secrets)
	must(t, err)
	second, err := loadAuthority(t.Context(), &oneSecret{stored: secrets.stored})
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(first.caBundle)
	for _, name := range []string{host, "192.0.2.1", "2001:db8::1"} {
		issued, err := second.issue(name)
		must(t, err)
		leaf, err := x509.ParseCertificate(issued.certificate.Certificate[0])
		must(t, err)
		_, err = leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots})
		must(t, err)
	}
	delete(secrets.stored.Data, corev1.TLSPrivateKeyKey)
	if _, err := loadAuthority(t.Context(), secrets); err == nil || !strings.Contains(err.Error(), "delete it") {
		t.Errorf("a Secret without a key gives %v", err)
	}
}

// tlsFiles returns the files of a TLS Secret from a new authority.
func tlsFiles(t *testing.T, name string) map[string]string {
	t.Helper()
	a, err := loadAuthority(t.Context(), &oneSecret{})
	must(t, err)
	issued, err := a.issue(name)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(issued.certificate.PrivateKey)
	must(t, err)
	return map[string]string{
		"tls.crt": string(encodeCertificate(issued.certificate.Certificate[0])), "ca.crt": string(a.caBundle),
		"tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
}

func save(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestAGivenCertificate(t *testing.T) {
	type files = map[string]string
	for name, c := range map[string]struct {
		edit func(files)
		says string
	}{
		"clean": {edit: func(files) {}},
		"saved on Windows": {edit: func(f files) {
			for name, text := range f {
				f[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
			}
		}},
		"a key beside the authority": {edit: func(f files) { f["ca.crt"] += f["tls.key"] }},
		"no key":                     {func(f files) { delete(f, "tls.key") }, "tls.key"},
		"another key":                {func(f files) { f["tls.key"] = tlsFiles(t, host)["tls.key"] }, "does not match"},
		"another host": {func(f files) {
			other := tlsFiles(t, "other.example.com")
			f["tls.crt"], f["tls.key"] = other["tls.crt"], other["tls.key"]
		}, "not for the host"},
		"no authority in ca.crt": {func(f files) { f["ca.crt"] = "text" }, "holds no certificate"},
		"too many authorities":   {func(f files) { f["ca.crt"] = strings.Repeat(f["ca.crt"], 40) }, "larger than 16 KiB"},
	} {
		given := tlsFiles(t, host)
		authority := given["ca.crt"]
		c.edit(given)
		switch s, err := newServer("https://"+host, save(t, t.TempDir(), given)); {
		case (err != nil) != (c.says != ""), err != nil && !strings.Contains(err.Error(), c.says):
			t.Errorf("%s: %v", name, err)
		case err == nil && string(s.Endpoint().CABundle) != authority:
			t.Errorf("%s: agents get %s", name, s.Endpoint().CABundle)
		}
	}
}

func TestTheListenersSecretIsKnownByItsHost(t *testing.T) {
	s, err := newServer("https://"+host, save(t, t.TempDir(), tlsFiles(t, host)))
	must(t, err)
	for name, c := range map[string]struct {
		namespace string
		files     map[string]string
		isKey     bool
	}{
		"a renewal that is not mounted yet": {s.namespace, tlsFiles(t, host), true},
		"another host":                      {s.namespace, tlsFiles(t, "other.example.com"), false},
		"another namespace":                 {"fleet", tlsFiles(t, host), false},
		"a certificate without its key":     {s.namespace, map[string]string{"tls.crt": tlsFiles(t, host)["tls.crt"]}, false},
		"no certificate":                    {s.namespace, map[string]string{"tls.key": "text"}, false},
	} {
		data := map[string][]byte{}
		for key, text := range c.files {
			data[key] = []byte(text)
		}
		if got := s.IsKey(c.namespace, data); got != c.isKey {
			t.Errorf("%s: %t", name, got)
		}
	}
}

func TestARenewalIsServedAndABrokenOneIsNot(t *testing.T) {
	dir := save(t, t.TempDir(), tlsFiles(t, host))
	s, err := newServer("https://"+host, dir)
	must(t, err)
	renewed := tlsFiles(t, host)
	for _, files := range []map[string]string{renewed, {"tls.crt": ""}} {
		save(t, dir, files)
		s.folder.read = time.Time{}
		served, err := s.TLSConfig().GetCertificate(nil)
		must(t, err)
		if string(encodeCertificate(served.Certificate[0])) != renewed["tls.crt"] || !bytes.Equal(s.Endpoint().CABundle, []byte(renewed["ca.crt"])) {
			t.Error("the renewed certificate is not served")
		}
	}
}
