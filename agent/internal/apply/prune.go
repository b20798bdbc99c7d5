package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// PruneAnnotation with the value "true" lets a kind that is normally kept be pruned. "false" keeps any object.
const PruneAnnotation = "plumbline.dev/prune"

// Prune deletes the retired objects that this bundle still owns and no guard protects. removed says
// that the whole bundle is gone. It returns those that stay in the inventory. One whose deletion
// failed keeps the fate Delete, and is tried again next time.
func (b *Bundle) Prune(ctx context.Context, removed bool) (remaining []status.Departure, err error) {
	retired := slices.DeleteFunc(b.Record.Inventory.Sorted(), func(e record.Entry) bool { return !e.Retired })
	// A record that still claimed a deleted object would not bring it back after a crash and a revert.
	save := sync.OnceValue(func() error { return b.Save(ctx) })
	var failures []error
	for _, wave := range slices.Backward(inWaves(retired, func(e record.Entry) object.Ref { return e.Ref })) {
		departures := make([]status.Departure, len(wave))
		failures = append(failures, each(len(wave), func(i int) (err error) {
			if departures[i], err = b.prune(ctx, wave[i], removed, save); err != nil {
				return &diff.ObjectError{Ref: wave[i].Ref, Err: fmt.Errorf("cannot be pruned: %w", b.Comparer.Redact(err, departures[i].Live))}
			}
			return nil
		}))
		for _, d := range departures {
			if d.Fate == status.Released {
				delete(b.Record.Inventory, d.Ref.ID())
			} else {
				remaining = append(remaining, d)
			}
		}
	}
	return remaining, errors.Join(failures...)
}

func (b *Bundle) prune(ctx context.Context, entry record.Entry, removed bool, save func() error) (status.Departure, error) {
	live, err := b.live(ctx, entry.Ref)
	for attempt := 1; err == nil; attempt++ {
		d := b.Decide(entry, live, removed, b.Repository())
		if d.Fate == status.Released && removed {
			if err := b.leaveToExpire(ctx, entry); err != nil {
				return status.Departure{Ref: entry.Ref, Fate: status.Waiting, Reason: "its time to live cannot be set", Live: live}, err
			}
		}
		if d.Fate != status.Delete {
			return d, nil
		}
		if err := save(); err != nil {
			return d, err
		}
		switch err = b.Cluster.Delete(ctx, live); {
		case err == nil:
			b.Changed(entry.Ref, Pruned)
			return status.Departure{Ref: entry.Ref, Fate: status.Released}, nil
		case !apierrors.IsConflict(err) || attempt == conflicts:
			return d, err
		}
		live, err = b.Cluster.Find(ctx, entry.Ref)
	}
	return status.Departure{Ref: entry.Ref, Fate: status.Waiting, Reason: "it cannot be read"}, err
}

// Decide applies every guard to an object that left git. It sends no request.
func (b *Bundle) Decide(entry record.Entry, live *object.Object, removed bool, neighbours []Neighbour) status.Departure {
	fate, reason := b.fate(entry, live, removed, neighbours)
	return status.Departure{Ref: entry.Ref, Fate: fate, Reason: reason, Live: live}
}

func (b *Bundle) fate(entry record.Entry, live *object.Object, removed bool, neighbours []Neighbour) (status.Fate, string) {
	id := entry.ID()
	if live == nil || live.GetDeletionTimestamp() != nil {
		return status.Released, "it is gone"
	}
	if slices.ContainsFunc(neighbours, func(n Neighbour) bool { return n.Busy }) {
		return status.Waiting, "pruning comes last"
	}
	mark, marked := object.OwnerOf(live)
	switch interrupted := (len(entry.Attempted) > 0 || entry.Unproven) && mark == b.Comparer.Owner; {
	case marked && mark != b.Comparer.Owner:
		return status.Released, "it now belongs to bundle " + mark.Bundle
	case live.GetUID() != entry.UID && !interrupted:
		return status.Released, "it is not the object that was applied"
	}
	if entry.DeletePolicies != nil {
		if fate, reason := b.fateOfHook(entry, live, removed); fate != status.Delete {
			return fate, reason
		}
	}
	if bundle := wantedBy(neighbours, id); bundle != "" {
		return status.Waiting, "it is moving to bundle " + bundle
	}
	if i := slices.IndexFunc(neighbours, func(n Neighbour) bool { return n.Wants == nil }); i >= 0 {
		if neighbours[i].Name == b.Comparer.Owner.Bundle {
			return status.Waiting, "its bundle is not up to date, and may want it again"
		}
		return status.Waiting, fmt.Sprintf("it may have moved to bundle %s, which is not rendered", neighbours[i].Name)
	}
	switch undone := !b.Seen.IsZero() && b.Seen.Before(entry.Arrival.Seen); {
	case undone && entry.Arrival.From != "":
		return status.Waiting, fmt.Sprintf("it came from bundle %s, with a commit that is rolled back", entry.Arrival.From)
	case !undone && entry.DeletePolicies == nil && len(b.Ahead) > 0:
		return status.Waiting, fmt.Sprintf("it may have moved to bundle %s, which has since been granted a later commit", b.Ahead[0])
	}

	options, says := b.Record.Options, annotations(entry, live)
	switch {
	case removed && options.KeepResources:
		return status.Released, "keepResources is set"
	case says("helm.sh/resource-policy", "keep"):
		return status.Released, "it has helm.sh/resource-policy: keep"
	case says(PruneAnnotation, "false"):
		return status.Released, "it has " + PruneAnnotation + `: "false"`
	}
	allowed := says(PruneAnnotation, "true")
	permit := fmt.Sprintf("delete it by hand, or annotate it with %s=true", PruneAnnotation)
	switch {
	case entry.Unproven && !allowed:
		return status.Kept, "it left git while the record was lost; " + permit
	case entry.Is(object.Claim) && !allowed:
		return status.Kept, "deleting a claim can delete its data; " + permit
	case entry.ChartCRD && !allowed:
		return status.Kept, "Helm never deletes a definition from crds/; " + permit
	case entry.Is(object.CRD) && !allowed && !options.DeleteCRDResources:
		return status.Kept, "deleting a definition deletes all of its objects; set deleteCRDResources, " + permit
	case entry.Is(object.Namespace) && !allowed && !options.DeleteNamespace:
		return status.Kept, "deleting a namespace deletes all that is in it; set deleteNamespace, " + permit
	case entry.Is(object.Namespace) && (id.Name == "default" || strings.HasPrefix(id.Name, "kube-") || id.Name == b.Comparer.Owner.Namespace):
		return status.Kept, "the cluster or the agent needs this namespace"
	}
	if inside, ok := b.contents(live, neighbours); ok {
		return status.Waiting, fmt.Sprintf("deleting it would delete %s", inside)
	}
	if entry.Is(object.ConfigMap) || entry.Is(object.Secret) {
		if workload, ok := userOf(id, neighbours); ok {
			return status.Waiting, fmt.Sprintf("%s uses it until it has rolled out", workload)
		}
	}
	return status.Delete, ""
}

// contents returns an object of the repository that would go with a namespace or a definition.
func (b *Bundle) contents(container *object.Object, neighbours []Neighbour) (inside object.ID, found bool) {
	ref, defined := object.RefOf(container), object.Defines(container)
	if !ref.Is(object.Namespace) && !ref.Is(object.CRD) {
		return inside, false
	}
	consider := func(id object.ID) {
		if ref.Is(object.Namespace) && id.Namespace == ref.Name || ref.Is(object.CRD) && id.Group == defined.Group && id.Kind == defined.Kind {
			if !found || id.Compare(inside) < 0 {
				inside, found = id, true
			}
		}
	}
	for _, n := range neighbours {
		for id := range n.Wants {
			consider(id)
		}
		if n.Name != b.Comparer.Owner.Bundle { // The permission covers what this bundle itself left there.
			for id := range n.Inventory {
				consider(id)
			}
		}
	}
	return inside, found
}

// annotations returns a test for an annotation on the live object or in git's last version of it.
func annotations(entry record.Entry, live *object.Object) func(key, value string) bool {
	return func(key, value string) bool { return hasAnnotation(live, key, value) || inGit(entry, key, value) }
}

func inGit(entry record.Entry, key, value string) bool {
	return slices.ContainsFunc(entry.Versions(), func(manifest record.Manifest) bool {
		applied, err := record.Decode(manifest)
		return err == nil && hasAnnotation(applied, key, value)
	})
}

func hasAnnotation(obj *object.Object, key, value string) bool {
	return strings.EqualFold(strings.TrimSpace(object.Text(obj.Object, "metadata", "annotations", key)), value)
}
