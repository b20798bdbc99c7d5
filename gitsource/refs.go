package gitsource

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

var abbreviation = regexp.MustCompile(`^[0-9a-fA-F]{4,39}$`)

// refNames lists the refs that r may mean, best first.
func (r Remote) refNames() []string {
	switch {
	case strings.HasPrefix(r.Revision, "refs/"), r.Revision == "HEAD":
		return []string{r.Revision}
	case r.Revision != "":
		return revisionNames(r.Revision, r.PreferBranch)
	case r.Branch != "":
		return []string{"refs/heads/" + strings.TrimPrefix(r.Branch, "refs/heads/")}
	default:
		return []string{"HEAD"}
	}
}

// revisionNames follows the order in gitrevisions(7). Last comes what origin/NAME would mean in a clone.
func revisionNames(revision string, preferBranch bool) []string {
	var names []string
	if preferBranch {
		names = append(names, "refs/heads/"+revision)
	}
	for _, prefix := range []string{"refs/", "refs/tags/", "refs/heads/", "refs/remotes/"} {
		names = append(names, prefix+revision)
	}
	if revision == "origin/HEAD" {
		return append(names, "HEAD")
	}
	if branch, ok := strings.CutPrefix(revision, "origin/"); ok {
		names = append(names, "refs/heads/"+branch)
	}
	return names
}

// refIndex is what a listing says about commits.
type refIndex struct {
	// commits maps ref names to commits, with tags peeled.
	commits map[string]plumbing.Hash
	// tags maps the hash of each annotated tag to its commit.
	tags map[plumbing.Hash]plumbing.Hash
}

// peel returns an annotated tag's commit, and any other hash unchanged.
func (x refIndex) peel(id plumbing.Hash) plumbing.Hash { return cmp.Or(x.tags[id], id) }

// refNotFound explains that r names none of a repository's refs.
func refNotFound(r Remote, refs []string) error {
	if len(refs) == 0 {
		return errEmpty
	}
	if r.Revision != "" {
		return fmt.Errorf("%w: there is no tag, branch or commit %q; push it, or choose another revision", ErrRefNotFound, r.Revision)
	}
	var branches []string
	for _, ref := range refs {
		if branch, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
			branches = append(branches, branch)
		}
	}
	slices.Sort(branches)
	if len(branches) > 5 {
		branches = append(branches[:5], "...")
	}
	known := "[" + strings.Join(branches, ", ") + "]"
	if r.Branch == "" {
		return fmt.Errorf("%w: the repository has no default branch; choose a branch from %s", ErrRefNotFound, known)
	}
	return fmt.Errorf("%w: there is no branch %q; push it, or choose one of %s", ErrRefNotFound, r.Branch, known)
}

// expand picks the one commit that starts with prefix, or the zero hash if
// none does.
func expand(prefix string, commits []plumbing.Hash) (plumbing.Hash, error) {
	var found plumbing.Hash
	for _, commit := range commits {
		if commit == found || !strings.HasPrefix(commit.String(), prefix) {
			continue
		}
		if !found.IsZero() {
			return plumbing.ZeroHash, fmt.Errorf("revision %q matches both %s and %s; give more digits", prefix, found, commit)
		}
		found = commit
	}
	return found, nil
}
