package status

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// Stamp returns conditions with their generation, and with the transition time from old where the
// value is the same. Unchanged conditions therefore compare equal to the old ones.
func Stamp(conditions, old []metav1.Condition, generation int64) []metav1.Condition {
	stamped := slices.Clone(conditions)
	for i, c := range stamped {
		stamped[i].ObservedGeneration, stamped[i].LastTransitionTime = generation, metav1.Now().Rfc3339Copy()
		if before := meta.FindStatusCondition(old, c.Type); before != nil && before.Status == c.Status {
			stamped[i].LastTransitionTime = before.LastTransitionTime
		}
	}
	return stamped
}

// Ref returns the reference of one of Plumbline's own objects.
func Ref(kind, namespace, name string) object.Ref {
	return object.Ref{APIVersion: api.GroupVersion.String(), Kind: kind, Namespace: namespace, Name: name}
}

// Change lets edit change a typed copy of live, and writes it only if it then differs. When live
// turns out to be stale, it starts again from the newest version. It returns nil if the object is gone.
func Change[T any](ctx context.Context, view *kube.View, verb object.Verb, live *object.Object, edit func(*T)) (*object.Object, error) {
	for attempt := 1; live != nil; attempt++ {
		before, err := kube.Decode[T](live)
		if err != nil {
			return nil, err
		}
		after, err := kube.Decode[T](live)
		if err != nil {
			return nil, err
		}
		if edit(after); equality.Semantic.DeepEqual(before, after) {
			return live, nil
		}
		obj, err := kube.Encode(after)
		if err != nil {
			return nil, err
		}
		if verb == object.Update {
			unedited, err := kube.Encode(before)
			if err != nil {
				return nil, err
			}
			obj.Object = withEdits(live.Object, unedited.Object, obj.Object)
		}
		written, err := view.Write(ctx, object.Write{Verb: verb, Object: obj})
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) || attempt == 5 {
			return written, err
		}
		if live, err = view.Get(ctx, object.RefOf(live)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// withEdits returns live with only the fields changed in which after differs from before. A round
// trip through a Go type would drop a false, respell a duration, and so rewrite the author's spec.
func withEdits(live, before, after map[string]any) map[string]any {
	edited := maps.Clone(live)
	for key := range before {
		if _, kept := after[key]; !kept {
			delete(edited, key)
		}
	}
	for key, value := range after {
		liveMap, _ := live[key].(map[string]any)
		beforeMap, _ := before[key].(map[string]any)
		switch afterMap, isMap := value.(map[string]any); {
		case reflect.DeepEqual(before[key], value):
		case isMap && liveMap != nil:
			edited[key] = withEdits(liveMap, beforeMap, afterMap)
		default:
			edited[key] = value
		}
	}
	return edited
}

// WriteRepo gives a GitRepo its status, unless it has it.
func WriteRepo(ctx context.Context, view *kube.View, live *object.Object, s api.GitRepoStatus, writer heartbeat.Sender) error {
	_, err := Change(ctx, view, object.UpdateStatus, live, func(repo *api.GitRepo) {
		old := repo.Status
		repo.Status = s
		repo.Status.Conditions = Stamp(s.Conditions, old.Conditions, s.ObservedGeneration)
		repo.Status.Heartbeats = writer.Stamp(repo.Status, old, time.Now())
	})
	return err
}

// WriteDeployment gives a BundleDeployment its status, unless it has it.
func WriteDeployment(ctx context.Context, view *kube.View, live *object.Object, s api.BundleDeploymentStatus) error {
	_, err := Change(ctx, view, object.UpdateStatus, live, func(d *api.BundleDeployment) {
		before := d.Status
		if d.Status = s; s.ObservedGeneration == 0 {
			d.Status.ObservedGeneration = d.Generation
		}
		d.Status.Conditions = Stamp(s.Conditions, before.Conditions, d.Status.ObservedGeneration)
		if before.IgnoredAt != nil && equality.Semantic.DeepEqual(before.IgnoredStatus, s.IgnoredStatus) {
			d.Status.IgnoredAt = before.IgnoredAt // An agent that restarts reads the same values again.
		}
		// What the rules hide is no part of the verdict.
		before.IgnoredStatus, before.IgnoredAt = d.Status.IgnoredStatus, d.Status.IgnoredAt
		if d.Status.Since = before.Since; !equality.Semantic.DeepEqual(before, d.Status) {
			d.Status.Since = new(metav1.Now().Rfc3339Copy())
		}
	})
	return err
}
