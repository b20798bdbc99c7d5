package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// poller reads each GitRepo's remote, and makes a Bundle for each bundle in it.
type poller struct {
	*Hub
	remotes *poll.Pool
	// announced holds each GitRepo's last look that the other controllers were told of.
	announced table[*look]
	charts    table[*chartsource.Source]
}

func (h *Hub) addPoller(mgr manager.Manager) error {
	p := &poller{Hub: h, remotes: poll.NewPool(poll.Config{
		Dir: filepath.Join(h.CacheDir, "hub", object.Digest([]byte(h.Shard))), Interval: h.PollInterval, Timeout: h.GitTimeout,
		GitLimits: h.Limits.Git, BundleLimits: h.Limits.Bundle, Spare: 7,
	})}
	if err := p.addArtifactServer(mgr); err != nil {
		return err
	}
	onlyDeletion := predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: func(event.UpdateEvent) bool { return false },
	}
	return newController(mgr, "poller", 1).
		For(&api.GitRepo{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Watches(&api.Bundle{}, affects(repoOfBundle), builder.WithPredicates(onlyDeletion)).
		Complete(reconciler(p.trigger))
}

func repoOfBundle(_ context.Context, obj client.Object) []key {
	return []key{{Namespace: obj.GetNamespace(), Name: obj.(*api.Bundle).Spec.Repo}}
}

// servedRepo returns a GitRepo, or nil if it is not this hub's to serve.
func (h *Hub) servedRepo(ctx context.Context, k key) (*api.GitRepo, error) {
	repo, err := h.hubRepo(ctx, k)
	if repo == nil || shardOf(repo) != h.Shard {
		return nil, err
	}
	return repo, nil
}

// hubRepo returns a GitRepo of any shard, or nil if it is gone or an agent in the hub's own cluster serves it.
func (h *Hub) hubRepo(ctx context.Context, k key) (*api.GitRepo, error) {
	repo := &api.GitRepo{}
	found, err := h.get(ctx, k, repo)
	if !found || repo.Annotations[api.FromFlagsAnnotation] != "" || slices.Contains(repo.Finalizers, api.AgentFinalizer) {
		return nil, err
	}
	return repo, nil
}

// forget frees what was kept for a GitRepo that is gone, or is no longer this hub's.
func (p *poller) forget(k key) error {
	p.looks.byRepo.drop(k)
	p.announced.drop(k)
	p.Metrics.Forget(k.String())
	p.looks.sharing.ring(k)
	return errors.Join(p.discardCharts(k), p.remotes.Repo(k.Namespace, k.Name).Close())
}

// reconcile polls a GitRepo with a listing that began no earlier than since. It returns the wait until
// the next poll, or zero.
func (p *poller) reconcile(ctx context.Context, repo *api.GitRepo, since time.Time) (time.Duration, error) {
	k := client.ObjectKeyFromObject(repo)
	if repo.DeletionTimestamp != nil {
		return 0, p.uninstall(ctx, repo)
	}
	if controllerutil.AddFinalizer(repo, api.HubFinalizer) {
		if err := p.client.Update(ctx, repo); err != nil {
			return 0, err
		}
	}
	next, wait := p.poll(ctx, repo, since)
	if next.head != nil {
		next.err = errors.Join(next.err, p.ensureBundles(ctx, repo, next.head))
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	p.Metrics.Fetched(k.String(), next.err)
	if repo.Spec.DisablePolling && next.err == nil {
		wait = 0
	}
	return wait, p.publish(ctx, k, next)
}

// poll looks at the remote once, and says how long to wait until the next time.
func (p *poller) poll(ctx context.Context, repo *api.GitRepo, since time.Time) (*look, time.Duration) {
	next, last := &look{repo: repo, commit: repo.Status.Commit, listed: time.Now()}, p.looks.current(repo)
	next.charts = p.chartsOf(repo)
	if last != nil {
		next.commit = last.commit
	}
	if last != nil && last.head != nil && !last.head.Spoiled() {
		next.head, next.earlier, next.source = last.head, last.earlier, last.source
	}
	settings, secrets, err := p.settingsOf(ctx, repo)
	git := p.remotes.Repo(repo.Namespace, repo.Name)
	if next.head != nil && !git.Trusts(settings, next.head.Snapshot) { // Its key was withdrawn, so its rollout must not go on.
		next.head, next.earlier = nil, nil
	}
	if next.err = err; next.err != nil {
		return next, grant.Schedule(repo.Spec, p.PollInterval).Next(0)
	}
	next.secrets = &secrets
	next.source = packSource{git, settings, next.charts}
	result := git.Head(ctx, settings, since)
	next.commit, next.listed, next.err = cmp.Or(result.Commit, next.commit), result.Listed, result.Err
	if result.Err == nil && (next.head == nil || next.head.commit != result.Commit) {
		next.head, next.earlier = newView(result.Snapshot), nil
		next.head.seen = time.Now().Truncate(time.Microsecond)
	}
	if next.earlier == nil || !reflect.DeepEqual(last.secrets, next.secrets) {
		next.earlier = newEarlierCommits(context.WithoutCancel(ctx), git, settings, p.looks.bundles.ring)
	}
	return next, result.Next
}

// settingsOf reads the Secrets of a GitRepo. Beside an error, it returns as much as could be read.
func (p *poller) settingsOf(ctx context.Context, repo *api.GitRepo) (poll.Settings, grant.Secrets, error) {
	secrets, err := grant.ReadSecrets(repo.Spec, repo.Namespace, repo.Spec.ShareCredentials, func(name string) (map[string][]byte, bool, error) {
		var secret corev1.Secret
		found, err := p.get(ctx, key{Namespace: repo.Namespace, Name: name}, &secret)
		return secret.Data, found, err
	})
	credentials, _, parseErr := secrets.Credentials()
	settings := poll.Settings{Name: repo.Name, Labels: bundleLabels(repo), Spec: repo.Spec, Credentials: credentials, Signers: secrets.Signers}
	return settings, secrets, errors.Join(err, parseErr)
}

func (p *poller) ensureBundles(ctx context.Context, repo *api.GitRepo, head *view) error {
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(head.Bundles)) {
		b := &api.Bundle{}
		found, err := p.get(ctx, key{Namespace: repo.Namespace, Name: name}, b)
		if found && b.Spec.Repo != repo.Name && isOnlyHistory(b) { // The other GitRepo has given the name up.
			found, err = false, client.IgnoreNotFound(p.client.Delete(ctx, b, client.Preconditions{ResourceVersion: &b.ResourceVersion}))
		}
		switch {
		case err != nil:
		case found && b.Spec.Repo != repo.Name:
			err = fmt.Errorf("GitRepo %s has a bundle of that name too; set another name in its fleet.yaml", b.Spec.Repo)
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			err = errors.New("its name must be lower-case letters, digits, '-' and '.'")
		case !found:
			err = client.IgnoreAlreadyExists(p.client.Create(ctx, &api.Bundle{
				ObjectMeta: metav1.ObjectMeta{Namespace: repo.Namespace, Name: name, Labels: map[string]string{api.RepoLabel: object.LabelValue(repo.Name)}},
				Spec:       api.BundleSpec{Repo: repo.Name},
			}))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("bundle %s: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

// publish tells the other controllers of a look that differs from the last.
func (p *poller) publish(ctx context.Context, k key, next *look) error {
	// The look comes first: a Bundle that reaches the cache after the list is not rung, and must find it by itself.
	p.looks.byRepo.set(k, next)
	p.looks.answerRequests(k, next.listed)
	bundles, err := p.bundlesOf(ctx, k)
	if err != nil {
		return err
	}
	last := p.announced.get(k)
	p.announced.set(k, next)
	if last == nil {
		last = &look{repo: &api.GitRepo{}}
	}
	if !reflect.DeepEqual(last.secrets, next.secrets) || !last.isOf(next.repo) {
		p.looks.sharing.ring(k)
	}
	newError := fmt.Sprint(last.err) != fmt.Sprint(next.err)
	if newError && next.err != nil {
		p.Log.Error("cannot use the repository", "repo", k.String(), "error", next.err)
	}
	if last.head != next.head && next.head != nil {
		p.Log.Info("scanned", "repo", k.String(), "commit", status.Abbreviate(next.head.commit), "bundles", len(next.head.Bundles))
	}
	if newError || last.head != next.head || last.commit != next.commit || !last.isOf(next.repo) || next.uninstall != last.uninstall {
		for _, b := range bundles {
			p.looks.bundles.ring(client.ObjectKeyFromObject(&b))
		}
		p.looks.repos.ring(k)
	}
	return nil
}

func (h *Hub) bundlesOf(ctx context.Context, repo key) ([]api.Bundle, error) {
	var list api.BundleList
	err := h.client.List(ctx, &list, client.InNamespace(repo.Namespace), client.UnsafeDisableDeepCopy)
	return slices.DeleteFunc(list.Items, func(b api.Bundle) bool { return b.Spec.Repo != repo.Name }), err
}

// uninstall has the bundles of a deleted GitRepo removed, and then lets it go. A GitRepo that goes
// because its namespace or its definition does is no instruction to delete anything.
func (p *poller) uninstall(ctx context.Context, repo *api.GitRepo) error {
	k := client.ObjectKeyFromObject(repo)
	if !slices.Contains(repo.Finalizers, api.HubFinalizer) {
		return nil
	}
	collateral := false
	for _, ref := range []object.Ref{object.NamespaceRef(repo.Namespace), object.CRDRef("gitrepos." + api.GroupVersion.Group)} {
		container := &metav1.PartialObjectMetadata{}
		container.SetGroupVersionKind(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		if err := p.server.Get(ctx, key{Name: ref.Name}, container); err != nil {
			return fmt.Errorf("checking that %s is not being deleted: %w", ref, err)
		}
		collateral = collateral || container.DeletionTimestamp != nil
	}
	bundles, err := p.bundlesOf(ctx, k)
	if err != nil {
		return err
	}
	if len(bundles) > 0 && !collateral {
		return p.publish(ctx, k, &look{repo: repo, commit: repo.Status.Commit, listed: time.Now(), uninstall: true})
	}
	controllerutil.RemoveFinalizer(repo, api.HubFinalizer)
	return client.IgnoreNotFound(p.client.Update(ctx, repo))
}
