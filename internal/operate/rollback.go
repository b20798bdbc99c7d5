package operate

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

var commitForm = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

// parseCommit accepts no commit at all.
func parseCommit(commit string) (string, error) {
	lower := strings.ToLower(commit)
	if commit != "" && !commitForm.MatchString(lower) {
		return "", refuse("%q is not a commit; give 7 to 40 hexadecimal digits", commit)
	}
	return lower, nil
}

// Rollback deploys an earlier commit of a bundle, until a new commit changes that bundle.
//
// If to is empty, a bundle returns to its newest earlier good revision, and so does each bundle that a
// repository's newest change touched. Otherwise to is a commit from the history, which may be abbreviated,
// and each bundle that has changed since returns to what it was then. A removal is such a change.
// A bundle with nowhere to return to is noted; if no bundle has anywhere, the request is refused.
func Rollback(ctx context.Context, c client.Client, t Target, to string) (r Result, err error) {
	if to, err = parseCommit(to); err != nil {
		return r, err
	}
	s, bundles, err := loadForRollback(ctx, c, t)
	if err != nil {
		return r, err
	}
	choose := lastGood
	if to == "" {
		bundles = lastChanged(bundles)
	} else {
		goal, err := findRevision(t, bundles, to)
		if err != nil {
			return r, err
		}
		choose = func(b api.Bundle) (string, error) { return revisionAt(b, goal) }
	}
	var changed []api.Bundle
	for _, b := range bundles {
		commit, err := choose(b)
		if err != nil {
			r.note("%s", err)
			continue
		}
		if commit == b.Status.Commit {
			continue
		}
		if err := setRollback(ctx, c, &b, &api.Rollback{From: b.Status.Commit, To: commit}); err != nil {
			return r, err
		}
		r.did("bundle/%s goes back from %s to %s", b.Name, status.Abbreviate(b.Status.Commit), status.Abbreviate(commit))
		changed = append(changed, b)
	}
	switch {
	case len(changed) > 0:
		r.notePauses(s.repo, changed...)
		return r, nil
	case len(r.Notes) > 0:
		return Result{}, refuse("%s", strings.Join(r.Notes, "; "))
	case to != "":
		return r, refuse("%s has not changed since %s; to end a rollback, undo it", t, status.Abbreviate(to))
	}
	return r, refuse("%s has no commit to roll back yet", t)
}

// UndoRollback ends the target's manual rollbacks, so that its newest commit rolls out again.
func UndoRollback(ctx context.Context, c client.Client, t Target) (r Result, err error) {
	s, bundles, err := loadForRollback(ctx, c, t)
	if err != nil {
		return r, err
	}
	var changed []api.Bundle
	for _, b := range bundles {
		if revision, _ := current(b); revision.Failure != "" {
			r.note("bundle/%s was rolled back automatically, which holds until a new commit changes it", b.Name)
		}
		if b.Spec.Rollback == nil {
			continue
		}
		if err := setRollback(ctx, c, &b, nil); err != nil {
			return r, err
		}
		r.did("the rollback of bundle/%s is undone", b.Name)
		changed = append(changed, b)
	}
	if len(changed) == 0 {
		r.did("%s has no manual rollback", t)
	} else {
		r.notePauses(s.repo, changed...)
	}
	return r, nil
}

func loadForRollback(ctx context.Context, c client.Reader, t Target) (subject, []api.Bundle, error) {
	s, err := load(ctx, c, t)
	if err != nil {
		return s, nil, err
	}
	if s.fromFlags() {
		return s, nil, refuse("%s: only a hub rolls back; revert the commit in git", t)
	}
	if s.standalone() {
		return s, nil, refuse("%s: only a hub rolls back; revert the commit in git, or set the GitRepo's spec.revision to an earlier one", t)
	}
	bundles, err := s.bundles(ctx, c)
	return s, bundles, err
}

// setRollback needs no lock: if a new commit has come in between, From no longer holds.
func setRollback(ctx context.Context, c client.Writer, b *api.Bundle, rollback *api.Rollback) error {
	before, after := b.DeepCopy(), b.DeepCopy()
	if after.Spec.Rollback = rollback; rollback != nil {
		before.Spec.Rollback = nil // So that the patch holds both commits.
	}
	if err := c.Patch(ctx, after, client.MergeFrom(before)); err != nil {
		return fmt.Errorf("changing bundle/%s: %w", b.Name, err)
	}
	return nil
}

// current splits a bundle's history at its commit.
func current(b api.Bundle) (revision api.Revision, earlier []api.Revision) {
	history := b.Status.History
	if i := slices.IndexFunc(history, func(r api.Revision) bool { return r.Commit == b.Status.Commit }); i >= 0 {
		return history[i], history[i+1:]
	}
	return api.Revision{}, history
}

// lastChanged keeps the bundles that the newest commit to change any of them changed.
func lastChanged(bundles []api.Bundle) []api.Bundle {
	var newest api.Revision
	for _, b := range bundles {
		if revision, _ := current(b); newest.Commit == "" || revision.Seen.After(newest.Seen.Time) {
			newest = api.Revision{Commit: b.Status.Commit, Seen: revision.Seen}
		}
	}
	return slices.DeleteFunc(bundles, func(b api.Bundle) bool { return b.Status.Commit == "" || b.Status.Commit != newest.Commit })
}

func lastGood(b api.Bundle) (string, error) {
	_, earlier := current(b)
	if i := slices.IndexFunc(earlier, func(r api.Revision) bool { return r.Good && r.Failure == "" }); i >= 0 {
		return earlier[i].Commit, nil
	}
	if len(earlier) == 0 {
		return "", fmt.Errorf("bundle/%s has no earlier revision, so revert its commit in git", b.Name)
	}
	return "", fmt.Errorf("bundle/%s has no earlier good revision, so name one of %s", b.Name, listCommits(earlier))
}

// revisionAt returns the commit that a bundle was at when the repository was at goal.
func revisionAt(b api.Bundle, goal api.Revision) (string, error) {
	history := b.Status.History
	i := slices.IndexFunc(history, func(r api.Revision) bool { return r.Commit == goal.Commit })
	if i < 0 {
		i = slices.IndexFunc(history, func(r api.Revision) bool { return !r.Seen.After(goal.Seen.Time) })
	}
	switch {
	case i < 0:
		return "", fmt.Errorf("bundle/%s has no revision as old as %s, and stays as it is", b.Name, status.Abbreviate(goal.Commit))
	case i > 0 && history[i].Removed:
		return "", fmt.Errorf("bundle/%s was not in git at %s, and stays as it is", b.Name, status.Abbreviate(goal.Commit))
	}
	return history[i].Commit, nil
}

func findRevision(t Target, bundles []api.Bundle, prefix string) (found api.Revision, err error) {
	var all []api.Revision
	for _, b := range bundles {
		all = append(all, b.Status.History...)
	}
	slices.SortStableFunc(all, func(a, b api.Revision) int { return b.Seen.Compare(a.Seen.Time) })
	for _, r := range all {
		switch {
		case !strings.HasPrefix(r.Commit, prefix):
		case found.Commit == "":
			found = r
		case found.Commit != r.Commit:
			return found, refuse("%s: more than one commit starts with %s; give more digits", t, prefix)
		}
	}
	if found.Commit == "" {
		return found, refuse("%s: commit %s is not in its history, which has %s", t, prefix, listCommits(all))
	}
	return found, nil
}

func listCommits(revisions []api.Revision) string {
	const most = 10
	var commits []string
	for _, r := range revisions {
		if short := status.Abbreviate(r.Commit); len(commits) < most && !slices.Contains(commits, short) {
			commits = append(commits, short)
		}
	}
	return cmp.Or(strings.Join(commits, ", "), "none yet")
}
