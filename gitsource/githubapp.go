package gitsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/google/go-github/v88/github"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// GitHubApp is an installation of a GitHub App. Its tokens are requested from the API of the
// repository's host, may only read contents, and are renewed before they expire.
type GitHubApp struct {
	ID, InstallationID int64
	// PrivateKey is the app's RSA key, as PEM.
	PrivateKey string
}

const (
	installationUser    = "x-access-token"
	maxTokenAnswerBytes = 8 << 20
)

func (c Credentials) isApp() bool { return c.GitHubApp.ID != 0 }

// githubAPI returns where the host of an HTTP location serves GitHub's API.
func (l *location) githubAPI() string {
	switch host := strings.TrimPrefix(l.host, "www."); {
	case host == "github.com", strings.HasSuffix(host, ".ghe.com"):
		return "https://api." + host
	default: // GitHub Enterprise Server
		return l.scheme + "://" + strings.TrimSuffix(l.address(), ":"+defaultPorts[l.scheme]) + "/api/v3"
	}
}

// appTokens holds the token of the installation that a Source used last.
type appTokens struct {
	mu     sync.Mutex
	key    installationKey
	issuer *ghinstallation.Transport
}

type installationKey struct {
	app       GitHubApp
	api       string
	transport *http.Transport
}

// get returns a token for at's app, which at's errors then hide.
func (a *appTokens) get(ctx context.Context, at *location, transport *http.Transport) (string, error) {
	key := installationKey{at.credentials.GitHubApp, at.githubAPI(), transport}
	issuer, err := a.issuerFor(key)
	if err != nil {
		return "", err
	}
	token, err := issuer.Token(ctx)
	if err == nil && token == "" {
		err = errors.New("the answer holds no token")
	}
	if err != nil {
		a.forget()
		return "", key.explain(err)
	}
	at.issued.add(token)
	return token, nil
}

func (a *appTokens) issuerFor(key installationKey) (*ghinstallation.Transport, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.issuer != nil && a.key == key {
		return a.issuer, nil
	}
	pem, _ := yamlfile.Text("", []byte(key.app.PrivateKey)) // What is no text is no key.
	issuer, err := ghinstallation.New(boundedAnswers{key.transport}, key.app.ID, key.app.InstallationID, pem)
	if err != nil {
		return nil, errors.New("the GitHub App's private key cannot be read; give the whole .pem file that GitHub generated")
	}
	issuer.BaseURL = key.api
	issuer.InstallationTokenOptions = &github.InstallationTokenOptions{Permissions: &github.InstallationPermissions{Contents: new("read")}}
	a.key, a.issuer = key, issuer
	return issuer, nil
}

// forget is for a token that was refused before its time.
func (a *appTokens) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.issuer = nil
}

// explain quotes nothing that the server wrote.
func (k installationKey) explain(err error) error {
	subject := fmt.Sprintf("%s gave no token for installation %d of GitHub App %d", k.api, k.app.InstallationID, k.app.ID)
	var failure *ghinstallation.HTTPError
	if !errors.As(err, &failure) {
		return fmt.Errorf("%s: its answer cannot be read; check that the host is GitHub", subject)
	}
	if failure.Response == nil {
		return fmt.Errorf("%s: %w", subject, requestError(failure.RootCause))
	}
	release(failure.Response.Body)
	code := failure.Response.StatusCode
	hint, refused := map[int]string{
		http.StatusUnauthorized:        "check the app's ID, its private key and this machine's clock",
		http.StatusForbidden:           "check that the installation is not suspended, and allows this address",
		http.StatusNotFound:            "check the installation's ID",
		http.StatusUnprocessableEntity: "give the app the permission to read contents",
	}[code]
	if !refused {
		return fmt.Errorf("%s: HTTP %d %s", subject, code, http.StatusText(code))
	}
	return fmt.Errorf("%w (HTTP %d): %s; %s", ErrCredentials, code, subject, hint)
}

// boundedAnswers cuts off an answer that would never end. Like any RoundTripper, it follows no redirect.
type boundedAnswers struct{ next http.RoundTripper }

func (b boundedAnswers) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := b.next.RoundTrip(request)
	if err == nil {
		answer.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(answer.Body, maxTokenAnswerBytes), answer.Body}
	}
	return answer, err
}

// issuedTokens are those that were sent to a location. A nil one holds none.
type issuedTokens struct {
	mu     sync.Mutex
	tokens []string
}

func (i *issuedTokens) add(token string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if !slices.Contains(i.tokens, token) {
		i.tokens = append(i.tokens, token)
	}
}

func (i *issuedTokens) credentials() (all []Credentials) {
	if i == nil {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, token := range i.tokens {
		all = append(all, installationToken(token))
	}
	return all
}

func installationToken(token string) Credentials {
	return Credentials{Username: installationUser, Password: token}
}
