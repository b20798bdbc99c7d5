package operate

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// Pause holds the target's rollout where it is, and stops its corrections. It takes the place of
// a pause in force that has another end, or another reason than one that is given. Without a reason, it keeps that pause's.
func Pause(ctx context.Context, c client.Client, t Target, o Options) (r Result, err error) {
	if !o.Until.IsZero() && !o.Until.After(time.Now()) {
		return r, refuse("the pause would end at %s, which has passed", o.Until.UTC().Format(request.TimeFormat))
	}
	t, stamp, err := prepare(ctx, c, t, o)
	if err != nil {
		return r, err
	}
	pause := api.ActionRequest{Action: api.ActionPause, Request: stamp}
	if !o.Until.IsZero() {
		pause.Until = new(metav1.NewTime(o.Until).Rfc3339Copy())
	}
	var last *api.Hold
	var same bool
	_, err = change(ctx, c, t, func(s subject) error {
		last = s.ownPause()
		same = last != nil && equality.Semantic.DeepEqual(last.Until, pause.Until) && (pause.Reason == "" || pause.Reason == last.Reason)
		if same {
			return nil
		}
		if t.Cluster == "" {
			if err := s.sharePause(ctx, c); err != nil {
				return err
			}
			request.SetPaused(s.object(), true)
		}
		next := pause
		if last != nil && next.Reason == "" {
			next.Reason = last.Reason
		}
		return s.put(next)
	})
	switch {
	case err != nil:
		return r, err
	case same:
		r.did("%s was already paused", t.Where())
		return r, nil
	case pause.Until != nil:
		r.did("%s is paused until %s", t.Where(), pause.Until.UTC().Format(request.TimeFormat))
	default:
		r.did("%s is paused", t.Where())
	}
	if last != nil {
		r.note("until now it was %s", request.Describe(*last))
	}
	return r, nil
}

// ownPause returns the pause of just this target, or nil.
func (s subject) ownPause() *api.Hold {
	for _, h := range request.Holds(s.object()) {
		if h.Action == api.ActionPause && h.Cluster == s.Cluster {
			return &h
		}
	}
	return nil
}

// sharePause makes request.Manager an owner of a spec.paused that somebody has set directly, so that a request
// can describe it. Only an apply owns a field without changing it. The edit that follows meets a conflict, and starts again.
func (s subject) sharePause(ctx context.Context, c client.Client) error {
	o := s.object()
	if !request.Paused(o, "") || request.Manages(o, "paused") {
		return nil
	}
	applied := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q, "resourceVersion": %q}, "spec": {"paused": true}}`,
		api.GroupVersion, s.ownPause().Kind, o.GetName(), o.GetResourceVersion())
	err := c.Patch(ctx, o.DeepCopyObject().(client.Object), client.RawPatch(types.ApplyPatchType, applied), client.FieldOwner(request.Manager))
	if err != nil {
		return fmt.Errorf("changing %s: %w", s.Target, err)
	}
	return nil
}

// Resume undoes Pause, and notes what else still pauses the target. A pause in fleet.yaml shows only
// in a status, and only while it holds a change back, so Resume waits up to two seconds for a new one.
func Resume(ctx context.Context, c client.Client, t Target, o Options) (r Result, err error) {
	t, stamp, err := prepare(ctx, c, t, o)
	if err != nil {
		return r, err
	}
	var was bool
	_, err = change(ctx, c, t, func(s subject) error {
		if was = s.ownPause() != nil; !was {
			return nil
		}
		if t.Cluster == "" {
			request.SetPaused(s.object(), false)
		}
		return s.put(api.ActionRequest{Action: api.ActionResume, Request: stamp})
	})
	switch {
	case err != nil:
		return r, err
	case was:
		r.did("%s is resumed", t.Where())
	case t.Cluster != "":
		r.did("%s had no pause of its own", t.Where())
	default:
		r.did("%s was not paused", t)
	}
	if t.Kind == Cluster {
		return r, nil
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
	r.noteCluster(ctx, c, t)
	return r, err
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
	if r.notePauses(s.Cluster, s.repo, bundles...); err != nil || s.repo.Spec.Paused || s.Cluster != "" {
		return r, true, err
	}
	for _, b := range bundles {
		var own Result
		own.notePauses("", s.repo, b)
		fresh = fresh && b.Status.ObservedGeneration == b.Generation
		if fresh && len(own.Notes) == 0 && b.Status.Rollout.Paused > 0 {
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
