package apply

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// namespacePoll is how often a namespace is read that may not be watched. A Role can allow reading its namespace, but not watching it.
const namespacePoll = time.Minute

// inspectDecoration adds to the findings what has become of namespaceLabels and namespaceAnnotations.
func (in inspector) inspectDecoration(ctx context.Context, findings status.Findings) {
	desired := core.Decorated(in.State)
	if desired == nil || in.world != nil && (in.Facts.Done[core.Objects] || in.Facts.Done[core.Decorate] || in.Facts.Done[core.Correct]) {
		return // A dry run has only pretended to write them.
	}
	ref := object.RefOf(desired)
	f, inGit := findings[ref.ID()]
	if inGit && (f.Err != nil || f.Live == nil || f.Missing) {
		return
	}
	if !inGit {
		f = in.readNamespace(ctx, ref)
	}
	var verdict diff.Verdict
	if f.Err == nil {
		verdict, _, f.Err = in.comparer.JudgeVerbatim(ctx, desired, f.Live)
	}
	switch {
	case f.Err != nil:
		f.Err = &diff.ObjectError{Ref: ref, Err: fmt.Errorf("cannot be compared: %w", f.Err)}
		f.Reusable = false
	case !inGit:
		f.Verdict = verdict
		f.Missing = verdict.Missing && in.Record.Options.CreateNamespace
	case len(verdict.Drift.Fields)+len(verdict.Used) > 0:
		f.Verdict = f.Join(verdict)
		f.Reusable = false
	}
	findings[ref.ID()] = f
}

// readNamespace returns a finding without a verdict. One that expires was read without a watch.
func (in inspector) readNamespace(ctx context.Context, ref object.Ref) status.Finding {
	f := status.Finding{Ref: ref, Shared: true}
	switch known := in.Facts.Findings[ref.ID()]; {
	case known.Expires.IsZero():
		if f.Live, f.Err = in.view.Named(ctx, ref); !apierrors.IsForbidden(f.Err) {
			return f
		}
		f.Expires = time.Now().Add(time.Second) // The refused watch is retried until a turn does without it.
	case known.Err == nil && !in.Facts.Outdated && !expired(known.Expires):
		f.Live, f.Expires = known.Live, known.Expires
		return f
	default:
		f.Expires = time.Now().Add(namespacePoll)
	}
	f.Live, f.Err = in.view.Get(ctx, ref)
	return f
}
