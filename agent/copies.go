package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/downstream"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// carrierPatience is how long new grants wait for their copies, which the hub writes just after them.
const carrierPatience = 10 * time.Second

// copiesBeside returns the source of downstreamResources for a GitRepo that the agent serves itself.
func (a *agent) copiesBeside(s *source) apply.CopySource {
	if s.onHub {
		return asRecorded
	}
	repo := *s.repo
	repo.Namespace = a.Namespace
	return func(ctx context.Context, r bundle.Resource, own downstream.Reader) (*downstream.Copy, error) {
		neighbours, err := a.neighbours(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot tell which Secrets other GitRepos use: %w", err)
		}
		return downstream.Read(ctx, &repo, neighbours, r, own)
	}
}

// neighbours returns the GitRepos in the agent's namespace. It does not follow them, or each status would bring a turn.
func (a *agent) neighbours(ctx context.Context) ([]api.GitRepo, error) {
	view := a.ownView(func() {})
	defer view.Close()
	objects, err := view.All(ctx, status.Ref(gitRepoKind, a.Namespace, ""), "")
	if err != nil && !kube.IsNotServed(err) { // A preview needs no definitions.
		return nil, err
	}
	repos := make([]api.GitRepo, len(objects))
	for i, obj := range objects {
		repo, err := kube.Decode[api.GitRepo](obj)
		if err != nil {
			return nil, err
		}
		repos[i] = *repo
	}
	return repos, nil
}

// asRecorded is the source of copies that are to stay as they were last made, if they ever were.
func asRecorded(context.Context, bundle.Resource, downstream.Reader) (*downstream.Copy, error) {
	return nil, nil
}

// withCopies gives a new reading the copies that its grant names. They are read once, because a grant never changes them.
func (r *grantReader) withCopies(ctx context.Context, d upstream.Deployment, read reading, isNew bool) (reading, error) {
	if len(d.Spec.Grant.Copies) == 0 { // The grant may be from before the hub copied anything. It then holds as it was given.
		read.source.Copies = asRecorded
		return read, nil
	}
	var patience time.Time
	if isNew {
		patience, _ = share(r, []any{"copies"}, func() (time.Time, error) { return time.Now().Add(carrierPatience), nil })
	}
	var copies []*downstream.Copy
	for _, granted := range d.Spec.Grant.Copies {
		c, err := r.awaitCopy(ctx, d, granted, patience)
		if err != nil {
			return reading{from: read.from, access: read.access}, fmt.Errorf("downstreamResources: %s %s: %w", granted.Kind, granted.Name, err)
		}
		copies = append(copies, c)
	}
	read.source.Copies = func(_ context.Context, r bundle.Resource, _ downstream.Reader) (*downstream.Copy, error) {
		if i := slices.IndexFunc(copies, func(c *downstream.Copy) bool { return c.Resource() == r }); i >= 0 {
			return copies[i], nil
		}
		return nil, fmt.Errorf("the hub has not granted %s", r)
	}
	return read, nil
}

func (r *grantReader) awaitCopy(ctx context.Context, d upstream.Deployment, granted api.GrantedCopy, patience time.Time) (c *downstream.Copy, err error) {
	ref := object.SecretRef(d.Namespace, downstream.CarrierName(d.Spec.Bundle, granted.DownstreamResource))
	err = delay.Backoff{First: 25 * time.Millisecond, Limit: time.Second}.Until(ctx, func(ctx context.Context) (bool, error) {
		obj, err := r.hub.Get(ctx, ref)
		if err != nil {
			return true, err
		}
		if obj != nil {
			carrier, err := kube.Decode[corev1.Secret](obj)
			if err != nil {
				return true, err
			}
			c = downstream.Carried(carrier, granted)
		}
		if c == nil && time.Now().After(patience) {
			return true, fmt.Errorf("%s on the hub does not hold the granted version; if that lasts, sync the bundle", ref)
		}
		return c != nil, nil
	})
	return c, err
}
