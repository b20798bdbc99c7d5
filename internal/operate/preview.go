package operate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// Preview is what an action on a target concerns, as the agents last reported it.
type Preview struct {
	Target Target
	// Object limits a correction to one object, as KIND/NAMESPACE/NAME.
	Object string
	// Reaches are sorted by bundle and cluster.
	Reaches []Reach
	// FromSums is set if the user may not read a hub's deployments. Reaches then holds only the examples in the hub's sums, without their hooks.
	FromSums bool
	// specs holds the generation of each spec that an action could change.
	specs []string
}

// Caveat says what the preview cannot show, or returns "".
func (p Preview) Caveat() string {
	if !p.FromSums {
		return ""
	}
	return "you may not list the clusters' BundleDeployments, so this has only the ten worst of each bundle and cluster, the start of their edits, and no hooks"
}

// Digest changes when anything does that a confirmation of the action names, and once the action has been asked for.
// How far a rollout has come is left out, or nobody could stop one.
func (p Preview) Digest(action api.Action) string {
	parts := []any{action, p.Target, p.Object, p.specs}
	for _, r := range p.Reaches {
		parts = append(parts, r.Bundle, r.Cluster, r.newest)
		if action != api.ActionPause {
			parts = append(parts, r.edits, r.Drifted)
		}
		if action == api.ActionSync || action == api.ActionCorrect {
			parts = append(parts, r.Offline, r.Paused)
		}
		if action == api.ActionSync {
			parts = append(parts, r.Running, r.Hooks)
		}
	}
	text, _ := json.Marshal(parts) // It is plain data.
	return object.Digest(text)
}

// Confirm reads the preview again, and refuses if its digest is no longer the one that was seen.
func Confirm(ctx context.Context, c client.Reader, t Target, onlyObject string, action api.Action, seen string) (Preview, error) {
	p, err := ReadPreview(ctx, c, t, onlyObject)
	if err == nil && p.Digest(action) != seen {
		err = refuse("nothing was done, because the clusters, commits or edits of %s have changed since they were shown, or somebody has acted on it; look again", t)
	}
	return p, err
}

// ReadPreview reads what an action on the target would concern. Unlike the other functions it accepts a bundle of
// a standalone agent, and that agent's cluster. If onlyObject is not empty, it leaves out the drift of all other objects.
func ReadPreview(ctx context.Context, c client.Reader, t Target, onlyObject string) (Preview, error) {
	p := Preview{Target: t, Object: onlyObject}
	if parts := strings.Split(onlyObject, "/"); onlyObject != "" && (len(parts) < 2 || len(parts) > 3 || parts[0] == "" || parts[len(parts)-1] == "") {
		return p, refuse("%q is not KIND/NAMESPACE/NAME, or KIND/NAME for an object without a namespace", onlyObject)
	}
	o := owners{reader: c, namespace: t.Namespace, repos: map[string]*api.GitRepo{}, bundles: map[string]*api.Bundle{}}
	deployments, err := o.deployments(ctx, t)
	if apierrors.IsForbidden(err) && len(o.clusters) > 0 && onlyObject == "" {
		p.FromSums = true
		deployments, err = o.examples(ctx, t)
	}
	if err != nil {
		return p, err
	}
	ages, err := o.readRepos(ctx)
	if err != nil {
		return p, err
	}
	for _, d := range deployments {
		at, err := o.of(ctx, d)
		if err != nil {
			return p, err
		}
		r := reachOf(d, at, onlyObject)
		if age := ages[r.Repo]; age.IsStale() {
			r.Offline, r.silence = true, age.Message()
		}
		if p.FromSums { // An example has no standing.
			r.Running, r.Wanted = d.Status.Commit, ""
		}
		p.Reaches = append(p.Reaches, r)
		p.specs = append(p.specs, at.generations()...)
	}
	own, err := o.generations(ctx, t)
	if err != nil {
		return p, err
	}
	p.specs = append(p.specs, own...)
	p.Reaches = append(p.Reaches, o.undeployed(t, p.Reaches)...)
	slices.Sort(p.specs)
	p.specs = slices.Compact(p.specs)
	slices.SortFunc(p.Reaches, func(a, b Reach) int {
		return cmp.Or(cmp.Compare(a.Bundle, b.Bundle), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Repo, b.Repo))
	})
	return p, nil
}

// owners reads the objects above deployments, each once.
type owners struct {
	reader    client.Reader
	namespace string
	repos     map[string]*api.GitRepo
	bundles   map[string]*api.Bundle
	// clusters is keyed by the namespace of each cluster's deployments.
	clusters map[string]*api.Cluster
}

// place is the objects above one deployment. Without a hub it has only the repository.
type place struct {
	repo    *api.GitRepo
	bundle  *api.Bundle
	cluster *api.Cluster
}

func (at place) generations() []string {
	if at.bundle == nil {
		return []string{generationOf(at.repo)}
	}
	return []string{generationOf(at.repo), generationOf(at.bundle)}
}

func generationOf(o client.Object) string { return fmt.Sprint(o.GetUID(), " ", o.GetGeneration()) }

// generations returns those of the target and its Bundles, which an action changes even where nothing is deployed.
func (o *owners) generations(ctx context.Context, t Target) (all []string, err error) {
	own := map[Kind]client.Object{Repo: &api.GitRepo{}, Bundle: &api.Bundle{}, Cluster: &api.Cluster{}}[t.Kind]
	if err := o.reader.Get(ctx, t.key(), own); err != nil && !absent(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	for _, b := range o.bundles {
		if t.Kind == Repo && b.Spec.Repo == t.Name {
			all = append(all, generationOf(b))
		}
	}
	return append(all, generationOf(own)), nil
}

func (o *owners) of(ctx context.Context, d *api.BundleDeployment) (at place, err error) {
	if at.repo, err = readOnce(ctx, o, o.repos, d.Spec.Repo); err != nil || d.Spec.Grant == nil {
		return at, err
	}
	at.cluster = o.clusters[d.Namespace]
	at.bundle, err = readOnce(ctx, o, o.bundles, d.Spec.Bundle)
	return at, err
}

// readRepos reads all GitRepos, and a hub's Bundles, if the user may list them. It returns whose verdicts are old.
func (o *owners) readRepos(ctx context.Context) (heartbeat.Ages, error) {
	var repos api.GitRepoList
	if err := o.reader.List(ctx, &repos, client.InNamespace(o.namespace)); err != nil && !absent(err) && !apierrors.IsForbidden(err) {
		return nil, err
	}
	for i, repo := range repos.Items {
		o.repos[repo.Name] = &repos.Items[i]
	}
	var bundles api.BundleList
	if len(o.clusters) > 0 {
		if err := o.reader.List(ctx, &bundles, client.InNamespace(o.namespace)); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
	}
	for i, b := range bundles.Items {
		o.bundles[b.Name] = &bundles.Items[i]
	}
	return heartbeat.Read(slices.Collect(maps.Values(o.repos)), time.Now()), nil
}

// undeployed returns the targeted clusters that have no deployment yet, as far as the Bundles name them.
func (o *owners) undeployed(t Target, known []Reach) (reaches []Reach) {
	listed := map[string]bool{}
	for _, r := range known {
		listed[r.String()] = true
	}
	for _, b := range o.bundles {
		for _, group := range b.Status.Undeployed {
			for _, cluster := range group.Clusters {
				r := Reach{Repo: b.Spec.Repo, Bundle: b.Name, Cluster: cluster, Wanted: b.Status.Rollout.Commit, newest: b.Status.Commit, Held: "the bundle has yet to reach this cluster"}
				if group.State == api.Offline {
					r.Held = "the cluster is offline or has never joined, and acts only when it is in touch"
				}
				if t.covers(api.BundleDeploymentSpec{Repo: r.Repo, Bundle: r.Bundle, Cluster: cluster}) && !listed[r.String()] {
					reaches = append(reaches, r)
				}
			}
		}
	}
	return reaches
}

// readOnce returns an empty object for one that is gone.
func readOnce[T any, P interface {
	*T
	client.Object
}](ctx context.Context, o *owners, known map[string]P, name string) (P, error) {
	if known[name] == nil {
		known[name] = new(T)
		if err := o.reader.Get(ctx, client.ObjectKey{Namespace: o.namespace, Name: name}, known[name]); err != nil && !absent(err) {
			return nil, err
		}
	}
	return known[name], nil
}

// deployments returns those of the target: an agent's own, and a hub's.
func (o *owners) deployments(ctx context.Context, t Target) (found []*api.BundleDeployment, err error) {
	only := t.onlyCluster()
	var clusters api.ClusterList
	if err := o.reader.List(ctx, &clusters, client.InNamespace(t.Namespace)); err != nil && !absent(err) && !apierrors.IsForbidden(err) {
		return nil, err
	} else if apierrors.IsForbidden(err) && o.hasHub(ctx) {
		return nil, err
	}
	o.clusters = map[string]*api.Cluster{}
	for i, c := range clusters.Items {
		if c.Status.Namespace != "" && (only == "" || c.Name == only) {
			o.clusters[c.Status.Namespace] = &clusters.Items[i]
		}
	}
	all, err := o.granted(ctx, t)
	if err != nil {
		return nil, fmt.Errorf("reading what the clusters report: %w", err)
	}
	var own api.BundleDeploymentList
	if err := o.reader.List(ctx, &own, client.InNamespace(t.Namespace)); err != nil && !absent(err) && len(o.clusters) == 0 {
		return nil, err
	}
	all = append(all, slices.DeleteFunc(own.Items, func(d api.BundleDeployment) bool { return d.Spec.Grant != nil })...)
	for i, d := range all {
		if t.covers(d.Spec) && (d.Spec.Grant == nil || !d.Status.Removed) {
			found = append(found, &all[i])
		}
	}
	return found, nil
}

// onlyCluster returns the one cluster that the target is about, or "".
func (t Target) onlyCluster() string {
	if t.Kind == Cluster {
		return t.Name
	}
	return t.Cluster
}

func (t Target) covers(d api.BundleDeploymentSpec) bool {
	only := t.onlyCluster()
	return (t.Kind != Repo || d.Repo == t.Name) && (t.Kind != Bundle || d.Bundle == t.Name) && (only == "" || d.Cluster == only)
}

// examples returns what the sums of Bundles and Clusters say about the target's deployments that are not Ready.
func (o *owners) examples(ctx context.Context, t Target) (found []*api.BundleDeployment, err error) {
	var bundles api.BundleList
	if err := o.reader.List(ctx, &bundles, client.InNamespace(t.Namespace)); err != nil {
		return nil, err
	}
	var examples []api.NonReadyResource
	repos, homes := map[string]string{}, map[string]string{}
	for i, b := range bundles.Items {
		o.bundles[b.Name], repos[b.Name] = &bundles.Items[i], b.Spec.Repo
		examples = append(examples, b.Status.Summary.NonReadyResources...)
	}
	for namespace, c := range o.clusters {
		homes[c.Name] = namespace
		examples = append(examples, c.Status.Summary.NonReadyResources...)
	}
	seen := map[client.ObjectKey]bool{}
	for _, e := range examples {
		d := &api.BundleDeployment{
			Spec:   api.BundleDeploymentSpec{Repo: repos[e.Name], Bundle: e.Name, Cluster: e.Cluster, Grant: &api.Grant{Commit: e.Commit}},
			Status: api.BundleDeploymentStatus{State: e.BundleState, Commit: e.Commit, ModifiedStatus: e.ModifiedStatus, Edits: api.Edits{All: e.Edits}},
		}
		d.Namespace, d.Name = homes[e.Cluster], e.Name
		if key := client.ObjectKeyFromObject(d); d.Namespace != "" && d.Spec.Repo != "" && t.covers(d.Spec) && !seen[key] {
			seen[key] = true
			found = append(found, d)
		}
	}
	return found, nil
}

// hasHub reports whether the namespace has a hub's Bundles that the user can see.
func (o *owners) hasHub(ctx context.Context) bool {
	var bundles api.BundleList
	return o.reader.List(ctx, &bundles, client.InNamespace(o.namespace), client.Limit(1)) == nil && len(bundles.Items) > 0
}

// granted reads a hub's deployments with one request, or with one for each cluster if the user may not list them all.
func (o *owners) granted(ctx context.Context, t Target) (all []api.BundleDeployment, err error) {
	labels := client.MatchingLabels{api.WorkspaceLabel: t.Namespace}
	if label := map[Kind]string{Repo: api.RepoLabel, Bundle: api.BundleLabel}[t.Kind]; label != "" {
		labels[label] = object.LabelValue(t.Name)
	}
	if len(o.clusters) > 1 {
		var list api.BundleDeploymentList
		if err := o.reader.List(ctx, &list, labels); !apierrors.IsForbidden(err) {
			return slices.DeleteFunc(list.Items, func(d api.BundleDeployment) bool { return o.clusters[d.Namespace] == nil || d.Spec.Grant == nil }), err
		}
	}
	for namespace := range o.clusters {
		var list api.BundleDeploymentList
		if err := o.reader.List(ctx, &list, labels, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(list.Items, func(d api.BundleDeployment) bool { return d.Spec.Grant == nil })...)
	}
	return all, nil
}
