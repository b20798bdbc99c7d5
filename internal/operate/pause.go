package operate

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// Pause holds the target's rollout where it is, and stops its corrections.
func Pause(ctx context.Context, c client.Client, t Target) (r Result, err error) {
	switch was, err := setPaused(ctx, c, t, true); {
	case err != nil:
		return r, err
	case was:
		r.did("%s was already paused", t)
	default:
		r.did("%s is paused", t)
	}
	return r, nil
}

// Resume undoes Pause, and notes what else still pauses the target. A pause in fleet.yaml shows only
// in a status, and only while it holds a change back, so Resume waits up to two seconds for a new one.
func Resume(ctx context.Context, c client.Client, t Target) (r Result, err error) {
	was, err := setPaused(ctx, c, t, false)
	if err != nil {
		return r, err
	}
	if was {
		r.did("%s is resumed", t)
	} else {
		r.did("%s was not paused", t)
	}
	var notes Result
	// Running out of time only means that there is no word on fleet.yaml.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Second, true, func(context.Context) (fresh bool, _ error) {
		var s subject
		if s, err = load(ctx, c, t); err == nil {
			notes, fresh, err = s.pauses(ctx, c)
		}
		return fresh, err
	})
	r.Notes = notes.Notes
	return r, err
}

func setPaused(ctx context.Context, c client.Client, t Target, paused bool) (was bool, err error) {
	_, err = change(ctx, c, t, func(s subject) {
		field := &s.repo.Spec.Paused
		if s.bundle != nil {
			field = &s.bundle.Spec.Paused
		}
		was, *field = *field, paused
	})
	return was, err
}

// pauses notes what pauses the target. Fresh is false while a status is about an older spec.
func (s subject) pauses(ctx context.Context, c client.Reader) (r Result, fresh bool, err error) {
	fresh = s.repo.Status.ObservedGeneration == s.repo.Generation
	if s.standalone() {
		deployments, err := s.deployments(ctx, c)
		for _, d := range deployments {
			if fresh && isHeld(d) {
				r.note("bundle/%s is still %s", d.Spec.Bundle, whyHeld(s.repo.Spec, d.Status))
			}
		}
		return r, fresh, err
	}
	bundles, err := s.bundles(ctx, c)
	if r.notePauses(s.repo, bundles...); err != nil || s.repo.Spec.Paused {
		return r, true, err
	}
	for _, b := range bundles {
		fresh = fresh && b.Status.ObservedGeneration == b.Generation
		if fresh && !b.Spec.Paused && b.Status.Rollout.Paused > 0 {
			r.note("bundle/%s is still held by paused: true, in its fleet.yaml or on a Cluster; it waits for %s", b.Name, b.Status.Rollout.WaitingFor)
		}
	}
	return r, fresh, nil
}

// whyHeld explains a hold that is not the GitRepo's pause. Where targets may be the cause, only the status can tell.
func whyHeld(repo api.GitRepoSpec, s api.BundleDeploymentStatus) string {
	if len(repo.Targets) > 0 {
		return "held: " + s.Message
	}
	return "paused by its fleet.yaml; remove paused: true there"
}

// isHeld reports whether a standalone agent holds a change back, for a pause or for targets that do not match.
func isHeld(d api.BundleDeployment) bool {
	deployed := meta.FindStatusCondition(d.Status.Conditions, api.ConditionDeployed)
	return d.Status.State == api.OutOfSync || deployed != nil && deployed.Reason == string(api.OutOfSync)
}
