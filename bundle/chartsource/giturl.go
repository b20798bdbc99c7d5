package chartsource

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/scpurl"
)

// Either prefix says that git fetches the URL, whatever its scheme.
const gitPrefix, sshPrefix = "git::", "ssh::"

var shorthand = regexp.MustCompile(`^(github\.com|gitlab\.com|bitbucket\.org)/`)

// gitChart is a chart, or a kustomize base, in a git repository.
type gitChart struct {
	url, dir, ref string
	// sshKey is the sshkey parameter.
	sshKey  []byte
	isLocal bool
	isBase  bool
	// spellings are the ways in which helmRepoURLRegex may name the repository.
	spellings []address
}

func isGit(chart string) bool {
	location, _, _ := splitSource(chart)
	short, _ := scpurl.Parse(location)
	return strings.HasPrefix(chart, gitPrefix) || strings.HasPrefix(chart, sshPrefix) || strings.HasPrefix(chart, "ssh://") || short.User != "" ||
		shorthand.MatchString(chart) || strings.Contains(location, "://") && strings.HasSuffix(location, ".git")
}

func parseGit(raw string) (*gitChart, error) {
	prefixes := []string{gitPrefix}
	raw, viaSSH := strings.CutPrefix(strings.TrimPrefix(raw, gitPrefix), sshPrefix)
	if viaSSH {
		prefixes = append(prefixes, sshPrefix)
	}
	location, dir, query := splitSource(raw)
	c := &gitChart{url: location, dir: dir}
	if hint := cmp.Or(c.readLocation(), c.readParameters(query)); hint != "" {
		return nil, invalid(location, hint)
	}
	if slices.Contains(strings.Split(c.dir, "/"), "..") {
		return nil, invalid(location, "the folder after // cannot hold ..")
	}
	c.dir = cmp.Or(cleanPath(c.dir), ".")
	for _, at := range c.spellings {
		for _, prefix := range prefixes {
			prefixed := at
			prefixed.scheme = prefix + at.scheme
			c.spellings = append(c.spellings, prefixed)
		}
	}
	return c, nil
}

// readLocation returns a hint if the location is malformed.
func (c *gitChart) readLocation() (hint string) {
	if short, _ := scpurl.Parse(c.url); short.User != "" {
		c.spellings = shortSpellings(short)
		return ""
	}
	if shorthand.MatchString(c.url) {
		parts := strings.Split(strings.TrimRight(c.url, "/"), "/")
		if len(parts) < 3 {
			return "write the host, the owner and the repository, as in github.com/owner/repo//folder"
		}
		// Only GitLab nests repositories in groups, and then // must mark where the folder starts.
		if c.dir == "" || parts[0] != "gitlab.com" {
			parts, c.dir = parts[:3], strings.Join(append(parts[3:], c.dir), "/")
		}
		c.spellings = []address{{host: parts[0], path: path.Join("/", path.Join(parts[1:]...))}}
		c.url = "https://" + strings.TrimSuffix(strings.Join(parts, "/"), ".git") + ".git"
	}
	u, err := url.Parse(c.url)
	if c.isLocal = err == nil && u.Scheme == "file"; c.isLocal {
		return ""
	}
	if err != nil || u.Hostname() == "" || !slices.Contains([]string{"https", "http", "ssh"}, u.Scheme) {
		return "write git::https://host/repo//folder, ssh://user@host/repo//folder or user@host:repo//folder"
	}
	at := addressOf(u)
	c.spellings = append(c.spellings, at)
	if u.Scheme == "ssh" && u.User != nil {
		at.account = url.User(u.User.Username()).String() + "@"
		c.spellings = append(c.spellings, at)
	}
	return ""
}

// readParameters returns a hint if the query is malformed.
func (c *gitChart) readParameters(query string) (hint string) {
	// A plus is itself here: it occurs in tags and in base64.
	parameters, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return "percent-encode the parameters"
	}
	for key := range parameters {
		if key != "ref" && key != "depth" && key != "sshkey" {
			return "the only parameters are ref, depth and sshkey"
		}
	}
	// One commit is fetched whatever the depth.
	if _, err := strconv.ParseUint(cmp.Or(parameters.Get("depth"), "0"), 10, 32); err != nil {
		return "depth must be a number"
	}
	if c.sshKey, err = parseBase64("sshkey", parameters.Get("sshkey")); err != nil {
		return err.Error()
	}
	c.ref = parameters.Get("ref")
	return ""
}

// shortSpellings returns user@host:port:path and ssh://user@host:port/path.
func shortSpellings(u scpurl.URL) []address {
	short := address{account: u.User + "@", host: u.Host, path: ":" + cleanPath(u.Path)}
	if strings.Contains(u.Host, ":") {
		short.host = "[" + u.Host + "]"
	}
	if u.Port != "" {
		short.port = ":" + u.Port
	}
	long := short
	long.scheme, long.path = "ssh://", "/"+cleanPath(u.Path)
	return []address{short, long}
}
