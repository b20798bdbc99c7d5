// Package registry serves a hub's artifacts to its agents, as the pull side of the OCI distribution API.
//
// Each cluster has one repository, named after its namespace on the hub. It holds what the cluster's
// grants name, by digest, and only that cluster's agent may read it.
package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Config says how a hub serves artifacts.
type Config struct {
	// URL is where agents reach the listener.
	URL string
	// TLSDir holds tls.crt, tls.key and perhaps ca.crt. Without it, the hub is its own authority.
	TLSDir string
	// REST must not be behind a Lease's fence, because a replica that stands by serves too.
	REST *rest.Config
	// Namespace is the hub's own. It holds the Secret of the hub's authority.
	Namespace string
	Log       *slog.Logger
}

// Endpoint is what an agent must know to reach a Server.
type Endpoint struct {
	URL string
	// CABundle is PEM. It is empty if a public authority signed the certificate.
	CABundle []byte
}

// Server is the handler and the certificate of the listener. It is safe for concurrent use.
type Server struct {
	url, host string
	namespace string
	log       *slog.Logger
	secrets   core.SecretInterface
	agents    *authenticator
	routes    http.Handler

	// folder is nil if the hub is its own authority, and issued is nil until Prepare has then succeeded.
	folder  *tlsFolder
	issued  atomic.Pointer[identity]
	content atomic.Pointer[Content]
}

// New checks the settings. It sends no request.
func New(c Config) (*Server, error) {
	u, err := url.Parse(c.URL)
	if err != nil || u.Hostname() == "" || !strings.EqualFold(strings.TrimSuffix(c.URL, "/"), "https://"+u.Host) {
		return nil, errors.New("--artifact-url must be https://HOST or https://HOST:PORT, with no path and no credentials")
	}
	s := &Server{url: "https://" + strings.ToLower(u.Host), host: strings.ToLower(u.Hostname()), namespace: c.Namespace, log: c.Log}
	if c.TLSDir != "" {
		if s.folder, err = openTLSFolder(c.TLSDir, s.host, c.Log); err != nil {
			return nil, fmt.Errorf("--artifact-tls-dir: %w", err)
		}
	}
	config := rest.CopyConfig(c.REST)
	config.QPS, config.RateLimiter = -1, nil // Callers of the listener do not use up the hub's rate.
	reviews, err := authentication.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	secrets, err := core.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	s.secrets = secrets.Secrets(c.Namespace)
	s.agents = newAuthenticator(reviews.TokenReviews(), join.ArtifactAudience(s.url))
	s.routes = s.newRoutes()
	return s, nil
}

// Prepare gives the listener a certificate. If the hub is its own authority, that is made on first use.
func (s *Server) Prepare(ctx context.Context) error {
	if s.folder != nil {
		return nil
	}
	authority, err := loadAuthority(ctx, s.secrets)
	if err != nil {
		return fmt.Errorf("the authority for artifacts, Secret %s/%s: %w", s.namespace, authoritySecret, err)
	}
	issued, err := authority.issue(s.host)
	if err == nil {
		s.issued.Store(issued)
	}
	return err
}

// Serve begins to answer from content. Until then, callers are asked to come back.
func (s *Server) Serve(content Content) { s.content.Store(&content) }

func (s *Server) identity() *identity {
	if s.folder != nil {
		return s.folder.current()
	}
	return s.issued.Load()
}

// IsKey reports whether a Secret may be the one that is mounted at TLSDir. It goes by the host, because a renewal
// reaches the Secret before it reaches the folder.
func (s *Server) IsKey(namespace string, data map[string][]byte) bool {
	if s.folder == nil || namespace != s.namespace {
		return false
	}
	certificate, _ := yamlfile.Text(corev1.TLSCertKey, data[corev1.TLSCertKey]) // What is no text is no certificate.
	block, _ := pem.Decode(certificate)
	if block == nil || len(data[corev1.TLSPrivateKeyKey]) == 0 {
		return false
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	return err == nil && leaf.VerifyHostname(s.host) == nil
}

// Endpoint may be called once Prepare has succeeded. The CA changes when that in TLSDir does.
func (s *Server) Endpoint() Endpoint { return Endpoint{URL: s.url, CABundle: s.identity().caBundle} }

// TLSConfig returns the listener's settings.
func (s *Server) TLSConfig() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if current := s.identity(); current != nil {
			return &current.certificate, nil
		}
		return nil, errStarting
	}}
}
