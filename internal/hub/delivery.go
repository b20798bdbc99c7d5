package hub

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// packPatience is how long a pass waits for the artifacts that it has asked for. Most are done by then,
// and their clusters need not be marked as waiting first.
const packPatience = time.Second

// depot is what a pass needs of its hub to deliver through it.
type depot interface {
	artifactEndpoint() (registry.Endpoint, error)
	pack(ctx context.Context, from packSource, bundle key, g *api.Grant) (digest string, err error)
	// successor returns what takes the place of a granted digest, or "".
	successor(bundle key, digest string) string
	ringBundle(bundle key)
	bundlesOf(ctx context.Context, repo key) ([]api.Bundle, error)
}

func (h *Hub) successor(bundle key, digest string) string {
	return h.successors.get(artifactKey(bundle, digest))
}

func (h *Hub) ringBundle(bundle key) { h.looks.bundles.ring(bundle) }

// delivery is what a pass knows of the bundle's artifacts.
type delivery struct {
	depot depot
	// packed holds, by cluster, the artifact of the version that it should have.
	packed map[string]packedFor
	// patience is when the pass stops waiting for artifacts.
	patience time.Time
	// vacated holds the answers of vacatedAt.
	vacated map[*view][]string
	// siblings holds the answer of repoBundles.
	siblings []api.Bundle
}

type packedFor struct {
	digest string
	from   *view
}

// throughHub reports whether a cluster is to get the bundle through the hub. Neither side can overrule the other's wish for that.
func (p *pass) throughHub(m member) bool {
	return p.repo.Spec.Delivery == api.DeliveryHub || m.Spec.Delivery == api.DeliveryHub
}

// takesArtifacts reports whether a cluster's agent is new enough for delivery through the hub.
func (p *pass) takesArtifacts(m member) bool {
	return p.needs(&api.Grant{Artifact: &api.Artifact{}}) <= max(m.Status.Agent.Level, 1)
}

// awaitArtifact has the version packed that a cluster should have. It returns what that waits for, or "".
func (p *pass) awaitArtifact(ctx context.Context, m member, from *view) string {
	delete(p.packed, m.Name) // A pass decides twice when it rolls back.
	if !p.throughHub(m) {
		return ""
	}
	b := from.Bundles[p.bundle.Name]
	if b == nil {
		return "a commit that has the bundle"
	}
	g := p.grantFor(m, from)
	digest, err := p.packGrant(ctx, packKey{variant: b.Variant(grant.Cluster(g.Cluster))}, g)
	switch {
	case errors.Is(err, errPacking):
		return "the hub to pack the bundle"
	case err != nil:
		return "the hub to pack the bundle (" + err.Error() + ")"
	}
	if p.packed == nil {
		p.packed = map[string]packedFor{}
	}
	p.packed[m.Name] = packedFor{digest, from}
	return ""
}

// packGrant returns the digest of a grant's artifact. k needs only its variant.
func (p *pass) packGrant(ctx context.Context, k packKey, g *api.Grant) (string, error) {
	if _, err := p.depot.artifactEndpoint(); err != nil {
		return "", err
	}
	if p.patience.IsZero() {
		p.patience = time.Now().Add(packPatience)
	}
	k.commit, k.pins, k.generation = g.Commit, grant.Pinned("", g.Pins), p.repo.Generation
	hub, source, bundle, own := p.depot, p.look.source, client.ObjectKeyFromObject(p.bundle), *g
	return p.memory.packJobs.get(ctx, k, p.patience, func() { hub.ringBundle(bundle) }, func(ctx context.Context) (string, error) {
		return hub.pack(ctx, source, bundle, &own)
	})
}

// deliver gives each grant the delivery that its cluster should have. For a grant that exists this is no
// rollout, because the content stays. Until its artifact is ready it keeps the delivery that it has.
func (p *pass) deliver(ctx context.Context) {
	changed := make(map[string]*api.Grant, len(p.changes))
	for _, c := range p.changes {
		changed[c.cluster.Name] = c.grant
	}
	for _, m := range p.fleet.members {
		d, g := p.deployed[m.Status.Namespace], changed[m.Name]
		switch {
		case g != nil && (d == nil || !g.Issued.Equal(&d.Spec.Grant.Issued)):
			p.deliverNew(ctx, m, d, g)
		case d == nil || d.Spec.Repo != p.repo.Name || status.HasLeft(d):
		case g != nil:
			p.redeliver(ctx, m, g)
		case d.Spec.Grant.Artifact != nil || p.throughHub(m):
			if renewed := *d.Spec.Grant; p.redeliver(ctx, m, &renewed) {
				p.changes = append(p.changes, change{cluster: m, existing: d, grant: renewed.DeepCopy()})
			}
		}
	}
	if p.look != nil {
		p.memory.packJobs.sweep()
	}
}

// deliverNew completes a grant that this pass has issued. d may be nil.
func (p *pass) deliverNew(ctx context.Context, m member, d *api.BundleDeployment, g *api.Grant) {
	switch {
	case !p.throughHub(m):
	case g.Commit == "": // The GitRepo was deleted, and the agent needs nothing but the grant.
		g.Source.ShareCredentials = false
	case !g.Remove:
		packed := p.packed[m.Name] // Without one the cluster is withheld.
		a := &api.Artifact{Digest: packed.digest}
		if d == nil || d.Spec.Grant.Remove || !status.IsDeployed(d.Status) {
			a.Vacated = p.vacatedAt(ctx, packed.from)
		}
		p.noteOutdated(ctx, m, packed.from, a)
		p.setArtifact(g, a)
	case p.takesArtifacts(m):
		p.setArtifact(g, p.removalAt(ctx, p.from, g))
	}
}

// redeliver changes whole fields of a grant that exists, and reports whether it did.
func (p *pass) redeliver(ctx context.Context, m member, g *api.Grant) bool {
	switch {
	case g.Commit == "" || g.Artifact == nil && !p.throughHub(m):
		return false
	case !p.throughHub(m):
		g.Artifact, g.Source.ShareCredentials = nil, p.repo.Spec.ShareCredentials
		g.AgentLevel = p.needs(g)
		return true
	case g.Artifact != nil:
		old, a := g.Artifact, *g.Artifact
		a.Digest = cmp.Or(p.depot.successor(client.ObjectKeyFromObject(p.bundle), a.Digest), a.Digest)
		p.setArtifact(g, &a)
		return a.Digest != old.Digest || a.URL != old.URL || !bytes.Equal(a.CABundle, old.CABundle)
	}
	a, err := p.artifactOf(ctx, m, g)
	if err == nil {
		p.setArtifact(g, a)
	} else if !errors.Is(err, errPacking) && !errors.Is(err, errFetching) {
		p.warn("some clusters still fetch this bundle from git: " + err.Error())
	}
	return err == nil
}

// artifactOf returns the artifact for a grant that was made for delivery from git.
func (p *pass) artifactOf(ctx context.Context, m member, g *api.Grant) (*api.Artifact, error) {
	switch {
	case !p.takesArtifacts(m):
		return nil, errors.New("their agents are too old for delivery through the hub; upgrade them")
	case p.look == nil || p.look.head == nil:
		return nil, errFetching
	case g.Remove:
		at, err := p.look.earlier.at(g.Commit, client.ObjectKeyFromObject(p.bundle))
		if errors.Is(err, errFetching) {
			return nil, err
		}
		return p.removalAt(ctx, cmp.Or(at, p.look.head), g), nil // The commit may have been force-pushed away.
	}
	digest, err := p.packGrant(ctx, packKey{variant: "version " + g.Version + " for " + m.Name}, g)
	return &api.Artifact{Digest: digest}, err
}

func (p *pass) setArtifact(g *api.Grant, a *api.Artifact) {
	if endpoint, err := p.depot.artifactEndpoint(); err == nil && !g.Remove {
		a.URL, a.CABundle = endpoint.URL, endpoint.CABundle
	}
	g.Artifact, g.Source.ShareCredentials = a, false
	g.AgentLevel = p.needs(g)
}

// removalAt returns what an agent would learn from git about a removal.
func (p *pass) removalAt(ctx context.Context, at *view, g *api.Grant) *api.Artifact {
	return &api.Artifact{Deliberate: at.RemovesOnPurpose(ctx, p.bundle.Name, g.Cluster)}
}

// repoBundles returns the GitRepo's Bundles by name, also those that have left git.
func (p *pass) repoBundles(ctx context.Context) []api.Bundle {
	if p.siblings == nil {
		p.siblings, _ = p.depot.bundlesOf(ctx, client.ObjectKeyFromObject(p.repo)) // The cache has this Bundle, so it is ready.
		slices.SortFunc(p.siblings, func(a, b api.Bundle) int { return cmp.Compare(a.Name, b.Name) })
	}
	return p.siblings
}

// noteOutdated tells an agent which of its other bundles a commit changes, unless their deployments do. Each Bundle has
// passes of its own, and until then the agent would take an object that moves from one of them for a clash.
func (p *pass) noteOutdated(ctx context.Context, m member, at *view, a *api.Artifact) {
	others := p.repoBundles(ctx)
	for i := range others {
		name := others[i].Name
		d := p.around.deployment(ctx, m, name)
		if name == p.bundle.Name || d == nil || d.Spec.Repo != p.repo.Name || markOf(d) != unmarked {
			continue
		}
		if g := d.Spec.Grant; !g.Remove && g.Seen.Time.Before(at.seen) && !at.OfferTo(ctx, name, m.recipient).Gives(g) {
			grant.Outdate(a, name)
		}
	}
}

// vacatedAt returns the folders that the GitRepo's other bundles have left at a commit.
func (p *pass) vacatedAt(ctx context.Context, at *view) []string {
	if known, ok := p.vacated[at]; ok {
		return known
	}
	others, dirs := p.repoBundles(ctx), map[string]bool{}
	for i := range others {
		if dir := others[i].Status.Path; dir != "" && at.Bundles[others[i].Name] == nil && at.Bundles[p.bundle.Name].LacksChartAt(dir) {
			dirs[dir] = true
		}
	}
	if p.vacated == nil {
		p.vacated = map[*view][]string{}
	}
	p.vacated[at] = slices.Sorted(maps.Keys(dirs))
	return p.vacated[at]
}
