package chartsource

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/trust"
)

const userAgent = "plumbline"

// transports keeps connections open between downloads with the same TLS settings.
type transports struct {
	mu      sync.Mutex
	byTrust map[trustKey]*http.Transport
}

type trustKey struct {
	caBundle string
	insecure bool
}

func (t *transports) get(c Credentials) (*http.Transport, error) {
	const kept = 16
	t.mu.Lock()
	defer t.mu.Unlock()
	key := trustKey{string(c.CABundle), c.InsecureSkipVerify}
	if transport := t.byTrust[key]; transport != nil {
		return transport, nil
	}
	config, err := trust.TLSConfig(c.CABundle, c.InsecureSkipVerify)
	if err != nil {
		return nil, err
	}
	if t.byTrust == nil || len(t.byTrust) >= kept {
		t.byTrust = map[trustKey]*http.Transport{}
	}
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	t.byTrust[key] = &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 30 * time.Second,
		IdleConnTimeout:     30 * time.Second,
	}
	return t.byTrust[key], nil
}

// parseHTTPURL never quotes a password or a query in its error.
func parseHTTPURL(raw, hint string) (*url.URL, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, invalid(raw, hint)
	}
	return u, nil
}

func invalid(raw, hint string) error {
	raw, _, _ = strings.Cut(gitsource.SafeURL(raw), "?")
	return fmt.Errorf("%w %q: %s", ErrInvalid, raw, hint)
}

// display leaves out the user and the query, which may hold credentials.
func display(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// checkRedirect removes what net/http would carry along: it lets credentials follow to a
// subdomain or another port, and puts the last URL's query in Referer.
func checkRedirect(request *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return errors.New("too many redirects; check the URL")
	}
	if via[len(via)-1].URL.Scheme == "https" && request.URL.Scheme != "https" {
		return errors.New("the server redirects from https to an unencrypted URL; fix the redirect, or use the final URL")
	}
	request.Header.Del("Referer")
	if !sameOrigin(via[0].URL, request.URL) {
		request.Header.Del("Authorization")
	}
	return nil
}

// sameServer is sameOrigin, but also allows the step from http to https on the standard ports.
func sameServer(from, to *url.URL) bool {
	isUpgrade := from.Scheme == "http" && to.Scheme == "https" && from.Port() == "" && strings.EqualFold(from.Host, to.Host)
	return isUpgrade || sameOrigin(from, to)
}

// authorize decides afresh for each request. No password follows a redirect to another server.
func (d *download) authorize(request *http.Request, first *url.URL) {
	request.Header.Del("Authorization")
	switch {
	case d.credentials.hasPassword() && sameServer(first, request.URL) && d.allowed.allows(addressOf(request.URL)):
		request.SetBasicAuth(d.credentials.Username, d.credentials.Password)
	case first.User != nil && sameOrigin(first, request.URL):
		password, _ := first.User.Password()
		request.SetBasicAuth(first.User.Username(), password)
	}
}

// get returns an answer of 200, or of 304 if the header asks for that.
//
// A server that a redirect leads to is first asked without the password, as storage with signed URLs
// refuses a second credential. It is asked again with it if it refuses, and helmRepoURLRegex names it.
func (d *download) get(ctx context.Context, u *url.URL, header http.Header) (*http.Response, error) {
	const maxServers = 3
	for servers := 1; ; servers++ {
		answer, err := d.follow(ctx, u, header.Clone())
		if err != nil {
			return nil, err
		}
		code, last := answer.StatusCode, answer.Request.URL
		if code == http.StatusOK || code == http.StatusNotModified && header.Get("If-None-Match") != "" {
			return answer, nil
		}
		_ = answer.Body.Close()
		heldBack := d.credentials.hasPassword() && !sameServer(u, last) && d.allowed.allows(addressOf(last))
		refused := code == http.StatusUnauthorized || code == http.StatusForbidden
		switch {
		case heldBack && (refused || code == http.StatusNotFound) && d.allowed.names(addressOf(last)) && servers < maxServers:
			u = last // Some servers hide what is private behind a 404.
		case heldBack && refused:
			const hint = "credentials follow a redirect only to a host that helmRepoURLRegex names; name this one, or use the final URL"
			return nil, fmt.Errorf("%w: %s answered HTTP %d; %s", ErrCredentials, display(last), code, hint)
		default:
			return nil, d.statusError(code, display(last), answer.Request.Header.Get("Authorization") != "")
		}
	}
}

// follow returns the answer at the end of any redirects.
func (d *download) follow(ctx context.Context, u *url.URL, header http.Header) (*http.Response, error) {
	transport, err := d.transports.get(d.credentials)
	if err != nil {
		return nil, err
	}
	request := (&http.Request{Method: http.MethodGet, URL: u, Header: header}).WithContext(ctx)
	request.Header.Set("User-Agent", userAgent)
	d.authorize(request, u)
	client := http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		err := checkRedirect(next, via)
		d.authorize(next, u)
		return err
	}}
	answer, err := client.Do(request)
	return answer, requestError(err)
}

// getFile returns a file's exact bytes.
func (d *download) getFile(ctx context.Context, u *url.URL) ([]byte, error) {
	// Some servers label a .tgz as gzip-encoded, and net/http would then unpack it.
	answer, err := d.get(ctx, u, http.Header{"Accept-Encoding": {"identity"}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	return readBody(answer, d.limits.DownloadBytes, "--max-download-size")
}

func readBody(answer *http.Response, limit int64, flag string) ([]byte, error) {
	place := display(answer.Request.URL)
	if answer.ContentLength > limit {
		return nil, tooLarge(place, limit, flag)
	}
	data, err := io.ReadAll(&boundedReader{from: answer.Body, left: limit, err: tooLarge(place, limit, flag)})
	if err != nil && !errors.Is(err, ErrLimit) {
		return nil, fmt.Errorf("%w: %s broke off: %w", ErrDamaged, place, err)
	}
	return data, err
}

// boundedReader fails with err once more than left bytes have been read.
type boundedReader struct {
	from io.Reader
	left int64
	err  error
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, b.err
	}
	return n, err
}

func requestError(err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; check the host name, or give the server's CA as cacerts in the Helm Secret", err)
	}
	return err
}
