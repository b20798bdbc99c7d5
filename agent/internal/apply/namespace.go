package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// planNamespace finds out whether the release namespace has to be created, or its labels and annotations written.
func (p *plan) planNamespace(ctx context.Context) (err error) {
	ref := object.NamespaceRef(p.Record.Options.Namespace)
	p.decoration = core.DecorationOf(&p.Record)
	p.decoration.Shared = p.Shared
	creates := core.NeedsNamespace(&p.Record, p.Plan)
	if firstAttempt := !p.Record.Installed && !p.Record.Unfinished; creates && firstAttempt {
		seen, _ := p.view.Seen(ctx, ref) // This may spare the read.
		creates = !seen
	}
	restores := !p.decoration.Due && core.RestoresDecoration(p.State, p.Purpose)
	if !creates && !p.decoration.Due && !restores {
		return nil
	}
	p.namespace, err = p.view.Get(ctx, ref)
	switch {
	case apierrors.IsForbidden(err) && !p.decoration.Due: // An account that may not read namespaces cannot create one either.
	case err != nil && p.decoration.Due:
		return decorationError(ref, err)
	case err != nil:
		return fmt.Errorf("%s: %w", ref, err)
	case p.namespace != nil && restores:
		return p.planRestoration(ctx)
	case p.namespace != nil:
		p.Decorates = p.decoration.Due && p.decoration.Of(p.namespace) != nil
	case creates:
		p.Namespace = ref.Name
		p.decoration = core.DecorationOf(&record.Record{Options: p.Record.Options})
		p.Decorates = p.decoration.Due
	default:
		p.Decorates = slices.ContainsFunc(p.Objects, func(d record.Desired) bool { return d.Ref == ref })
	}
	return nil
}

// planRestoration finds out whether somebody has edited a label or an annotation that no rule lets drift.
func (p *plan) planRestoration(ctx context.Context) error {
	verdict, restored, err := p.comparer.JudgeVerbatim(ctx, core.Decorated(p.State), p.namespace)
	if err != nil {
		return decorationError(object.RefOf(p.namespace), err)
	}
	p.decoration.Restored = restored
	p.Decorates = !verdict.Drift.Empty()
	return nil
}

func (p *plan) createNamespace(ctx context.Context, applied *core.Applied) error {
	if p.Namespace == "" {
		return nil
	}
	ref := object.NamespaceRef(p.Namespace)
	namespace := ref.Empty()
	namespace.SetAnnotations(map[string]string{core.CreatorAnnotation: p.Facts.Self.String()})
	created, err := p.view.Write(ctx, object.Write{Verb: object.Create, Object: namespace})
	if err == nil {
		applied.Namespace = &record.Created{Name: p.Namespace, UID: created.GetUID()}
	} else if !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating %s: %w", ref, err)
	}
	return nil
}

// decorate sets namespaceLabels and namespaceAnnotations, if the namespace exists by now and they are not set yet.
func (p *plan) decorate(ctx context.Context, applied *core.Applied) error {
	d := &p.decoration
	if !p.Decorates && d.Due && p.namespace != nil {
		applied.Decorated = &d.Wanted
	}
	if !p.Decorates || applied.Decorated == &d.Wanted {
		return nil
	}
	ref := object.NamespaceRef(d.Wanted.Namespace)
	applied.Decorated = &d.Before
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		namespace, err := p.view.Client.Get(ctx, ref)
		if err != nil || namespace == nil {
			return err
		}
		if decorated := d.Of(namespace); decorated != nil {
			if _, err := p.view.Write(ctx, object.Write{Verb: object.Update, Object: decorated}); err != nil {
				if !wasRefused(err) {
					applied.Decorated = nil // It is not known which keys the namespace has.
				}
				return err
			}
			applied.Redecorated = true
		}
		applied.Decorated = &d.Wanted
		return nil
	})
	if err != nil {
		return decorationError(ref, err)
	}
	return nil
}

func decorationError(namespace object.Ref, err error) error {
	return fmt.Errorf("setting namespaceLabels and namespaceAnnotations on %s: %w", namespace, err)
}
