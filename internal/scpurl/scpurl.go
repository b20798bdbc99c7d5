// Package scpurl reads the short form of a repository's SSH address, user@host:path.
package scpurl

import (
	"regexp"
	"strings"
)

// URL is a parsed address. User and Port may be empty, and an IPv6 Host has no brackets.
type URL struct{ User, Host, Port, Path string }

const (
	user = `(?:(?P<user>[^@/:\s\[\]]+)@)?`
	name = `(?P<host>[^@/:\s\[\]]+)`
	ipv6 = `\[(?P<host>[0-9a-fA-F:.]+)\]`
	port = `:(?P<port>[0-9]{1,5})`
	path = `:(?P<path>.+)$`
)

// forms are tried in order. The git program takes a port in brackets. Fleet's git library takes one between two colons.
var forms = []*regexp.Regexp{
	regexp.MustCompile(`^\[` + user + name + port + `\]` + path),
	regexp.MustCompile(`^` + user + `\[` + name + port + `\]` + path),
	regexp.MustCompile(`^` + user + ipv6 + `(?:` + port + `)?` + path),
	regexp.MustCompile(`^` + user + name + `(?:` + port + `)?` + path),
}

// Parse reports false for anything else, such as a URL with a scheme or a local path.
func Parse(raw string) (URL, bool) {
	if strings.Contains(raw, "://") {
		return URL{}, false
	}
	for _, form := range forms {
		if m := form.FindStringSubmatch(raw); m != nil {
			part := func(name string) string { return m[form.SubexpIndex(name)] }
			return URL{User: part("user"), Host: part("host"), Port: part("port"), Path: part("path")}, true
		}
	}
	return URL{}, false
}
