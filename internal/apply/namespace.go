package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/plumbline-gitops/plumbline/internal/diff"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// missingNamespace returns the release namespace if the bundle is to create it.
func (b *Bundle) missingNamespace(ctx context.Context, desired []Desired) (string, error) {
	options := b.Record.Options
	ref := kube.NamespaceRef(options.Namespace)
	if !options.CreateNamespace || len(desired) == 0 && b.Record.Operation == nil || slices.ContainsFunc(desired, func(d Desired) bool { return d.Ref == ref }) {
		return "", nil
	}
	switch live, err := b.Cluster.Get(ctx, ref); {
	case apierrors.IsForbidden(err), live != nil:
		return "", nil // An account that may not read namespaces cannot create one either.
	case err != nil:
		return "", fmt.Errorf("%s: %w", ref, err)
	}
	return ref.Name, nil
}

// prepareNamespace creates the release namespace if it is missing, and labels it before any pod can start there.
func (b *Bundle) prepareNamespace(ctx context.Context, missing string) error {
	if missing != "" {
		created, err := b.Cluster.Write(ctx, kube.Write{Verb: kube.Create, Object: kube.NamespaceRef(missing).Empty()})
		if err == nil {
			b.Record.Namespace = &record.Created{Name: missing, UID: created.GetUID()}
			b.Changed(kube.RefOf(created), diff.Create)
		} else if !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating %s: %w", kube.NamespaceRef(missing), err)
		}
		b.Record.Decorated = record.Decoration{}
	}
	return b.DecorateNamespace(ctx)
}

// DecorateNamespace sets namespaceLabels and namespaceAnnotations when they have changed. It removes
// only keys that it set itself, because other bundles and controllers share the namespace.
func (b *Bundle) DecorateNamespace(ctx context.Context) error {
	options, before := b.Record.Options, b.Record.Decorated
	if before.Namespace != options.Namespace {
		before = record.Decoration{}
	}
	if maps.Equal(before.Labels, options.NamespaceLabels) && maps.Equal(before.Annotations, options.NamespaceAnnotations) {
		return nil
	}
	ref := kube.NamespaceRef(options.Namespace)
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		namespace, err := b.Cluster.Client.Get(ctx, ref)
		if err != nil || namespace == nil {
			return err
		}
		namespace.SetLabels(redecorate(namespace.GetLabels(), before.Labels, options.NamespaceLabels))
		namespace.SetAnnotations(redecorate(namespace.GetAnnotations(), before.Annotations, options.NamespaceAnnotations))
		if _, err = b.Cluster.Write(ctx, kube.Write{Verb: kube.Update, Object: namespace}); err == nil {
			b.Record.Decorated = record.Decoration{Namespace: ref.Name, Labels: options.NamespaceLabels, Annotations: options.NamespaceAnnotations}
			b.Changed(ref, diff.Update)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("setting namespaceLabels and namespaceAnnotations on %s: %w", ref, err)
	}
	return nil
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
