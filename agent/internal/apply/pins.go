package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// renderPinned renders with the pins that hold, and returns those that the record is to keep.
func (r *renderer) renderPinned(ctx context.Context, env bundle.Env) (*bundle.Rendered, record.Pinning, error) {
	d := r.source.Deployment
	fromGit, err := d.Inputs(ctx, bundle.Env{})
	if err != nil { // Without the cluster's values it has no digest. With them, a change to one resolves again.
		fromGit = r.Facts.Inputs
	}
	env.Pins = grant.Pins(core.PinsFor(&r.Record, &r.Assignment, fromGit))
	rendered, err := r.host.Render(ctx, d, env, core.RenderSlow{Serial: r.serial})
	if err != nil || len(rendered.Pins) == 0 {
		return rendered, record.Pinning{}, err
	}
	pins, granted := grant.StoredPins(rendered.Pins), r.Assignment.Pins
	for _, pin := range pins {
		if len(granted) > 0 && !slices.Contains(granted, pin) {
			return nil, record.Pinning{}, fmt.Errorf("%s: the hub has not pinned this download; check that the hub and the agent have the same version", pin.Source)
		}
	}
	return rendered, record.Pinning{For: fromGit, Pins: pins}, nil
}
