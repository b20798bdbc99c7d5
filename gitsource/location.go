package gitsource

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/scpurl"
)

// location is a parsed repository URL, with what may be sent there.
type location struct {
	scheme     string // file, http, https or ssh
	host, port string
	path       string
	display    string

	credentials Credentials
	// inURL is what the URL itself holds. credentials include it, unless given ones replace it.
	inURL Credentials
	// issued holds the tokens of a GitHub App, so that errors can hide them.
	issued *issuedTokens
	// withheld is set for a submodule that is not on the repository's host.
	withheld bool
	caBundle []byte
	insecure bool
}

var (
	defaultPorts = map[string]string{"http": "80", "https": "443", "ssh": "22"}
	// scpPassword matches user:password@host:path, which git does not accept.
	scpPassword = regexp.MustCompile(`^[^@/:]+:.*@`)
	// schemeless matches token@host/path, an https URL whose scheme was forgotten.
	schemeless = regexp.MustCompile(`^[^@/:]+@([^@/:]+\.[^@/:]+/)`)
)

// SafeURL returns a repository URL without its credentials, for status and
// logs. It accepts malformed URLs, and keeps the user name only for SSH.
func SafeURL(rawURL string) string {
	rawURL = printable(strings.TrimSpace(rawURL))
	scheme, rest, ok := strings.Cut(rawURL, "://")
	if !ok {
		return schemeless.ReplaceAllString(scpPassword.ReplaceAllString(rawURL, ""), "$1")
	}
	if strings.EqualFold(scheme, "file") && strings.HasPrefix(rest, "/") {
		return rawURL
	}
	// A password may hold an unescaped slash, so look for the last @ of all.
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(authority, ":@") {
		if !strings.Contains(scheme, "ssh") || strings.Contains(rest[:at], ":") {
			rest = rest[at+1:]
		}
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + "://" + rest
}

// locate parses r.URL. Credentials in r win over those in the URL.
func locate(r Remote) (*location, error) {
	l, err := parseURL(r.URL)
	if err != nil {
		return nil, err
	}
	given := r.Credentials
	given.Token = strings.TrimSpace(given.Token)
	given.Password = strings.TrimRight(given.Password, "\r\n")
	given.SSHKeyPassphrase = strings.TrimRight(given.SSHKeyPassphrase, "\r\n")
	given.Username = strings.TrimSpace(given.Username)
	l.authorize(given)
	if l.scheme == "ssh" && given.isApp() && len(given.SSHKey) == 0 && l.credentials.Password == "" {
		return nil, fmt.Errorf("%s: %w: a GitHub App does not work over SSH; use the repository's https URL", l.display, ErrCredentials)
	}
	l.caBundle, l.insecure = r.CABundle, r.InsecureSkipTLSVerify
	return l, nil
}

func (l *location) authorize(given Credentials) {
	inURL := l.credentials
	l.inURL = inURL
	l.credentials, l.issued = given, &issuedTokens{}
	l.credentials.Password = cmp.Or(given.Password, inURL.Password)
	l.credentials.Username = cmp.Or(given.Username, inURL.Username)
	if l.scheme == "ssh" {
		// The account, as in git@host, is part of the address.
		l.credentials.Username = cmp.Or(inURL.Username, given.Username)
	}
}

// parseURL never quotes raw, which may hold a password, in an error.
func parseURL(raw string) (*location, error) {
	raw = strings.TrimSpace(raw)
	l := &location{display: SafeURL(raw)}
	invalid := func(hint string) (*location, error) {
		return nil, fmt.Errorf("%w %q: %s", ErrInvalidURL, l.display, hint)
	}
	scheme, rest, hasScheme := strings.Cut(raw, "://")
	short, isShort := scpurl.Parse(raw)
	switch {
	case raw == "":
		return invalid("give an https, ssh or file URL")
	case hasScheme && strings.EqualFold(scheme, "file"):
		if strings.HasPrefix(rest, "localhost/") {
			rest = strings.TrimPrefix(rest, "localhost")
		}
		if !strings.HasPrefix(rest, "/") {
			return invalid("write an absolute path, as in file:///srv/repo")
		}
		if unescaped, err := url.PathUnescape(rest); err == nil {
			rest = unescaped
		}
		l.scheme, l.path = "file", filepath.Clean(rest)
	case hasScheme:
		u, err := url.Parse(raw)
		if err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" ||
			strings.Contains(u.EscapedPath(), "@") && (u.User != nil || strings.Contains(u.Host, ":")) {
			return invalid("write scheme://host[:port]/path, and percent-encode special characters such as @, ? and #")
		}
		l.scheme = u.Scheme
		if l.scheme == "git+ssh" || l.scheme == "ssh+git" {
			l.scheme = "ssh"
		}
		if defaultPorts[l.scheme] == "" {
			return invalid("use https, http, ssh or file")
		}
		l.host, l.port = strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[l.scheme])
		l.path = strings.TrimRight(u.Path, "/")
		if l.scheme == "ssh" && strings.HasPrefix(l.path, "/~") {
			l.path = l.path[1:]
		}
		l.credentials.Username = u.User.Username()
		l.credentials.Password, _ = u.User.Password()
	case scpPassword.MatchString(raw):
		return invalid("write user@host:path, and give the password as a credential")
	case isShort:
		l.scheme, l.host, l.port = "ssh", strings.ToLower(short.Host), cmp.Or(short.Port, defaultPorts["ssh"])
		l.credentials.Username, l.path = short.User, short.Path
	case schemeless.MatchString(raw):
		return invalid("begin it with https:// or ssh://")
	default:
		path, err := filepath.Abs(raw)
		if err != nil {
			return invalid("write an absolute path")
		}
		l.scheme, l.path = "file", path
	}
	if port, err := strconv.ParseUint(l.port, 10, 16); !l.isLocal() && (err != nil || port == 0) {
		return invalid("give a port from 1 to 65535")
	}
	if l.scheme == "ssh" && (l.path == "" || l.path[0] == '-') {
		return invalid("add the repository's path, which cannot start with a dash")
	}
	return l, nil
}

func (l *location) isLocal() bool   { return l.scheme == "file" }
func (l *location) address() string { return net.JoinHostPort(l.host, l.port) }

// key identifies the repository in the cache, whatever the password.
func (l *location) key() string {
	account := ""
	if l.scheme == "ssh" {
		account = l.credentials.Username // relative paths start at its home
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{l.scheme, account, l.address(), l.path}))
	return fmt.Sprintf("%x", sum[:16])
}

// trusts reports whether l's credentials may go to another address: the same
// host and port, or the same host between standard ports and encrypted.
func (l *location) trusts(scheme, host, port string) bool {
	if l.isLocal() || !strings.EqualFold(host, l.host) {
		return false
	}
	port = cmp.Or(port, defaultPorts[scheme])
	if scheme == l.scheme {
		return port == l.port
	}
	return scheme != "http" && port == defaultPorts[scheme] && l.port == defaultPorts[l.scheme]
}

// credentialsFor returns what may go to a trusted HTTP address, which has asked for a password or has not.
func (l *location) credentialsFor(asked bool) Credentials {
	if l.credentials.Unnamed && !asked {
		return l.inURL
	}
	return l.credentials
}

// credentialsAfter returns what to send to a trusted HTTP address after its answer with a status, which is 0 at first.
// A user name without a password waits for a refusal, as in git: hosts reject it even for a public repository.
// It follows a 403 or a 404 too, because it may be a token, as in https://TOKEN@host/.
func (l *location) credentialsAfter(status int) Credentials {
	c := l.credentialsFor(status == http.StatusUnauthorized)
	if _, password := c.basicAuth(); password == "" && status == 0 {
		return Credentials{}
	}
	return c
}

// basicAuth sends a token as the password, the one form that GitHub, GitLab
// and Gitea share. Only GitHub's app tokens and GitLab's OAuth tokens care
// about the user name.
func (c Credentials) basicAuth() (user, password string) {
	switch {
	case c.Token == "":
		return c.Username, c.Password
	case strings.HasPrefix(c.Token, "ghs_"):
		return cmp.Or(c.Username, "x-access-token"), c.Token
	default:
		return cmp.Or(c.Username, "oauth2"), c.Token
	}
}
