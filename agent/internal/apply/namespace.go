package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// missingNamespace returns the release namespace if the bundle is to create it.
func (b *Bundle) missingNamespace(ctx context.Context, desired []Desired) (string, error) {
	options := b.Record.Options
	ref := object.NamespaceRef(options.Namespace)
	if !options.CreateNamespace || len(desired) == 0 && b.Record.Operation == nil || slices.ContainsFunc(desired, func(d Desired) bool { return d.Ref == ref }) {
		return "", nil
	}
	if !b.Record.Installed && !b.Record.Unfinished { // A first attempt to install may do without the read.
		if seen, _ := b.Cluster.Seen(ctx, ref); seen {
			return "", nil
		}
	}
	switch live, err := b.Cluster.Get(ctx, ref); {
	case apierrors.IsForbidden(err), live != nil:
		return "", nil // An account that may not read namespaces cannot create one either.
	case err != nil:
		return "", fmt.Errorf("%s: %w", ref, err)
	}
	return ref.Name, nil
}

// creatorAnnotation names the bundle that created a namespace, in case a crash keeps the UID from its record.
const creatorAnnotation = "plumbline.dev/created-for"

// prepareNamespace creates the release namespace if it is missing, and labels it before any pod can start there.
func (b *Bundle) prepareNamespace(ctx context.Context, missing string) error {
	if missing != "" {
		namespace := object.NamespaceRef(missing).Empty()
		namespace.SetAnnotations(map[string]string{creatorAnnotation: b.Comparer.Owner.String()})
		created, err := b.Cluster.Write(ctx, object.Write{Verb: object.Create, Object: namespace})
		if err == nil {
			b.Record.Namespace = &record.Created{Name: missing, UID: created.GetUID()}
			b.Changed(object.RefOf(created), diff.Create)
		} else if !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating %s: %w", object.NamespaceRef(missing), err)
		}
	}
	return b.DecorateNamespace(ctx)
}

// createdNamespace returns the UID of the namespace in the record, or "" if the bundle did not create it after all.
func (b *Bundle) createdNamespace(ctx context.Context) (types.UID, error) {
	ns := b.Record.Namespace
	if ns.UID != "" {
		return ns.UID, nil
	}
	live, err := b.Cluster.Get(ctx, object.NamespaceRef(ns.Name))
	if live == nil || !hasAnnotation(live, creatorAnnotation, b.Comparer.Owner.String()) {
		return "", err
	}
	return live.GetUID(), nil
}

// decoration returns what the bundle may have set on its release namespace, and whether that has to change.
func (b *Bundle) decoration() (before record.Decoration, due bool) {
	options := b.Record.Options
	if b.Record.Decorated.Namespace == options.Namespace {
		before = b.Record.Decorated
	}
	return before, before.Attempted || !maps.Equal(before.Labels, options.NamespaceLabels) || !maps.Equal(before.Annotations, options.NamespaceAnnotations)
}

// DecorateNamespace sets namespaceLabels and namespaceAnnotations when they have changed. It removes
// only keys that it set itself, because other bundles and controllers share the namespace.
func (b *Bundle) DecorateNamespace(ctx context.Context) error {
	options := b.Record.Options
	before, due := b.decoration()
	if !due {
		return nil
	}
	ref := object.NamespaceRef(options.Namespace)
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		namespace, err := b.Cluster.Client.Get(ctx, ref)
		if err != nil || namespace == nil {
			return err
		}
		labels := redecorate(namespace.GetLabels(), before.Labels, options.NamespaceLabels)
		annotations := redecorate(namespace.GetAnnotations(), before.Annotations, options.NamespaceAnnotations)
		if !maps.Equal(labels, namespace.GetLabels()) || !maps.Equal(annotations, namespace.GetAnnotations()) {
			namespace.SetLabels(labels)
			namespace.SetAnnotations(annotations)
			if err := b.writeDecorated(ctx, namespace, before); err != nil {
				return err
			}
		}
		b.Record.Decorated = record.Decoration{Namespace: ref.Name, Labels: options.NamespaceLabels, Annotations: options.NamespaceAnnotations}
		return nil
	})
	if err != nil {
		return fmt.Errorf("setting namespaceLabels and namespaceAnnotations on %s: %w", ref, err)
	}
	return nil
}

// writeDecorated stores the keys of both versions first, so that a later commit can remove either after a crash.
func (b *Bundle) writeDecorated(ctx context.Context, namespace *object.Object, before record.Decoration) error {
	options := b.Record.Options
	b.Record.Decorated = record.Decoration{
		Namespace: options.Namespace, Attempted: true,
		Labels: redecorate(before.Labels, nil, options.NamespaceLabels), Annotations: redecorate(before.Annotations, nil, options.NamespaceAnnotations),
	}
	if err := b.Save(ctx); err != nil {
		b.Record.Decorated = before
		return err
	}
	_, err := b.Cluster.Write(ctx, object.Write{Verb: object.Update, Object: namespace})
	if err == nil {
		b.Changed(object.RefOf(namespace), diff.Update)
	} else if wasRefused(err) {
		b.Record.Decorated = before
	}
	return err
}

func redecorate(live, before, now map[string]string) map[string]string {
	result := map[string]string{}
	for key, value := range live {
		if _, ours := before[key]; !ours {
			result[key] = value
		}
	}
	maps.Copy(result, now)
	return result
}
