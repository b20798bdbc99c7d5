package chartsource

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const gitPrefix = "git::"

var (
	scpForm   = regexp.MustCompile(`^([\w.+-]+@)([\w.-]+|\[[0-9a-fA-F:.]+\])(:.+)$`)
	shorthand = regexp.MustCompile(`^(github\.com|gitlab\.com|bitbucket\.org)/`)
)

// gitChart is a chart in a git repository.
type gitChart struct {
	url, dir, ref string
	// sshKey is the sshkey parameter.
	sshKey  []byte
	isLocal bool
	// spellings are the ways in which helmRepoURLRegex may name the repository.
	spellings []address
}

func isGit(chart string) bool {
	location, _, _ := splitSource(chart)
	return strings.HasPrefix(chart, gitPrefix) || strings.HasPrefix(chart, "ssh://") || scpForm.MatchString(location) ||
		shorthand.MatchString(chart) || strings.Contains(location, "://") && strings.HasSuffix(location, ".git")
}

func parseGit(raw string) (*gitChart, error) {
	raw = strings.TrimPrefix(raw, gitPrefix)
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
		at.scheme = gitPrefix + at.scheme
		c.spellings = append(c.spellings, at)
	}
	return c, nil
}

// readLocation returns a hint if the location is malformed.
func (c *gitChart) readLocation() (hint string) {
	if m := scpForm.FindStringSubmatch(c.url); m != nil {
		c.spellings = []address{
			{account: m[1], host: m[2], path: ":" + cleanPath(m[3][1:])},
			{scheme: "ssh://", account: m[1], host: m[2], path: "/" + cleanPath(m[3][1:])},
		}
		return ""
	}
	if shorthand.MatchString(c.url) {
		parts := strings.Split(strings.TrimRight(c.url, "/"), "/")
		if len(parts) < 3 {
			return "write the host, the owner and the repository, as in github.com/owner/repo//chart"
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
