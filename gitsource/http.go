package gitsource

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/trust"
)

// httpTransports keeps connections open between polls.
type httpTransports struct {
	mu         sync.Mutex
	caBundle   []byte
	byInsecure map[bool]*http.Transport
}

func (h *httpTransports) get(at *location) (*http.Transport, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byInsecure == nil || !bytes.Equal(h.caBundle, at.caBundle) {
		h.caBundle, h.byInsecure = bytes.Clone(at.caBundle), map[bool]*http.Transport{}
	}
	if transport := h.byInsecure[at.insecure]; transport != nil {
		return transport, nil
	}
	config, err := trust.TLSConfig(at.caBundle, at.insecure)
	if err != nil {
		return nil, err
	}
	// HTTP/1.1 only: a request that timed out then takes its connection with
	// it, and the next poll starts afresh.
	h.byInsecure[at.insecure] = &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: config,
		IdleConnTimeout: 90 * time.Second,
	}
	return h.byInsecure[at.insecure], nil
}

// httpConnection speaks git's smart HTTP protocol.
type httpConnection struct {
	at        *location
	transport *http.Transport
	tokens    *appTokens
	repo      *url.URL
	answer    *http.Response
	// refusals holds the status with which each scheme and host last asked for more credentials.
	refusals map[string]int
}

func (s *Source) dialHTTP(ctx context.Context, at *location) (connection, error) {
	transport, err := s.http.get(at)
	if err != nil {
		return nil, err
	}
	host := strings.TrimSuffix(at.address(), ":"+defaultPorts[at.scheme])
	c := &httpConnection{at: at, transport: transport, tokens: &s.tokens, refusals: map[string]int{}, repo: &url.URL{Scheme: at.scheme, Host: host, Path: at.path}}
	if err := c.send(ctx, http.MethodGet, "/info/refs?service=git-upload-pack", nil); err != nil {
		c.close()
		return nil, err
	}
	final := c.answer.Request.URL
	path, ok := strings.CutSuffix(final.Path, "/info/refs")
	if !ok || !strings.HasPrefix(c.answer.Header.Get("Content-Type"), "application/x-git-upload-pack-advertisement") {
		c.close()
		return nil, errors.New("the answer is not from a smart HTTP git server; use the clone URL, and check for a sign-in page in the way")
	}
	c.repo = &url.URL{Scheme: final.Scheme, Host: final.Host, Path: path}
	return c, nil
}

func (c *httpConnection) send(ctx context.Context, method, suffix string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, c.repo.String()+suffix, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "git/plumbline") // some hosts route on the prefix
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		request.Header.Set("Accept", "application/x-git-upload-pack-result")
	}
	client := http.Client{Transport: c, CheckRedirect: checkRedirect}
	answer, err := client.Do(request) //nolint:bodyclose // The connection keeps it, and closes it before its next request or with itself.
	if err != nil {
		return requestError(err)
	}
	c.answer = answer
	return statusError(c.at, answer)
}

// RoundTrip decides about credentials for each request, a redirected one too. That is stricter than
// net/http, which lets them follow a redirect to a subdomain or another port.
func (c *httpConnection) RoundTrip(request *http.Request) (*http.Response, error) {
	u := request.URL
	if !c.at.trusts(u.Scheme, u.Hostname(), u.Port()) {
		return c.transport.RoundTrip(request)
	}
	origin := u.Scheme + "://" + u.Host
	next, err := c.authorizedAfter(request, c.refusals[origin])
	if err != nil {
		return nil, err
	}
	for {
		sent := next
		answer, err := c.transport.RoundTrip(sent)
		// After a 401 there is nothing more to offer.
		if err != nil || !isRefusal(answer.StatusCode) || c.refusals[origin] == http.StatusUnauthorized {
			return answer, err
		}
		if user, _, _ := sent.BasicAuth(); user == installationUser && answer.StatusCode == http.StatusUnauthorized {
			c.tokens.forget()
		}
		if next, err = c.authorizedAfter(request, answer.StatusCode); err != nil {
			release(answer.Body)
			return nil, err
		}
		if next.Header.Get("Authorization") == sent.Header.Get("Authorization") {
			return answer, nil
		}
		release(answer.Body)
		c.refusals[origin] = answer.StatusCode
		if request.GetBody != nil {
			if next.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// authorizedAfter returns what to send after an answer with a status, which is 0 at first.
func (c *httpConnection) authorizedAfter(request *http.Request, status int) (*http.Request, error) {
	if !c.at.credentialsFor(status == http.StatusUnauthorized).isApp() {
		return authorized(request, c.at.credentialsAfter(status)), nil
	}
	token, err := c.tokens.get(request.Context(), c.at, c.transport)
	return authorized(request, installationToken(token)), err
}

func isRefusal(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound
}

// authorized returns a copy of a request that carries the credentials, if there are any.
func authorized(request *http.Request, credentials Credentials) *http.Request {
	request = request.Clone(request.Context())
	if user, password := credentials.basicAuth(); user+password != "" {
		request.SetBasicAuth(user, password)
	}
	return request
}

func checkRedirect(request *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return errors.New("too many redirects; check the URL")
	}
	if via[len(via)-1].URL.Scheme == "https" && request.URL.Scheme != "https" {
		return errors.New("the server redirects from https to an unencrypted URL; fix the redirect, or use the final URL")
	}
	request.URL.User = nil // net/http would send it.
	return nil
}

func requestError(err error) error {
	var withURL *url.Error
	if errors.As(err, &withURL) {
		err = withURL.Err // a redirect's URL may carry a signature
	}
	var certificate *tls.CertificateVerificationError
	if errors.As(err, &certificate) {
		return fmt.Errorf("%w; check the host name, or give the server's CA bundle", err)
	}
	return err
}

const heldBackHint = "the default credentials go only to a server that asks with HTTP 401, so if this one needs them, name their Secret in clientSecretName"

// statusError quotes nothing that the server wrote.
func statusError(at *location, answer *http.Response) error {
	code, u := answer.StatusCode, answer.Request.URL
	user, password := at.credentials.basicAuth()
	heldBack := (user+password != "" || at.credentials.isApp()) && at.credentials.Unnamed && at.trusts(u.Scheme, u.Hostname(), u.Port()) && answer.Request.Header.Get("Authorization") == ""
	switch {
	case code == http.StatusOK:
		return nil
	case code == http.StatusNotFound && heldBack:
		return fmt.Errorf("%w (HTTP 404); check the URL; %s", ErrRepositoryNotFound, heldBackHint)
	case code == http.StatusForbidden && heldBack:
		return fmt.Errorf("%w (HTTP 403): %s", ErrCredentials, heldBackHint)
	case code == http.StatusNotFound && at.credentials.isApp():
		return fmt.Errorf("%w (HTTP 404); check the URL, and that the GitHub App is installed on the repository", ErrRepositoryNotFound)
	case code == http.StatusNotFound:
		return fmt.Errorf("%w (HTTP 404); check the URL, and that the credentials may read a private repository", ErrRepositoryNotFound)
	case code != http.StatusUnauthorized && code != http.StatusForbidden:
		return fmt.Errorf("the server answered HTTP %d %s", code, http.StatusText(code))
	case answer.Request.Header.Get("Authorization") != "":
		return fmt.Errorf("%w (HTTP %d); check that the password or token is current and may read the repository", ErrCredentials, code)
	case !at.trusts(u.Scheme, u.Hostname(), u.Port()):
		return fmt.Errorf("%w (HTTP %d): credentials do not follow the redirect to %s; use the final URL", ErrCredentials, code, u.Host)
	case at.withheld:
		return errWithheld
	default:
		return fmt.Errorf("%w (HTTP %d): none were given; set a token, or a user name and password", ErrCredentials, code)
	}
}

func (c *httpConnection) listing() *bufio.Reader { return bufio.NewReader(c.answer.Body) }

func (c *httpConnection) exchange(ctx context.Context, request []byte) (io.Reader, error) {
	c.close()
	if err := c.send(ctx, http.MethodPost, "/git-upload-pack", request); err != nil {
		return nil, err
	}
	return c.answer.Body, nil
}

func (c *httpConnection) noListing(instead *bufio.Reader) error {
	if instead.Buffered() > 0 {
		return errMalformedListing
	}
	return errors.New("the server sent an empty answer; check its log")
}

func (c *httpConnection) close() {
	if c.answer != nil {
		release(c.answer.Body)
		c.answer = nil
	}
}

// release closes the body of an answer. A connection is reused only if that was read to the end,
// but a stalled server is not worth waiting for.
func release(body io.ReadCloser) {
	giveUp := time.AfterFunc(100*time.Millisecond, func() { _ = body.Close() })
	defer giveUp.Stop()
	_, _ = io.CopyN(io.Discard, body, 4096)
	_ = body.Close()
}
