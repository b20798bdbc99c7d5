package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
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
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// poller reads each GitRepo's remote, and makes a Bundle for each bundle in it.
type poller struct {
	*Hub
	remotes table[*remote]
	// announced holds each GitRepo's last look that the other controllers were told of.
	announced table[*look]
}

type remote struct {
	*gitsource.Source
	dir      string
	failures int
}

func (h *Hub) addPoller(mgr manager.Manager) error {
	p := &poller{Hub: h}
	onlyDeletion := predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: func(event.UpdateEvent) bool { return false },
	}
	return newController(mgr, "poller", 8).
		For(&api.GitRepo{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Watches(&api.Bundle{}, affects(repoOfBundle), builder.WithPredicates(onlyDeletion)).
		Complete(reconciler(p.reconcile))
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

func (p *poller) reconcile(ctx context.Context, k key) (time.Duration, error) {
	repo, err := p.servedRepo(ctx, k)
	if err != nil {
		return 0, err
	}
	if repo == nil {
		p.looks.byRepo.drop(k)
		p.announced.drop(k)
		p.Metrics.Forget(k.String())
		p.looks.sharing.ring(k)
		if r := p.remotes.get(k); r != nil {
			p.remotes.drop(k)
			return 0, os.RemoveAll(r.dir)
		}
		return 0, nil
	}
	if repo.DeletionTimestamp != nil {
		return 0, p.uninstall(ctx, repo)
	}
	if controllerutil.AddFinalizer(repo, api.HubFinalizer) {
		if err := p.client.Update(ctx, repo); err != nil {
			return 0, err
		}
	}
	r := p.remotes.get(k)
	if r == nil { // What is cached is served without credentials, so repositories share nothing.
		dir := filepath.Join(p.CacheDir, "hub", object.Digest([]byte(path.Join(p.Shard, k.String()))))
		r = &remote{Source: gitsource.New(dir, p.Limits.Git), dir: dir}
		p.remotes.set(k, r)
	}

	next := p.poll(ctx, r, repo, p.looks.byRepo.get(k))
	if next.head != nil {
		next.err = errors.Join(next.err, p.ensureBundles(ctx, repo, next.head))
	}
	p.Metrics.Fetched(k.String(), next.err)
	if r.failures++; next.err == nil {
		r.failures = 0
	}
	if ctx.Err() != nil {
		return 0, nil
	}
	if err := p.publish(ctx, k, next); err != nil {
		return 0, err
	}
	if repo.Spec.DisablePolling && next.err == nil {
		return 0, nil
	}
	return grant.Schedule(repo.Spec, p.PollInterval).Next(r.failures), nil
}

// poll looks at the remote once. An unchanged remote costs one ref listing.
func (p *poller) poll(ctx context.Context, r *remote, repo *api.GitRepo, last *look) *look {
	next := &look{repo: repo, commit: repo.Status.Commit}
	if last.isOf(repo) {
		next.commit, next.head, next.at = last.commit, last.head, last.at
	}
	if r.Spoiled() {
		next.head, next.at = nil, nil
	}
	secrets, err := grant.ReadSecrets(repo.Spec, repo.Namespace, repo.Spec.ShareCredentials, func(name string) (map[string][]byte, bool, error) {
		var secret corev1.Secret
		found, err := p.get(ctx, key{Namespace: repo.Namespace, Name: name}, &secret)
		return secret.Data, found, err
	})
	credentials, _, parseErr := secrets.Credentials()
	if next.err = errors.Join(err, parseErr); next.err != nil {
		return next
	}
	next.secrets = &secrets
	from := grant.Remote(repo.Spec, credentials)
	if next.at == nil || !reflect.DeepEqual(last.secrets, next.secrets) {
		next.at = p.reader(r, repo, from)
	}

	fetch, cancel := context.WithTimeout(ctx, p.GitTimeout)
	defer cancel()
	commit, err := r.Resolve(fetch, from)
	if next.err = err; err != nil {
		return next
	}
	if next.commit = commit; next.head != nil && next.head.commit == commit {
		return next
	}
	found, err := next.at(ctx, commit)
	switch {
	case err != nil:
		next.err = err
	case len(found.Bundles) == 0 && !repo.Spec.AllowEmpty:
		next.err = fmt.Errorf("no resource found at the following paths to deploy: %v; nothing is deleted unless allowEmpty is set", repo.Spec.Paths)
	default:
		head := *found
		head.seen = time.Now().Truncate(time.Microsecond)
		next.head = &head
	}
	return next
}

// reader returns a function that scans commits, and remembers the last few.
func (p *poller) reader(r *remote, repo *api.GitRepo, from gitsource.Remote) func(context.Context, string) (*view, error) {
	const remembered = 8
	var (
		mu    sync.Mutex
		views []*view
	)
	return func(ctx context.Context, commit string) (*view, error) {
		mu.Lock()
		defer mu.Unlock()
		if i := slices.IndexFunc(views, func(v *view) bool { return v.commit == commit }); i >= 0 {
			return views[i], nil
		}
		ctx, cancel := context.WithTimeout(ctx, p.GitTimeout)
		defer cancel()
		tree, err := r.Checkout(ctx, from, commit)
		if err != nil {
			return nil, err
		}
		scan, err := poll.Scan(ctx, tree, poll.Settings{Name: repo.Name, Labels: bundleLabels(repo), Spec: repo.Spec}, p.Limits.Bundle)
		if err != nil {
			return nil, err
		}
		views = append(views[max(0, len(views)-remembered+1):], &view{Snapshot: scan, commit: commit, info: status.Describe(tree.Commit())})
		return views[len(views)-1], nil
	}
}

func (p *poller) ensureBundles(ctx context.Context, repo *api.GitRepo, head *view) error {
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(head.Bundles)) {
		b := &api.Bundle{}
		found, err := p.get(ctx, key{Namespace: repo.Namespace, Name: name}, b)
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
		return p.publish(ctx, k, &look{repo: repo, commit: repo.Status.Commit, uninstall: true})
	}
	controllerutil.RemoveFinalizer(repo, api.HubFinalizer)
	return client.IgnoreNotFound(p.client.Update(ctx, repo))
}
