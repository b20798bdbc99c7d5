package charttest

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
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Options configure a server. With no password it is public.
type Options struct {
	TLS                bool
	Username, Password string
	// Bearer makes a registry ask for tokens, which a second server issues for the password.
	Bearer bool
}

func (o Options) admits(r *http.Request) bool {
	username, password, _ := r.BasicAuth()
	return o.Password == "" || username == o.Username && password == o.Password
}

// Counts is what a server has seen since it started or was last reset.
type Counts struct {
	Requests int
	// WithCredentials counts requests that carried any, right or wrong.
	WithCredentials int
	// Indexes counts the indexes and tag lists that were sent, and Archives the charts.
	Indexes, Archives int
}

// Server is what a Repository and a Registry share: an address, counters and faults.
type Server struct {
	// URL is what helm.repo starts with: http://, https:// or oci://, then Host.
	URL string
	// Host is the address and the port.
	Host string
	// CABundle is the PEM certificate of this server's own authority.
	CABundle []byte

	mu     sync.Mutex
	counts Counts
	faults faults
}

type faults struct {
	status   int
	truncate bool
	// arrived is called by each request, which then waits until released is closed.
	arrived  func()
	released chan struct{}
}

// URLRegex returns a helmRepoURLRegex that allows this server and no other.
func (s *Server) URLRegex() string { return regexp.QuoteMeta(s.URL) }

// Counts returns the counts so far.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// Fail answers every request with an HTTP status, until Reset.
func (s *Server) Fail(status int) { s.change(func() { s.faults.status = status }) }

// Truncate breaks off every chart archive halfway, until Reset.
func (s *Server) Truncate() { s.change(func() { s.faults.truncate = true }) }

// Hang makes requests wait until release is called or the client leaves. The channel is closed
// when the first one arrives.
func (s *Server) Hang() (arrived <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	s.change(func() { s.faults.arrived, s.faults.released = sync.OnceFunc(func() { close(first) }), released })
	return first, sync.OnceFunc(func() { close(released) })
}

// Reset zeroes the counts, and lifts any fault for new requests.
func (s *Server) Reset() { s.change(func() { s.counts, s.faults = Counts{}, faults{} }) }

func (s *Server) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *Server) start(t testing.TB, certificate *tls.Certificate, handler http.Handler) {
	t.Helper()
	s.URL = listen(t, certificate, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, handler) }))
	_, s.Host, _ = strings.Cut(s.URL, "://")
	if certificate != nil {
		s.CABundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, handler http.Handler) {
	var f faults
	s.change(func() {
		f = s.faults
		s.counts.Requests++
		if r.Header.Get("Authorization") != "" {
			s.counts.WithCredentials++
		}
	})
	if f.arrived != nil {
		f.arrived()
		select {
		case <-f.released:
		case <-r.Context().Done():
			return
		}
	}
	if f.status != 0 {
		http.Error(w, http.StatusText(f.status), f.status)
		return
	}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, r)
	body := answer.Body.Bytes()
	maps.Copy(w.Header(), answer.Header())
	if r.Method == http.MethodGet && answer.Code == http.StatusOK {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, "/index.yaml"), strings.HasSuffix(path, "/tags/list"):
			s.change(func() { s.counts.Indexes++ })
		case !strings.Contains(path, "/manifests/") && path != "/v2/":
			s.change(func() { s.counts.Archives++ })
			if f.truncate {
				body = body[:len(body)/2]
			}
		}
	}
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body)
}

// listen serves until the test ends, and returns the URL.
func listen(t testing.TB, certificate *tls.Certificate, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Tests provoke failed handshakes.
	if certificate == nil {
		server.Start()
	} else {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{*certificate}}
		server.StartTLS()
	}
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// newCertificate returns a self-signed certificate for loopback, or nil without TLS.
func newCertificate(t testing.TB, options Options) *tls.Certificate {
	t.Helper()
	if !options.TLS {
		return nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "charttest " + rand.Text()},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(24 * time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		DNSNames:              []string{"localhost"},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}
