package apply

import (
	"context"
	"fmt"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// autoscalers finds those of a bundle. target holds the objects that are being applied, and is nil outside an apply.
type autoscalers struct {
	access
	claims core.Claims
	target []record.Desired
}

// manage reports whether an autoscaler manages an object's replicas. The bundle's own
// autoscalers count as git has them. Any other counts as it is live, wherever it came from, so a
// namespace's autoscalers are watched for as long as some replicas there differ from git.
func (a autoscalers) manage(ctx context.Context, ref object.Ref) (bool, error) {
	var manifests []record.Manifest
	if a.target != nil {
		for _, d := range a.target {
			if diff.IsAutoscaler(d.Ref) {
				manifests = append(manifests, d.Manifest)
			}
		}
	} else {
		for _, entry := range a.Record.Inventory {
			if diff.IsAutoscaler(entry.Ref) && !entry.Retired && entry.Applied != nil {
				manifests = append(manifests, entry.Applied)
			}
		}
	}
	for _, manifest := range manifests {
		autoscaler, err := record.Decode(manifest)
		if err != nil {
			return false, err
		}
		if target, _ := diff.ScaleTarget(autoscaler); target == ref.ID() {
			return true, nil
		}
	}

	if ref.Namespace == "" {
		return false, nil
	}
	live, err := a.view.All(ctx, object.Ref{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler", Namespace: ref.Namespace}, "")
	if err != nil {
		return false, fmt.Errorf("looking for its autoscaler: %w", err)
	}
	for _, autoscaler := range live {
		owner, _ := object.OwnerOf(autoscaler)
		leaving := owner == a.Facts.Self && !a.claims.Wanted(object.RefOf(autoscaler).ID())
		if target, _ := diff.ScaleTarget(autoscaler); target == ref.ID() && !leaving {
			return true, nil
		}
	}
	return false, nil
}
