// Package feed follows Plumbline's resources in one namespace, for all visitors of the web page.
package feed

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// Snapshot is what the feed's client may see at one moment. Its objects are shared, and must not be changed.
type Snapshot struct {
	Repos    []*api.GitRepo
	Bundles  []*api.Bundle
	Clusters []*api.Cluster
	// Deployments holds those of the namespace itself.
	Deployments []*api.BundleDeployment
	// Rows holds those of its clusters, by bundle. They are summaries: see Summarized.
	Rows map[string]*Row
	// Refused names the resources that may not be listed and watched in the namespace.
	Refused []string
	// Closed holds the clusters' namespaces in which deployments may not be listed and watched.
	Closed map[string]bool
	// Loading is set until everything but Rows has been listed once, and LoadingRows until they have.
	Loading, LoadingRows bool
	// Err says why the snapshot is not current.
	Err error
}

// Feed keeps a Snapshot current. It is safe for concurrent use.
type Feed struct {
	client    client.WithWatch
	namespace string

	mu                            sync.Mutex
	repos, bundles, clusters, own *source
	// granted has the deployments of all clusters. A client that is refused that gets one source for each cluster.
	granted   *source
	byCluster map[string]*source
	rows      *rows
	// loaded keeps a cluster that joins later from making the whole snapshot load again.
	loaded   bool
	snapshot *Snapshot
	changed  chan struct{}
}

// Start follows the namespace until ctx ends.
func Start(ctx context.Context, c client.WithWatch, namespace string) *Feed {
	f := &Feed{client: c, namespace: namespace, byCluster: map[string]*source{}, rows: newRows(), changed: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	here := client.InNamespace(namespace)
	f.repos = f.follow(ctx, &api.GitRepoList{}, here, nil)
	f.bundles = f.follow(ctx, &api.BundleList{}, here, nil)
	f.own = f.follow(ctx, &api.BundleDeploymentList{}, here, nil)
	// The clusters' deployments come last. They can be many, and would hold up the sums that a page shows meanwhile.
	f.granted = &source{}
	followGranted := sync.OnceFunc(func() {
		f.granted = f.follow(ctx, &api.BundleDeploymentList{}, client.MatchingLabels{api.WorkspaceLabel: namespace}, func() { f.followClusters(ctx) })
		f.granted.rows = f.rows
	})
	f.clusters = f.follow(ctx, &api.ClusterList{}, here, func() {
		followGranted()
		f.followClusters(ctx)
	})
	return f
}

// followClusters starts and stops the sources of single clusters. The caller holds the lock.
func (f *Feed) followClusters(ctx context.Context) {
	wanted := map[string]bool{}
	if apierrors.IsForbidden(f.granted.err) {
		for _, c := range items[*api.Cluster](f.clusters) {
			if namespace := c.Status.Namespace; namespace != "" {
				wanted[namespace] = true
			}
		}
	}
	for namespace, s := range f.byCluster {
		if !wanted[namespace] {
			s.stop()
			s.replace(nil)
			s.rows = nil // It may still be handling an event.
			delete(f.byCluster, namespace)
		}
	}
	for namespace := range wanted {
		if f.byCluster[namespace] == nil {
			// The label keeps a Cluster's status from opening another workspace's deployments.
			scope := &client.ListOptions{Namespace: namespace, LabelSelector: labels.SelectorFromSet(labels.Set{api.WorkspaceLabel: f.namespace})}
			f.byCluster[namespace] = f.follow(ctx, &api.BundleDeploymentList{}, scope, nil)
			f.byCluster[namespace].rows = f.rows
		}
	}
}

// update runs a change to a source under the lock, and wakes the readers.
func (f *Feed) update(s *source, change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	if s.after != nil {
		s.after()
	}
	f.snapshot = nil
	close(f.changed)
	f.changed = make(chan struct{})
}

// Read returns the present snapshot, and a channel that is closed once there is a newer one.
func (f *Feed) Read() (*Snapshot, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.snapshot == nil {
		f.snapshot = f.collect()
	}
	return f.snapshot, f.changed
}

func (f *Feed) collect() *Snapshot {
	s := &Snapshot{
		Repos: items[*api.GitRepo](f.repos), Bundles: items[*api.Bundle](f.bundles), Clusters: items[*api.Cluster](f.clusters),
		Deployments: items[*api.BundleDeployment](f.own), Rows: f.rows.collect(), LoadingRows: !f.granted.listed, Closed: map[string]bool{},
	}
	// refused also notes a source's failure. A kind that is not installed is merely empty.
	refused := func(from *source) bool {
		if from.err != nil && !apierrors.IsForbidden(from.err) && !apierrors.IsNotFound(from.err) && !apierrors.IsUnauthorized(s.Err) {
			s.Err = from.err
		}
		return apierrors.IsForbidden(from.err)
	}
	for i, from := range []*source{f.repos, f.bundles, f.clusters, f.own, f.granted} {
		s.Loading = s.Loading || !from.listed && from != f.granted
		if refused(from) && from != f.granted {
			s.Refused = append(s.Refused, []string{"gitrepos", "bundles", "clusters", "bundledeployments"}[i])
		}
	}
	for namespace, from := range f.byCluster {
		s.LoadingRows = s.LoadingRows || !from.listed && !f.loaded
		if refused(from) || !from.listed {
			s.Closed[namespace] = true
		}
	}
	f.loaded = f.loaded || !s.Loading && !s.LoadingRows
	return s
}

func items[T client.Object](s *source) []T {
	all := make([]T, 0, len(s.objects))
	for _, object := range s.objects {
		all = append(all, object.(T))
	}
	return all
}
