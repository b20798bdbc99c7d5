package operate

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const backFromSync = " goes back to the charts from before its last sync"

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
// If o.To is empty, a bundle returns to its newest earlier good revision, and so does each bundle that a
// repository's newest change touched. Otherwise it is a commit from the history, which may be abbreviated,
// and each bundle that has changed since returns to what it was then. A removal is such a change.
// If the newest change is a sync that brought other charts, a rollback of all clusters without o.To undoes that instead.
// A bundle with nowhere to return to is noted; if no bundle has anywhere, the request is refused.
func Rollback(ctx context.Context, c client.Client, t Target, o Options) (r Result, err error) {
	to, err := parseCommit(o.To)
	if err != nil {
		return r, err
	}
	t, stamp, err := prepare(ctx, c, t, o)
	if err != nil {
		return r, err
	}
	s, bundles, err := loadForRollback(ctx, c, t)
	if err != nil {
		return r, err
	}
	deployed, err := s.bundlesOn(ctx, c)
	if err != nil {
		return r, err
	}
	// A bundle that has left git is on no cluster, and a rollback is what brings it back.
	bundles = slices.DeleteFunc(bundles, func(b api.Bundle) bool {
		revision, _ := current(b)
		return deployed != nil && !deployed.Has(b.Name) && !revision.Removed
	})
	if len(bundles) == 0 && t.Cluster != "" {
		return r, notDeployed(t)
	}
	if synced := lastSynced(bundles); len(synced) > 0 && to == "" && t.Cluster == "" {
		for _, b := range synced {
			one := Target{Kind: Bundle, Namespace: t.Namespace, Name: b.Name}
			back := &api.Rollback{From: b.Status.Commit, To: b.Status.Commit, Syncs: request.LastResync(b.Status.History).Syncs}
			if err := setRollback(ctx, c, one, api.ActionRequest{Action: api.ActionRollback, Request: stamp, Rollback: back}); err != nil {
				return r, err
			}
			r.did("%s", one.Where()+backFromSync)
		}
		r.notePauses("", s.repo, synced...)
		return r, nil
	}
	choose := func(b api.Bundle) (string, error) { return lastGood(b, t.Cluster) }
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
		one := Target{Kind: Bundle, Namespace: t.Namespace, Name: b.Name, Cluster: t.Cluster}
		back := &api.Rollback{From: b.Status.Commit, To: commit}
		if err := setRollback(ctx, c, one, api.ActionRequest{Action: api.ActionRollback, Request: stamp, Rollback: back}); err != nil {
			return r, err
		}
		r.did("%s goes back from %s to %s", one.Where(), status.Abbreviate(b.Status.Commit), status.Abbreviate(commit))
		if t.Cluster != "" && isSpreading(&b) {
			r.note("other clusters may still get %s; to stop that, roll %s back on all of them", status.Abbreviate(back.From), one)
		}
		changed = append(changed, b)
	}
	switch {
	case len(changed) > 0:
		r.notePauses(t.Cluster, s.repo, changed...)
		r.noteCluster(ctx, c, t)
		return r, nil
	case len(r.Notes) > 0:
		return Result{}, refuse("%s", strings.Join(r.Notes, "; "))
	case to != "":
		return r, refuse("%s has not changed since %s; to end a rollback, undo it", t, status.Abbreviate(to))
	}
	return r, refuse("%s has no commit to roll back yet", t)
}

// isSpreading reports whether a cluster that is not rolled back has yet to get the bundle's commit.
func isSpreading(b *api.Bundle) bool {
	rollout := b.Status.Rollout
	return rollout.Commit == b.Status.Commit && rollout.Clusters-rollout.Updated > len(request.Rollbacks(b, b.Status.Commit))
}

// UndoRollback ends the target's manual rollbacks, so that its newest commit rolls out again.
// Without a cluster, it ends those of single clusters too.
func UndoRollback(ctx context.Context, c client.Client, t Target, o Options) (r Result, err error) {
	t, stamp, err := prepare(ctx, c, t, o)
	if err != nil {
		return r, err
	}
	s, bundles, err := loadForRollback(ctx, c, t)
	if err != nil {
		return r, err
	}
	var changed []api.Bundle
	for _, b := range bundles {
		if revision, _ := current(b); revision.Failure != "" {
			r.note("bundle/%s was rolled back automatically, which holds until a new commit changes it", b.Name)
		}
		if resync := request.LastResync(b.Status.History); resync != nil && resync.Failure != "" {
			r.note("the last sync of bundle/%s was rolled back automatically, which holds until a new commit or sync", b.Name)
		}
		rollbacks := request.Rollbacks(&b, b.Status.Commit)
		own := len(rollbacks) > 0 || b.Spec.Rollback != nil
		if t.Cluster != "" {
			own = slices.ContainsFunc(rollbacks, func(r api.ActionRequest) bool { return r.Cluster == t.Cluster })
			if len(rollbacks) > 0 && rollbacks[0].Cluster == "" {
				r.note("bundle/%s is rolled back on all clusters, and that can only be undone on all", b.Name)
			}
		}
		if !own {
			continue
		}
		one := Target{Kind: Bundle, Namespace: t.Namespace, Name: b.Name, Cluster: t.Cluster}
		if err := setRollback(ctx, c, one, api.ActionRequest{Action: api.ActionUndoRollback, Request: stamp}); err != nil {
			return r, err
		}
		r.did("the rollback of %s is undone", one.Where())
		changed = append(changed, b)
	}
	if len(changed) == 0 {
		r.did("%s has no manual rollback", t.Where())
	} else {
		r.notePauses(t.Cluster, s.repo, changed...)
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

// setRollback stores a rollback or its undoing. One for all clusters takes the place of those for single ones.
// If a new commit has come in between, From no longer holds.
func setRollback(ctx context.Context, c client.Client, t Target, r api.ActionRequest) error {
	_, err := change(ctx, c, t, func(s subject) error {
		if last, found := request.Find(s.bundle, r.Action, t.Cluster); found && r.Reason == "" && r.Rollback != nil && equality.Semantic.DeepEqual(last.Rollback, r.Rollback) {
			r = last // Asking again changes neither who asked nor why.
		}
		request.Remove(s.bundle, func(old api.ActionRequest) bool {
			ended := old.Rollback != nil && old.Rollback.From != s.bundle.Status.Commit
			return old.Action == api.ActionRollback && old.Cluster != "" && (t.Cluster == "" || ended)
		})
		if t.Cluster == "" {
			s.bundle.Spec.Rollback = r.Rollback
		}
		return s.put(r)
	})
	return err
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

// lastSynced returns the bundles whose pins a sync has changed since the newest commit to any of them, and that are not rolled back.
func lastSynced(bundles []api.Bundle) (synced []api.Bundle) {
	for _, b := range bundles {
		resync := request.LastResync(b.Status.History)
		rolledBack := status.IsRolledBack(b.Status) || len(request.Rollbacks(&b, b.Status.Commit)) > 0
		if resync == nil || rolledBack || request.UndoesSync(b.Spec.Rollback, b.Status.History) {
			continue
		}
		if !slices.ContainsFunc(bundles, func(other api.Bundle) bool {
			revision, _ := current(other)
			return revision.Seen.After(resync.Seen.Time)
		}) {
			synced = append(synced, b)
		}
	}
	return synced
}

func lastGood(b api.Bundle, cluster string) (string, error) {
	if good, found := request.LastGood(&b, cluster); found {
		return good.Commit, nil
	}
	_, earlier := current(b)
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
