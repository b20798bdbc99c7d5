package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/internal/diff"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// PruneAnnotation with the value "true" lets a kind that is normally kept be pruned. "false" keeps any object.
const PruneAnnotation = "plumbline.dev/prune"

// Fate is what becomes of an object that left git.
type Fate string

// The fates.
const (
	// Delete means that nothing stands in the way.
	Delete Fate = "Delete"
	// Waiting objects are decided again when the repository or the cluster changes.
	Waiting Fate = "Waiting"
	// Kept objects stay in the inventory, and are reported until they are deleted or allowed to go.
	Kept Fate = "Kept"
	// Released objects leave the inventory untouched.
	Released Fate = "Released"
)

// Departure is the decision about one object that left git.
type Departure struct {
	Ref    kube.Ref
	Fate   Fate
	Reason string

	live *kube.Object
}

// Prune deletes the retired objects that this bundle still owns and no guard protects. removed says
// that the whole bundle is gone. It returns those that stay in the inventory. One whose deletion
// failed keeps the fate Delete, and is tried again next time.
func (b *Bundle) Prune(ctx context.Context, removed bool) (remaining []Departure, err error) {
	retired := slices.DeleteFunc(b.Record.Inventory.Sorted(), func(e record.Entry) bool { return !e.Retired })
	// A record that still claimed a deleted object would not bring it back after a crash and a revert.
	save := sync.OnceValue(func() error { return b.Save(ctx) })
	var failures []error
	for _, wave := range slices.Backward(inWaves(retired, func(e record.Entry) kube.Ref { return e.Ref })) {
		departures := make([]Departure, len(wave))
		failures = append(failures, each(len(wave), func(i int) (err error) {
			if departures[i], err = b.prune(ctx, wave[i], removed, save); err != nil {
				return &diff.ObjectError{Ref: wave[i].Ref, Err: fmt.Errorf("cannot be pruned: %w", b.Comparer.Redact(err, departures[i].live))}
			}
			return nil
		}))
		for _, d := range departures {
			if d.Fate == Released {
				delete(b.Record.Inventory, d.Ref.ID())
			} else {
				remaining = append(remaining, d)
			}
		}
	}
	return remaining, errors.Join(failures...)
}

func (b *Bundle) prune(ctx context.Context, entry record.Entry, removed bool, save func() error) (Departure, error) {
	live, err := b.live(ctx, entry.Ref)
	for attempt := 1; err == nil; attempt++ {
		d := b.Decide(entry, live, removed, b.Repository())
		if d.Fate == Released && removed {
			if err := b.leaveToExpire(ctx, entry); err != nil {
				return Departure{Ref: entry.Ref, Fate: Waiting, Reason: "its time to live cannot be set", live: live}, err
			}
		}
		if d.Fate != Delete {
			return d, nil
		}
		if err := save(); err != nil {
			return d, err
		}
		switch err = b.Cluster.Delete(ctx, live); {
		case err == nil:
			b.Changed(entry.Ref, Pruned)
			return Departure{Ref: entry.Ref, Fate: Released}, nil
		case !apierrors.IsConflict(err) || attempt == conflicts:
			return d, err
		}
		live, err = b.Cluster.Find(ctx, entry.Ref)
	}
	return Departure{Ref: entry.Ref, Fate: Waiting, Reason: "it cannot be read"}, err
}

// Decide applies every guard to an object that left git. It sends no request.
func (b *Bundle) Decide(entry record.Entry, live *kube.Object, removed bool, neighbours []Neighbour) Departure {
	fate, reason := b.fate(entry, live, removed, neighbours)
	return Departure{Ref: entry.Ref, Fate: fate, Reason: reason, live: live}
}

func (b *Bundle) fate(entry record.Entry, live *kube.Object, removed bool, neighbours []Neighbour) (Fate, string) {
	id := entry.ID()
	if live == nil || live.GetDeletionTimestamp() != nil {
		return Released, "it is gone"
	}
	if slices.ContainsFunc(neighbours, func(n Neighbour) bool { return n.Busy }) {
		return Waiting, "pruning comes last"
	}
	mark, marked := kube.OwnerOf(live)
	switch interrupted := (len(entry.Attempted) > 0 || entry.Unproven) && mark == b.Comparer.Owner; {
	case marked && mark != b.Comparer.Owner:
		return Released, "it now belongs to bundle " + mark.Bundle
	case live.GetUID() != entry.UID && !interrupted:
		return Released, "it is not the object that was applied"
	}
	if entry.DeletePolicies != nil {
		if fate, reason := b.fateOfHook(entry, live, removed); fate != Delete {
			return fate, reason
		}
	}
	if bundle := wantedBy(neighbours, id); bundle != "" {
		return Waiting, "it is moving to bundle " + bundle
	}
	if i := slices.IndexFunc(neighbours, func(n Neighbour) bool { return n.Wants == nil }); i >= 0 {
		if neighbours[i].Name == b.Comparer.Owner.Bundle {
			return Waiting, "its bundle is not up to date, and may want it again"
		}
		return Waiting, fmt.Sprintf("it may have moved to bundle %s, which is not rendered", neighbours[i].Name)
	}
	switch undone := !b.Seen.IsZero() && b.Seen.Before(entry.Arrival.Seen); {
	case undone && entry.Arrival.From != "":
		return Waiting, fmt.Sprintf("it came from bundle %s, with a commit that is rolled back", entry.Arrival.From)
	case !undone && entry.DeletePolicies == nil && len(b.Ahead) > 0:
		return Waiting, fmt.Sprintf("it may have moved to bundle %s, which has since been granted a later commit", b.Ahead[0])
	}

	options, says := b.Record.Options, annotations(entry, live)
	switch {
	case removed && options.KeepResources:
		return Released, "keepResources is set"
	case says("helm.sh/resource-policy", "keep"):
		return Released, "it has helm.sh/resource-policy: keep"
	case says(PruneAnnotation, "false"):
		return Released, "it has " + PruneAnnotation + `: "false"`
	}
	allowed := says(PruneAnnotation, "true")
	permit := fmt.Sprintf("delete it by hand, or annotate it with %s=true", PruneAnnotation)
	switch {
	case entry.Unproven && !allowed:
		return Kept, "it left git while the record was lost; " + permit
	case entry.Is(kube.Claim) && !allowed:
		return Kept, "deleting a claim can delete its data; " + permit
	case entry.ChartCRD && !allowed:
		return Kept, "Helm never deletes a definition from crds/; " + permit
	case entry.Is(kube.CRD) && !allowed && !options.DeleteCRDResources:
		return Kept, "deleting a definition deletes all of its objects; set deleteCRDResources, " + permit
	case entry.Is(kube.Namespace) && !allowed && !options.DeleteNamespace:
		return Kept, "deleting a namespace deletes all that is in it; set deleteNamespace, " + permit
	case entry.Is(kube.Namespace) && (id.Name == "default" || strings.HasPrefix(id.Name, "kube-") || id.Name == b.Comparer.Owner.Namespace):
		return Kept, "the cluster or the agent needs this namespace"
	}
	if inside, ok := b.contents(live, neighbours); ok {
		return Waiting, fmt.Sprintf("deleting it would delete %s", inside)
	}
	if entry.Is(kube.ConfigMap) || entry.Is(kube.Secret) {
		if workload, ok := userOf(id, neighbours); ok {
			return Waiting, fmt.Sprintf("%s uses it until it has rolled out", workload)
		}
	}
	return Delete, ""
}

// contents returns an object of the repository that would go with a namespace or a definition.
func (b *Bundle) contents(container *kube.Object, neighbours []Neighbour) (inside kube.ID, found bool) {
	ref, defined := kube.RefOf(container), kube.Defines(container)
	if !ref.Is(kube.Namespace) && !ref.Is(kube.CRD) {
		return inside, false
	}
	consider := func(id kube.ID) {
		if ref.Is(kube.Namespace) && id.Namespace == ref.Name || ref.Is(kube.CRD) && id.Group == defined.Group && id.Kind == defined.Kind {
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
func annotations(entry record.Entry, live *kube.Object) func(key, value string) bool {
	return func(key, value string) bool { return hasAnnotation(live, key, value) || inGit(entry, key, value) }
}

func inGit(entry record.Entry, key, value string) bool {
	return slices.ContainsFunc(entry.Versions(), func(manifest record.Manifest) bool {
		applied, err := record.Decode(manifest)
		return err == nil && hasAnnotation(applied, key, value)
	})
}

func hasAnnotation(object *kube.Object, key, value string) bool {
	return strings.EqualFold(strings.TrimSpace(kube.Text(object.Object, "metadata", "annotations", key)), value)
}
