package gitsource

import (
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
		return []string{"refs/tags/" + r.Revision, "refs/heads/" + r.Revision}
	case r.Branch != "":
		return []string{"refs/heads/" + strings.TrimPrefix(r.Branch, "refs/heads/")}
	default:
		return []string{"HEAD"}
	}
}

// refNotFound explains that r names none of a repository's refs.
func refNotFound(r Remote, refs []string) error {
	if len(refs) == 0 {
		return errEmpty
	}
	if r.Revision != "" {
		return fmt.Errorf("%w: there is no tag or commit %q; push it, or choose another revision", ErrRefNotFound, r.Revision)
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
