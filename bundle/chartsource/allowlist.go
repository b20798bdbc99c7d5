package chartsource

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// allowlist is helmRepoURLRegex. The zero value allows nothing.
type allowlist struct{ pattern *regexp.Regexp }

// escapeOrDot matches an escape sequence, or a bare dot that starts a word, as in example.com.
var escapeOrDot = regexp.MustCompile(`\\Q.*?(?:\\E|$)|\\.|\.[[:alnum:](\[]`)

func newAllowlist(expression string) (allowlist, error) {
	if expression = strings.TrimSpace(expression); expression == "" {
		return allowlist{}, nil
	}
	// Whoever writes charts.example.com does not mean charts-example.com, which anyone can buy.
	literalDots := escapeOrDot.ReplaceAllStringFunc(expression, func(found string) string {
		if found[0] == '.' {
			return `\` + found
		}
		return found
	})
	pattern, err := regexp.Compile(literalDots)
	if err != nil {
		return allowlist{}, fmt.Errorf("helmRepoURLRegex is not a regular expression: %w", err)
	}
	pattern.Longest()
	return allowlist{pattern}, nil
}

// address is one spelling of a URL, with no password and no query.
type address struct {
	// scheme includes its punctuation, account its @, and port its colon.
	scheme, account, host, port string
	// path starts with its separator.
	path string
}

func addressOf(u *url.URL) address {
	at := address{scheme: u.Scheme + "://", host: u.Host, path: path.Clean("/" + u.Path)}
	if strings.HasSuffix(u.Path, "/") && at.path != "/" {
		at.path += "/"
	}
	if u.Port() != "" {
		at.port = ":" + u.Port()
		at.host = strings.TrimSuffix(u.Host, at.port)
	}
	return at
}

// allows reports whether credentials may go to an address.
func (a allowlist) allows(at address) bool {
	if a.pattern == nil || !a.matchesFolder(at) {
		return false
	}
	// In https://.*\.example\.com, the wildcard can swallow a foreign host and find the rest in
	// the path. So a match that survives a change of host counts only if any path would do.
	elsewhere := address{scheme: at.scheme, account: at.account, host: "x", path: at.path}
	return !a.matchesFolder(elsewhere) || a.matchesFolder(address{scheme: at.scheme, account: at.account, host: at.host, port: at.port, path: at.path[:1]})
}

// names is allows for a pattern that picks out the host. One such as https://.* names none.
func (a allowlist) names(at address) bool {
	allowsHost := func(host string) bool {
		other := at
		other.host = host
		return a.allows(other)
	}
	return a.allows(at) && !allowsHost("x") && !allowsHost("x.invalid")
}

// matchesFolder also tries each folder above the address, so that a pattern that ends in $ and
// names a repository covers its files.
func (a allowlist) matchesFolder(at address) bool {
	if a.matches(at, "") || a.matches(at, at.path) {
		return true
	}
	const deepest = 1024
	for i, r := range at.path[:min(len(at.path), deepest)] {
		if r == '/' && (a.matches(at, at.path[:i]) || a.matches(at, at.path[:i+1])) {
			return true
		}
	}
	return false
}

// matches wants a match from the start that does not end inside the account, host or port.
func (a allowlist) matches(at address, folder string) bool {
	hostStart := len(at.scheme) + len(at.account)
	hostEnd := hostStart + len(at.host)
	found := a.pattern.FindStringIndex(at.scheme + at.account + at.host + at.port + folder)
	if found == nil || found[0] != 0 {
		return false
	}
	end := found[1]
	return end <= len(at.scheme) || end == hostStart || end == hostEnd || end >= hostEnd+len(at.port)
}
