package ui

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/operate"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// action is something that a visitor can ask for, after confirming it.
type action struct {
	name, label, effect string
	kind                api.Action
	// run is nil for a correction, which goes by its preview.
	run func(ctx context.Context, c client.Client, t operate.Target, o operate.Options) (operate.Result, error)
}

var (
	correctAction = &action{"correct", "Correct", "The recorded values are restored, once. Nothing is rendered, no hook runs, and a later edit is left alone.", api.ActionCorrect, nil}
	syncAction    = &action{"sync", "Sync", "Git is fetched, rendered and applied again, with its hooks. To undo edits and nothing else, use Correct.", api.ActionSync, operate.Sync}
	pauseAction   = &action{"pause", "Pause", "New commits and corrections are held back until the pause ends. Drift is still reported.", api.ActionPause, operate.Pause}
	resumeAction  = &action{"resume", "Resume", "What was held back is deployed, and corrections start again.", api.ActionResume, operate.Resume}
	backAction    = &action{"rollback", "Roll back", "An earlier commit is deployed until a new commit changes the bundle. Git is not changed.", api.ActionRollback, operate.Rollback}
	undoAction    = &action{"undo-rollback", "End rollback", "The newest commit rolls out again.", api.ActionUndoRollback, operate.UndoRollback}

	actions = []*action{correctAction, syncAction, pauseAction, resumeAction, backAction, undoAction}
)

// toolbar holds the actions that make sense for a target now.
type toolbar struct {
	target operate.Target
	// corrects is the target of a correction, which can be narrower.
	corrects operate.Target
	actions  []*action
	// back is the page to return to.
	back string
	// obstacles says why the visitor cannot use an action.
	obstacles map[*action]string
}

func resourceOf(t operate.Target) string {
	if t.Kind == operate.Repo {
		return "gitrepos"
	}
	return string(t.Kind) + "s"
}

func targetPath(t operate.Target) string {
	return namespacePath(t.Namespace) + "/" + string(t.Kind) + "s/" + t.Name
}

func describe(t operate.Target) string {
	what := string(t.Kind) + " " + t.Name
	if t.Kind == operate.Repo {
		what = "repository " + t.Name
	}
	if t.Cluster != "" {
		what += " on " + t.Cluster
	}
	return what
}

func actionPath(t operate.Target, a *action) string { return targetPath(t) + "/actions/" + a.name }

func (t toolbar) href(a *action) string {
	target := t.target
	if a == correctAction {
		target = t.corrects
	}
	return link(actionPath(target, a), "cluster", target.Cluster, "back", t.back)
}

// correctHref leads to the correction of one object on one cluster.
func (t toolbar) correctHref(cluster string, ref api.ObjectReference) string {
	return link(actionPath(t.corrects, correctAction), "cluster", cluster, "object", status.ObjectKey(ref), "back", t.back)
}

// reasons lists the obstacles to the toolbar's actions, each once.
func (t toolbar) reasons() (reasons []string) {
	for _, a := range t.actions {
		if obstacle := t.obstacles[a]; obstacle != "" && !slices.Contains(reasons, obstacle) {
			reasons = append(reasons, obstacle)
		}
	}
	return reasons
}

// hubBundles returns the Bundles that an action on the target reaches.
func (f *fleet) hubBundles(t operate.Target) []*api.Bundle {
	return slices.DeleteFunc(slices.Clone(f.Bundles), func(b *api.Bundle) bool {
		return t.Kind == operate.Repo && b.Spec.Repo != t.Name || t.Kind == operate.Bundle && b.Name != t.Name
	})
}

// repoOf returns the repository of a target. It is nil for a cluster.
func (f *fleet) repoOf(t operate.Target) *api.GitRepo {
	if t.Kind == operate.Repo {
		return f.repo(t.Name)
	}
	if b := find(f.bundles, func(b *bundle) bool { return t.Kind == operate.Bundle && b.name == t.Name }); b != nil {
		return f.repo(b.repo)
	}
	return nil
}

func toolbarOf(ctx context.Context, v *visit, f *fleet, target operate.Target) toolbar {
	t := toolbar{target: target, corrects: target, back: v.request.URL.RequestURI(), obstacles: map[*action]string{}}
	if target.Kind == operate.Cluster {
		t.actions = clusterActions(f.cluster(target.Name))
	} else {
		t.offer(f)
	}
	for _, a := range t.actions {
		t.obstacles[a] = v.obstacle(ctx, f, target, a)
	}
	return t
}

func clusterActions(c *cluster) []*action {
	switch {
	case c == nil || c.hub == nil:
		return []*action{correctAction}
	case c.hub.Spec.Paused:
		return []*action{correctAction, resumeAction}
	}
	return []*action{correctAction, pauseAction}
}

// offer chooses the actions for a repository or a bundle.
func (t *toolbar) offer(f *fleet) {
	bundles, repo := f.hubBundles(t.target), f.repoOf(t.target)
	var holds []api.Hold
	if t.target.Kind == operate.Bundle && len(bundles) > 0 {
		holds = request.Holds(bundles[0])
	} else if repo != nil {
		holds = request.Holds(repo)
	}
	t.actions = []*action{correctAction, syncAction}
	if !slices.ContainsFunc(holds, func(h api.Hold) bool { return h.Action == api.ActionPause && h.Cluster == "" }) {
		t.actions = append(t.actions, pauseAction)
	}
	if slices.ContainsFunc(holds, func(h api.Hold) bool { return h.Action == api.ActionPause }) {
		t.actions = append(t.actions, resumeAction)
	}
	if slices.ContainsFunc(bundles, func(b *api.Bundle) bool { return len(b.Status.History) > 1 }) {
		t.actions = append(t.actions, backAction)
	}
	if slices.ContainsFunc(bundles, func(b *api.Bundle) bool { return len(request.Rollbacks(b, b.Status.Commit)) > 0 }) {
		t.actions = append(t.actions, undoAction)
	}
}

// patched returns the objects that an action on a target may have to patch. They are of one kind.
func (f *fleet) patched(t operate.Target, a *action) (all []operate.Target) {
	t.Cluster = ""
	if a != correctAction && a != backAction && a != undoAction {
		return []operate.Target{t}
	}
	for _, b := range f.hubBundles(t) {
		all = append(all, operate.Target{Kind: operate.Bundle, Namespace: t.Namespace, Name: b.Name})
	}
	if len(all) > 0 {
		return all
	}
	for _, repo := range f.repos {
		if t.Kind == operate.Cluster || repo == f.repoOf(t) {
			all = append(all, operate.Target{Kind: operate.Repo, Namespace: t.Namespace, Name: repo.Name})
		}
	}
	return all
}

// obstacle says why the visitor cannot use an action, or returns "".
func (v *visit) obstacle(ctx context.Context, f *fleet, t operate.Target, a *action) string {
	const mostReviews = 20
	if repo := f.repoOf(t); a != correctAction && repo != nil && repo.Annotations[api.FromFlagsAnnotation] != "" {
		return "An agent started with --repo takes no action but Correct. Use a GitRepo for the others."
	}
	patched := f.patched(t, a)
	if len(patched) == 0 || len(patched) > 1 && v.mayChange(ctx, operate.Target{Kind: patched[0].Kind, Namespace: t.Namespace}) {
		return ""
	}
	if slices.ContainsFunc(patched[:min(len(patched), mostReviews)], func(one operate.Target) bool { return v.mayChange(ctx, one) }) {
		return ""
	}
	return "Read-only: you may not patch " + resourceOf(patched[0]) + " here."
}
