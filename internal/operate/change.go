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

// notePauses names each spec that holds the target, or a bundle of it, back.
func (r *Result) notePauses(repo *api.GitRepo, bundles ...api.Bundle) {
	if repo.Spec.Paused {
		r.note("repo/%s is paused, and holds back its bundles until it is resumed", repo.Name)
	}
	for _, b := range bundles {
		if b.Spec.Paused {
			r.note("bundle/%s is paused, and is held back until it is resumed", b.Name)
		}
	}
}

// conflicts is patient, because each status that a hub writes is a conflict.
var conflicts = wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 0.5}

// change edits the target's own object. It calls edit again if somebody else wrote in between.
func change(ctx context.Context, c client.Client, t Target, edit func(subject)) (s subject, err error) {
	err = retry.RetryOnConflict(conflicts, func() error {
		if s, err = load(ctx, c, t); err != nil {
			return err
		}
		if s.fromFlags() {
			return refuse("%s only shows an agent's flags, and editing it changes nothing; to operate it, run the agent without --repo and create a GitRepo", t)
		}
		var object, before client.Object = s.repo, s.repo.DeepCopy()
		if s.bundle != nil {
			object, before = s.bundle, s.bundle.DeepCopy()
		}
		edit(s)
		if err := c.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return fmt.Errorf("changing %s: %w", t, err)
		}
		return nil
	})
	return s, err
}

// Sync makes the target fetch, render and apply again, at the pace of its rollout strategy.
func Sync(ctx context.Context, c client.Client, t Target) (r Result, err error) {
	s, err := change(ctx, c, t, func(s subject) {
		if s.bundle != nil {
			s.bundle.Spec.ForceSyncGeneration++
			return
		}
		s.repo.Spec.ForceSyncGeneration++
		markForFetch(s.repo)
	})
	if err != nil {
		return r, err
	}
	r.did("%s will be applied again", t)
	if s.bundle == nil {
		r.notePauses(s.repo)
		return r, nil
	}
	r.notePauses(s.repo, *s.bundle)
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
