package ui

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/operate"
)

// action is something that a visitor can ask for, after confirming it.
type action struct {
	name, label, effect string
	run                 func(ctx context.Context, c client.Client, t operate.Target, o operate.Options) (operate.Result, error)
}

var (
	syncAction   = &action{"sync", "Sync", "Git is fetched, rendered and applied again. Edits to the fields that git sets are overwritten, unless a rule covers them.", operate.Sync}
	pauseAction  = &action{"pause", "Pause", "New commits and corrections are held back until you resume. Drift is still reported.", operate.Pause}
	resumeAction = &action{"resume", "Resume", "What was held back is deployed, and corrections start again.", operate.Resume}
	backAction   = &action{"rollback", "Roll back", "An earlier commit is deployed until a new commit changes the bundle. Git is not changed.", operate.Rollback}
	undoAction   = &action{"undo-rollback", "End rollback", "The newest commit rolls out again.", operate.UndoRollback}

	actions = []*action{syncAction, pauseAction, resumeAction, backAction, undoAction}
)

// toolbar holds the actions that make sense for a target now.
type toolbar struct {
	target  operate.Target
	actions []*action
	// back is the page to return to.
	back string
	// obstacle says why the visitor cannot use them.
	obstacle string
	// pausedBy names what holds the target back.
	pausedBy []operate.Target
}

func resourceOf(t operate.Target) string {
	if t.Kind == operate.Repo {
		return "gitrepos"
	}
	return "bundles"
}

func targetPath(t operate.Target) string {
	return namespacePath(t.Namespace) + "/" + string(t.Kind) + "s/" + t.Name
}

func describe(t operate.Target) string {
	if t.Kind == operate.Repo {
		return "repository " + t.Name
	}
	return "bundle " + t.Name
}

func (t toolbar) href(a *action) string {
	return link(targetPath(t.target)+"/actions/"+a.name, "back", t.back)
}

// hubBundles returns the Bundles that an action on the target reaches.
func (f *fleet) hubBundles(t operate.Target) []*api.Bundle {
	return slices.DeleteFunc(slices.Clone(f.Bundles), func(b *api.Bundle) bool {
		return t.Kind == operate.Repo && b.Spec.Repo != t.Name || t.Kind == operate.Bundle && b.Name != t.Name
	})
}

func toolbarOf(ctx context.Context, v *visit, f *fleet, target operate.Target) toolbar {
	t := toolbar{target: target, back: v.request.URL.RequestURI(), actions: []*action{syncAction, pauseAction}}
	bundles, repo := f.hubBundles(target), f.repo(target.Name)
	if target.Kind == operate.Bundle && len(bundles) > 0 {
		if repo = f.repo(bundles[0].Spec.Repo); bundles[0].Spec.Paused {
			t.pausedBy = append(t.pausedBy, target)
		}
	}
	if repo != nil && repo.Spec.Paused {
		t.pausedBy = append(t.pausedBy, operate.Target{Kind: operate.Repo, Namespace: f.namespace, Name: repo.Name})
	}
	if slices.Contains(t.pausedBy, target) {
		t.actions[1] = resumeAction
	}
	if slices.ContainsFunc(bundles, func(b *api.Bundle) bool { return len(b.Status.History) > 1 }) {
		t.actions = append(t.actions, backAction)
	}
	if slices.ContainsFunc(bundles, func(b *api.Bundle) bool { return b.Spec.Rollback != nil && b.Spec.Rollback.From == b.Status.Commit }) {
		t.actions = append(t.actions, undoAction)
	}
	switch {
	case repo != nil && repo.Annotations[api.FromFlagsAnnotation] != "":
		t.obstacle = "An agent started with --repo takes no actions. Use a GitRepo for that."
	case !v.mayChange(ctx, target):
		t.obstacle = "Read-only: you may not patch " + resourceOf(target) + " here."
	}
	return t
}

// asked returns a nil action if the address names none.
func (v *visit) asked() (*action, operate.Target) {
	r := v.request
	kind := map[string]operate.Kind{"repos": operate.Repo, "bundles": operate.Bundle}[r.PathValue("kind")]
	a := find(actions, func(a *action) bool { return kind != "" && a.name == r.PathValue("action") })
	return a, operate.Target{Kind: kind, Namespace: v.namespace, Name: r.PathValue("name")}
}

func returnPath(back string, t operate.Target) string {
	if path := ownPath(back); path != "/" {
		return path
	}
	return targetPath(t)
}

type confirmation struct {
	toolbar

	action  *action
	bundles []*bundle
	// earlier lists the commits that a bundle can return to.
	earlier []api.Revision
}

func confirmPage(ctx context.Context, v *visit, f *fleet) (page, error) {
	a, target := v.asked()
	if a == nil {
		return problemPage(http.StatusNotFound, "There is no such action", "Use the buttons on a bundle's or a repository's page.", ""), nil
	}
	c := confirmation{action: a, bundles: f.bundlesOf(target.Name)}
	if target.Kind == operate.Bundle {
		b := f.bundle(target.Name)
		if b == nil || b.hub == nil {
			return absentPage("bundle", v), nil
		}
		if c.bundles = []*bundle{b}; a == backAction {
			c.earlier = slices.DeleteFunc(slices.Clone(b.hub.Status.History), func(r api.Revision) bool { return r.Commit == b.hub.Status.Commit })
		}
	} else if f.repo(target.Name) == nil {
		return absentPage("repository", v), nil
	}
	c.toolbar = toolbarOf(ctx, v, f, target)
	c.back = returnPath(v.query("back"), target)
	return page{status: http.StatusOK, title: a.label + " " + target.Name, body: confirmBody(c)}, nil
}

// preferred is the position of the newest earlier commit whose rollout was complete, or -1.
func (c confirmation) preferred() int {
	return slices.IndexFunc(c.earlier, func(r api.Revision) bool { return r.Good })
}

func (s *server) act(w http.ResponseWriter, v *visit) {
	r := v.request
	a, target := v.asked()
	if a == nil {
		http.NotFound(w, r)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTime)
	defer cancel()
	var result operate.Result
	_, err := operate.Find(ctx, v.client, target.Namespace, target.String())
	if err == nil {
		result, err = a.run(ctx, v.client, target, operate.Options{To: r.PostFormValue("to")})
	}
	s.Log.Info("action", "user", v.User, "action", a.name, "namespace", target.Namespace, "target", target.String(), "error", err)
	back := returnPath(r.PostFormValue("back"), target)
	status, advice := http.StatusBadGateway, "Check the state, then try again."
	switch {
	case err == nil:
		result.Done, result.Notes = firstFew(result.Done), firstFew(result.Notes)
		_ = seal(s.cookies, w, r, "done", result, time.Minute) // Without the note, the page still shows the effect.
		http.Redirect(w, r, back, http.StatusSeeOther)
		return
	case apierrors.IsUnauthorized(err) && !s.local:
		s.turnAway(w, r)
		return
	case apierrors.IsForbidden(err):
		status, advice = http.StatusForbidden, "Ask an administrator for the right that is named here."
	case errors.As(err, new(*operate.RefusedError)):
		status, advice = http.StatusConflict, ""
	}
	title := a.label + " did not go through"
	s.show(w, v, page{status: status, title: title, body: failedAction(title, advice, err.Error(), result, back)})
}

// firstFew keeps a result small enough for a cookie.
func firstFew(lines []string) []string {
	const most = 5
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], "and "+count(len(lines)-most, "other"))
}
