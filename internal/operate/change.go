package operate

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// Result says in sentences what a request did. It is valid beside an error, for what was done before it.
type Result struct {
	Done []string
	// Notes say what keeps the request from having its full effect.
	Notes []string
}

func (r *Result) did(format string, args ...any) {
	r.Done = append(r.Done, fmt.Sprintf(format, args...))
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// notePauses names each pause that holds the target, or a bundle of it, back. With a cluster, it leaves out those of other clusters.
func (r *Result) notePauses(cluster string, repo *api.GitRepo, bundles ...api.Bundle) {
	holds := request.Holds(repo)
	for i := range bundles {
		holds = append(holds, request.Holds(&bundles[i])...)
	}
	r.noteHolds(cluster, holds)
}

func (r *Result) noteHolds(cluster string, holds []api.Hold) {
	for _, h := range holds {
		if h.Action == api.ActionPause && (cluster == "" || h.Cluster == "" || h.Cluster == cluster) {
			r.note("%s; that holds changes back until it is resumed", request.Sentence(h))
		}
	}
}

// noteCluster names the pause of the target's cluster, if the user may read that.
func (r *Result) noteCluster(ctx context.Context, c client.Reader, t Target) {
	var cluster api.Cluster
	if t.Cluster != "" && c.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: t.Cluster}, &cluster) == nil {
		r.noteHolds(t.Cluster, request.Holds(&cluster))
	}
}

// conflicts is patient, because each status that a hub writes is a conflict.
var conflicts = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 0.5}

// change edits the target's own object. It calls edit again if somebody else wrote in between.
func change(ctx context.Context, c client.Client, t Target, edit func(subject) error) (s subject, err error) {
	err = retry.RetryOnConflict(conflicts, func() error {
		if s, err = load(ctx, c, t); err != nil {
			return err
		}
		if s.fromFlags() {
			return refuse("%s only shows an agent's flags, and takes no action but 'plumbline correct'; change the flag --paused or --force-sync-generation "+
				"(in the chart, repo.paused or repo.forceSyncGeneration), or run the agent without --repo and create a GitRepo", t)
		}
		object := s.object()
		before := object.DeepCopyObject().(client.Object)
		request.DropOutdated(object) // This edit must not bring one back to life.
		if err := edit(s); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		if err := c.Patch(ctx, object, patch, client.FieldOwner(request.Manager)); err != nil {
			return fmt.Errorf("changing %s: %w", t, err)
		}
		return nil
	})
	return s, err
}

// put stores a request in the target's own object, for the target's cluster.
func (s subject) put(r api.ActionRequest) error {
	r.Cluster = s.Cluster
	if !request.Put(s.object(), r) {
		return refuse("%s has %d requests for single clusters, which is the limit; resume some, or sync it on all clusters", s.Target, api.MaxRequests)
	}
	return nil
}

// raiseSync raises the count of the target's cluster, or the forceSyncGeneration of all.
// The latter takes the place of the clusters' counts, and rises by more than any of them, so that each cluster's sum rises.
func (s subject) raiseSync(stamp api.Request) error {
	if s.Cluster != "" {
		last, _ := request.Find(s.object(), api.ActionSync, s.Cluster)
		return s.put(api.ActionRequest{Action: api.ActionSync, Request: stamp, Count: last.Count + 1})
	}
	var highest int64
	request.Remove(s.object(), func(r api.ActionRequest) bool {
		single := r.Action == api.ActionSync && r.Cluster != ""
		if single {
			highest = max(highest, r.Count)
		}
		return single
	})
	generation := &s.repo.Spec.ForceSyncGeneration
	if s.bundle != nil {
		generation = &s.bundle.Spec.ForceSyncGeneration
	}
	*generation += highest + 1
	return s.put(api.ActionRequest{Action: api.ActionSync, Request: stamp, Count: *generation})
}

// Sync makes the target fetch, render and apply again, at the pace of its rollout strategy.
func Sync(ctx context.Context, c client.Client, t Target, o Options) (r Result, err error) {
	t, stamp, err := prepare(ctx, c, t, o)
	if err != nil {
		return r, err
	}
	if err := requireDeployed(ctx, c, t); err != nil {
		return r, err
	}
	s, err := change(ctx, c, t, func(s subject) error {
		if s.bundle == nil {
			markForFetch(s.repo)
		}
		return s.raiseSync(stamp)
	})
	if err != nil {
		return r, err
	}
	r.did("%s will be applied again", t.Where())
	r.noteCluster(ctx, c, t)
	if s.bundle == nil {
		r.notePauses(t.Cluster, s.repo)
		return r, nil
	}
	r.notePauses(t.Cluster, s.repo, *s.bundle)
	if err = Fetch(ctx, c, s.repo); apierrors.IsForbidden(err) { // The sync itself has gone through.
		r.Notes, err = append(r.Notes, "git is fetched at the next poll"), nil
	}
	return r, err
}

// Fetch makes the hub look at a repository's remote at once.
func Fetch(ctx context.Context, c client.Writer, repo *api.GitRepo) error {
	marked := repo.DeepCopy()
	markForFetch(marked)
	if err := c.Patch(ctx, marked, client.MergeFrom(repo)); err != nil {
		return fmt.Errorf("asking repo/%s to fetch: %w", repo.Name, err)
	}
	return nil
}

func markForFetch(repo *api.GitRepo) {
	metav1.SetMetaDataAnnotation(&repo.ObjectMeta, api.FetchAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
}
