package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/trust"
)

// artifactTokenLife is the shortest that an API server allows.
const artifactTokenLife = 10 * time.Minute

// ArtifactClient returns a client for the listener that a grant names. The cluster's repository there is
// called Namespace. The listener never gets the agent's credentials, but a short-lived token that is good
// for nothing else.
func (l *Link) ArtifactClient(address string, caBundle []byte) (*http.Client, error) {
	listener, err := url.Parse(address)
	if err != nil || listener.Scheme != "https" || listener.Host == "" {
		return nil, fmt.Errorf("the hub's address for artifacts, %q, is not an https URL", address)
	}
	key := [2]string{address, string(caBundle)}
	if known, ok := l.artifactClients.Load(key); ok {
		return known.(*http.Client), nil
	}
	tlsConfig, err := trust.TLSConfig(caBundle, false)
	if err != nil {
		return nil, err
	}
	accounts, err := core.NewForConfig(l.rest)
	if err != nil {
		return nil, err
	}
	client, _ := l.artifactClients.LoadOrStore(key, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error {
			return errors.New("the answer is a redirect, which no hub sends; check the hub's --artifact-url")
		},
		Transport: &artifactTransport{
			host: listener.Host, audience: join.ArtifactAudience(address), accounts: accounts.ServiceAccounts(l.Namespace),
			next: &http.Transport{
				Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
				TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: 30 * time.Second,
			},
		},
	})
	return client.(*http.Client), nil
}

// artifactTransport signs the requests to one listener.
type artifactTransport struct {
	host, audience string
	accounts       core.ServiceAccountInterface
	next           *http.Transport

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func (t *artifactTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" || r.URL.Host != t.host {
		return nil, fmt.Errorf("this client is only for https://%s", t.host)
	}
	token, err := t.currentToken(r.Context())
	if err != nil {
		return nil, fmt.Errorf("asking the hub's API server for a token: %w", err)
	}
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := t.next.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized { // The account may have been made anew.
		t.mu.Lock()
		defer t.mu.Unlock()
		t.renewAt = time.Time{}
	}
	return response, err
}

func (t *artifactTransport) currentToken(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.renewAt) {
		return t.token, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	answer, err := t.accounts.CreateToken(ctx, join.Agent, &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: []string{t.audience}, ExpirationSeconds: new(int64(artifactTokenLife.Seconds())),
	}}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	t.token, t.renewAt = answer.Status.Token, time.Now().Add(artifactTokenLife/2)
	return t.token, nil
}

// CloseIdleConnections is what http.Client's method of that name calls.
func (t *artifactTransport) CloseIdleConnections() { t.next.CloseIdleConnections() }
