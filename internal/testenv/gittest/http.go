package gittest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"
)

// HTTPOptions configure an HTTPServer. With no password or token it is public.
type HTTPOptions struct {
	TLS                bool
	Username, Password string
	// Token is accepted as the password of any user, as git hosts do.
	Token string
}

// HTTPServer serves local repositories through git http-backend.
type HTTPServer struct {
	Traffic
	// BaseURL is the scheme, host and port.
	BaseURL string
	// CABundle is the PEM certificate of this server's own authority.
	CABundle []byte
	options  HTTPOptions
	impostor atomic.Pointer[http.HandlerFunc]
}

// NewHTTPServer starts a server on loopback, and stops it when the test ends.
func NewHTTPServer(t testing.TB, options HTTPOptions) *HTTPServer {
	t.Helper()
	check(t, errNoGit)
	s := &HTTPServer{options: options}
	server := httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if options.TLS {
		certificate := newCertificate(t)
		s.CABundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
		server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
		server.StartTLS()
	} else {
		server.Start()
	}
	s.BaseURL = server.URL
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return s
}

// URL returns a repository's URL on this server. Its path is the folder's.
func (s *HTTPServer) URL(r *Repo) string { return s.BaseURL + (&url.URL{Path: r.Dir}).EscapedPath() }

// AnswerWith lets handler answer every request in git's place, until it is called with nil.
func (s *HTTPServer) AnswerWith(handler http.HandlerFunc) { s.impostor.Store(&handler) }

func (s *HTTPServer) serve(w http.ResponseWriter, r *http.Request) {
	user, password, given := r.BasicAuth()
	s.count(func(c *Counts) {
		if r.Method == http.MethodGet {
			c.Listings++
		} else {
			c.Fetches++
		}
		if given {
			c.WithCredentials++
		}
	})
	if handler := s.impostor.Load(); handler != nil && *handler != nil {
		(*handler)(w, r)
		return
	}
	if !s.admits(user, password) {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		// The refusal quotes the credentials, so tests can look for a leak.
		http.Error(w, "refused "+user+":"+password, http.StatusUnauthorized)
		return
	}
	flushed := writerFunc(func(p []byte) (int, error) {
		n, err := w.Write(p)
		if err == nil {
			err = http.NewResponseController(w).Flush()
		}
		return n, err
	})
	backend := cgi.Handler{
		Path:   gitProgram,
		Args:   []string{"http-backend"},
		Env:    append([]string{"GIT_PROJECT_ROOT=/", "GIT_HTTP_EXPORT_ALL=1"}, environment...),
		Logger: log.New(io.Discard, "", 0),
		Stderr: io.Discard,
	}
	backend.ServeHTTP(response{w, s.answer(r.Context(), flushed, func() {})}, r)
}

func (s *HTTPServer) admits(user, password string) bool {
	o := s.options
	return o.Password == "" && o.Token == "" ||
		o.Password != "" && user == o.Username && password == o.Password ||
		o.Token != "" && user != "" && password == o.Token
}

type response struct {
	http.ResponseWriter
	body io.Writer
}

func (r response) Write(p []byte) (int, error) { return r.body.Write(p) }

// newCertificate returns a self-signed certificate for loopback.
func newCertificate(t testing.TB) tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "gittest"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}
