package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Own is Among for one of Plumbline's own objects, which is about to be given a status. While the
// watch is broken it returns the last known copy, because that is when the status has to say so.
// A write that is based on a stale copy gets a Conflict.
func (v *View) Own(ctx context.Context, ref object.Ref, selector string) (*object.Object, error) {
	return v.lastKnown(ctx, scope{kind: ref.GVK(), namespace: ref.Namespace, labels: selector}, ref)
}

// OwnNamed is Own for an object that is watched by name.
func (v *View) OwnNamed(ctx context.Context, ref object.Ref) (*object.Object, error) {
	return v.lastKnown(ctx, byName(ref), ref)
}

func (v *View) lastKnown(ctx context.Context, s scope, ref object.Ref) (*object.Object, error) {
	key := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	f, err := v.follow(ctx, s, key)
	v.cache.mu.Lock()
	defer v.cache.mu.Unlock()
	if err != nil && (f == nil || f.version == "" || IsNotServed(err)) {
		return nil, err
	}
	return f.objects[key], nil
}
