package chartsource

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// addressForm splits an address after its host. The three forms are a URL, scp's, and a known host alone.
	addressForm = regexp.MustCompile(`(?i)^(?:([a-z]+)://([^/]*)/?|([\w.+-]+@(?:[\w.-]+|\[[0-9a-f:.]+\]))[:/]|(github\.com|gitlab\.com|bitbucket\.org)[:/])(.*)$`)
	// scpInURL is ssh://git@github.com:owner/repo, which kustomize reads as scp's form.
	scpInURL = regexp.MustCompile(`(?i)^ssh://([\w.+-]+@[\w.-]+:\d*[^\d/@][^@]*)$`)
	// repositoryEnds are the marks that show where a repository's path ends, the strongest first.
	repositoryEnds = []*regexp.Regexp{
		regexp.MustCompile(`^((?:.*?/)?_git/[^/]+)/*(.*)$`),
		regexp.MustCompile(`^(.+?)//(.*)$`),
		regexp.MustCompile(`^(.+?\.git)(?:/(.*))?$`),
	}
	ownerAndName = regexp.MustCompile(`^(/?[^/]+/[^/]+)/?(.*)$`)
)

// parseKustomize reads an address in a kustomization as kustomize does.
func parseKustomize(raw string) (*remoteResource, error) {
	const forms = "write https://host/owner/repo//folder?ref=v1, user@host:owner/repo//folder, or the https URL of a file"
	isGit := strings.HasPrefix(strings.ToLower(raw), gitPrefix)
	if isGit {
		raw = raw[len(gitPrefix):]
	}
	location, query, _ := strings.Cut(raw, "?")
	m := addressForm.FindStringSubmatch(scpInURL.ReplaceAllString(location, "$1"))
	if m == nil {
		return nil, invalid(raw, forms)
	}
	scheme, rest := strings.ToLower(m[1]), m[5]
	var host string
	switch {
	case m[3] != "":
		host = m[3] + ":"
	case m[4] != "":
		host = strings.ToLower(m[4]) + "/"
	case slices.Contains([]string{"https", "http", "ssh", "file"}, scheme):
		host = scheme + "://" + m[2] + "/"
	default:
		return nil, invalid(raw, forms)
	}
	repo, dir, marked := splitRepository(rest, scheme == "file")

	r := &remoteResource{}
	var err error
	if !isGit && !marked && strings.HasPrefix(scheme, "http") {
		if r.file, err = parseHTTPURL(raw, forms); err != nil {
			return nil, err
		}
		if repo == "" || slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(rest))) {
			return r, nil
		}
	}
	if r.base, err = parseBase(host+cmp.Or(repo, rest), dir, query); err != nil {
		if r.file == nil {
			return nil, err
		}
		r.notBase = err.Error()
	}
	return r, nil
}

// splitRepository splits a path into a repository and a folder in it. Where nothing marks the end of
// the repository, it is the first two steps, or all of a local path. It is empty if there are too few.
func splitRepository(rest string, isLocal bool) (repo, dir string, marked bool) {
	for _, end := range repositoryEnds {
		if m := end.FindStringSubmatch(rest); m != nil {
			return m[1], m[2], true
		}
	}
	if isLocal {
		return rest, "", false
	}
	if m := ownerAndName.FindStringSubmatch(rest); m != nil {
		return m[1], m[2], false
	}
	return "", "", false
}

func parseBase(repo, dir, query string) (*gitChart, error) {
	// A plus is itself here: it occurs in tags.
	parameters, err := url.ParseQuery(strings.ReplaceAll(query, "+", "%2B"))
	if err != nil {
		return nil, invalid(repo, "percent-encode the parameters")
	}
	for key := range parameters {
		// Kustomize ignores others, so a misspelt ref would deploy the default branch.
		if !slices.Contains([]string{"ref", "version", "timeout", "submodules", "depth"}, key) {
			return nil, invalid(repo, "the only parameters are ref, version, timeout, submodules and depth")
		}
	}
	c, err := parseGit(repo + "//" + path.Clean(strings.TrimLeft(dir, "/")))
	if err != nil {
		return nil, err
	}
	c.ref, c.isBase = cmp.Or(parameters.Get("ref"), parameters.Get("version")), true
	return c, nil
}
