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
	"github.com/plumbline-gitops/plumbline/internal/request"
)

const (
	// mostReaches and mostEdits bound what a confirmation lists. Its digest covers the rest too.
	mostReaches = 100
	mostEdits   = 20
	// answerTime is how long a correction waits for the agents.
	answerTime = 10 * time.Second
)

var pauseLengths = []struct{ value, label string }{{"30m", "30 minutes"}, {"1h", "1 hour"}, {"4h", "4 hours"}, {"12h", "12 hours"}, {"24h", "1 day"}, {"168h", "1 week"}}

// asked returns a nil action if the address names none.
func (v *visit) asked() (*action, operate.Target) {
	r := v.request
	t := operate.Target{Namespace: v.namespace, Name: r.PathValue("name")}
	t.Kind = map[string]operate.Kind{"repos": operate.Repo, "bundles": operate.Bundle, "clusters": operate.Cluster}[r.PathValue("kind")]
	possible := actions
	if t.Kind == operate.Cluster {
		possible = []*action{correctAction, pauseAction, resumeAction}
	} else {
		t.Cluster = r.FormValue("cluster")
	}
	return find(possible, func(a *action) bool { return t.Kind != "" && a.name == r.PathValue("action") }), t
}

// onlyObject returns the object that a correction is limited to, if any.
func (v *visit) onlyObject(a *action) string {
	if a != correctAction {
		return ""
	}
	return v.request.FormValue("object")
}

func returnPath(back string, t operate.Target) string {
	if path := ownPath(back); path != "/" {
		return path
	}
	return targetPath(t)
}

// fleetReader reads with the server's rights for a visitor whom the page shows the whole fleet, and else with the visitor's.
func (v *visit) fleetReader(ctx context.Context) (client.Reader, error) {
	rights, err := v.rights(ctx)
	if rights.Repos && rights.Bundles && rights.Clusters && rights.Deployments {
		return v.reader, err
	}
	return v.client, err
}

type confirmation struct {
	action *action
	target operate.Target
	object string
	back   string
	// obstacle says why it cannot be confirmed.
	obstacle string
	// clusters are those that the action can be limited to.
	clusters []string
	reaches  []operate.Reach
	// seen is the digest of the preview, or empty if the visitor may not read one.
	seen string
	// caveat says what the preview lacks.
	caveat string
	// earlier lists the commits that a bundle can return to, and returns says where a repository's bundles would.
	earlier   []api.Revision
	preferred string
	returns   []string
}

// verb says what the action does to an edit.
func (c confirmation) verb(r operate.Reach) string {
	switch {
	case c.action == syncAction, c.action == correctAction && r.Obstacle(c.action.kind) == "":
		return "Overwrites"
	case c.action == correctAction, c.action == pauseAction:
		return "Leaves"
	}
	return "May overwrite"
}

func confirmPage(ctx context.Context, v *visit, f *fleet) (page, error) {
	a, target := v.asked()
	if a == nil {
		return problemPage(http.StatusNotFound, "There is no such action", "Use the buttons on the page of a bundle, a repository or a cluster.", ""), nil
	}
	if noun := f.lacks(target, a); noun != "" {
		return absentPage(noun, v), nil
	}
	c := confirmation{
		action: a, target: target, object: v.onlyObject(a), back: returnPath(v.query("back"), target),
		obstacle: v.obstacle(ctx, f, target, a), clusters: f.clustersOf(target),
	}
	preview, err := v.readPreview(ctx, target, c.object)
	switch refusal, refused := errors.AsType[*operate.RefusedError](err); {
	case refused:
		return problemPage(http.StatusBadRequest, "The address is malformed", refusal.Message, ""), nil
	case err == nil:
		c.reaches, c.seen = preview.Concerns(a.kind), preview.Digest(a.kind)
		c.caveat = preview.Caveat()
	case !apierrors.IsForbidden(err):
		return page{}, err
	}
	correctable := func(r operate.Reach) bool { return r.Obstacle(a.kind) == "" }
	if a == correctAction && c.obstacle == "" && !slices.ContainsFunc(c.reaches, correctable) {
		c.obstacle = "There is no drift that can be corrected now."
	}
	if a == backAction {
		c.offerCommits(f.hubBundles(target))
	}
	return page{status: http.StatusOK, title: a.label + " " + target.Name, body: confirmBody(c)}, nil
}

// readPreview reads once in a visit, because a confirmation does not change while it is shown.
func (v *visit) readPreview(ctx context.Context, t operate.Target, object string) (operate.Preview, error) {
	if v.preview != nil {
		return *v.preview, nil
	}
	reader, err := v.fleetReader(ctx)
	if err != nil {
		return operate.Preview{}, err
	}
	preview, err := operate.ReadPreview(ctx, reader, t, object)
	if err == nil {
		v.preview = &preview
	}
	return preview, err
}

// lacks returns the noun for a target that the action cannot find, or "".
func (f *fleet) lacks(t operate.Target, a *action) string {
	switch {
	case t.Kind == operate.Repo && f.repo(t.Name) == nil:
		return "repository"
	case t.Kind == operate.Cluster && f.cluster(t.Name) == nil:
		return "cluster"
	case t.Kind == operate.Bundle && len(f.hubBundles(t)) == 0 && (a != correctAction || f.repoOf(t) == nil):
		return "bundle"
	}
	return ""
}

// clustersOf names the clusters that have a repository or a bundle.
func (f *fleet) clustersOf(t operate.Target) (names []string) {
	for _, b := range f.bundles {
		if t.Kind == operate.Repo && b.repo == t.Name || t.Kind == operate.Bundle && b.name == t.Name {
			for at := range b.cells {
				names = append(names, at.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *confirmation) offerCommits(bundles []*api.Bundle) {
	if c.target.Kind == operate.Repo {
		c.returns = operate.DefaultReturns(bundles, c.target.Cluster)
		return
	}
	b := bundles[0]
	c.earlier = slices.DeleteFunc(slices.Clone(b.Status.History), func(r api.Revision) bool { return r.Commit == b.Status.Commit })
	good, _ := request.LastGood(b, c.target.Cluster)
	c.preferred = good.Commit
}

func (s *server) act(w http.ResponseWriter, v *visit) {
	r := v.request
	a, target := v.asked()
	if a == nil {
		http.NotFound(w, r)
		return
	}
	perform := func() (operate.Result, error) {
		// A browser abandons the first request of a double click, and waits for the second.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), requestTime)
		defer cancel()
		result, err := v.perform(ctx, a, target)
		s.Log.Info("action", "user", v.User, "action", a.name, "namespace", target.Namespace, "target", target.String(), "cluster", target.Cluster, "error", err)
		return result, err
	}
	var (
		result operate.Result
		err    error
	)
	if r.PostFormValue("seen") == "" { // Without a digest, a repeated form cannot be told from a new one.
		result, err = perform()
	} else {
		result, err = s.submissions.once(v.User+"\n"+r.URL.Path+"\n"+r.Form.Encode(), perform)
	}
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
	if len(result.Done) > 0 {
		title = a.label + " went through only in part"
	}
	s.show(w, v, page{status: status, title: title, body: failedAction(title, advice, err.Error(), result, back)})
}

// perform carries out a submitted form, unless what it confirmed has changed.
func (v *visit) perform(ctx context.Context, a *action, target operate.Target) (none operate.Result, err error) {
	form := v.request.PostForm
	if _, err := operate.Find(ctx, v.client, target.Namespace, string(operate.Repo)+"/"+target.Name); err != nil { // It checks the name's form.
		return none, err
	}
	options := operate.Options{To: form.Get("to"), Reason: form.Get("reason")}
	if text := form.Get("for"); text != "" {
		length, err := time.ParseDuration(text)
		if err != nil || length < time.Second {
			return none, &operate.RefusedError{Message: "the length of a pause is written as 30m or 4h"}
		}
		options.Until = time.Now().Add(length)
	}
	reader, err := v.fleetReader(ctx)
	if err != nil {
		return none, err
	}
	var preview operate.Preview
	if seen := form.Get("seen"); seen != "" {
		preview, err = operate.Confirm(ctx, reader, target, v.onlyObject(a), a.kind, seen)
	} else if a == correctAction {
		preview, err = operate.ReadPreview(ctx, reader, target, v.onlyObject(a))
	}
	if err != nil {
		return none, err
	}
	if a != correctAction {
		return a.run(ctx, v.client, target, options)
	}
	correction, err := operate.Correct(ctx, v.client, preview, options.Reason)
	if err != nil {
		return none, err
	}
	return correction.Await(ctx, reader, answerTime)
}

// firstFew keeps a result small enough for a cookie.
func firstFew(lines []string) []string {
	const most = 5
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], "and "+count(len(lines)-most, "other"))
}
