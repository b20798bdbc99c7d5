package explain

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Origin says where a live object comes from. It holds none of the object's content.
type Origin struct {
	// Chain leads from the object, through its owners, to the one that was deployed.
	Chain []object.Ref `json:"chain"`
	// Namespace is that of the agent.
	Namespace string `json:"agentNamespace"`
	Repo      string `json:"repo"`
	Bundle    string `json:"bundle"`
	// File is relative to the repository. Line is 0 where it is not known, as in a chart's template.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Commit is the one that last changed the bundle.
	Commit string `json:"commit,omitempty"`
	// Note says what is unusual, or why something is unknown.
	Note string `json:"note,omitempty"`
}

// Deployed returns the object that the bundle applied.
func (o Origin) Deployed() object.Ref { return o.Chain[len(o.Chain)-1] }

// Trace follows an object's owners up to one that a bundle deployed. A user who may not read that
// bundle's record gets an Origin without File and Commit.
func Trace(ctx context.Context, client *kube.Client, obj *object.Object) (Origin, error) {
	var o Origin
	for {
		ref := object.RefOf(obj)
		if slices.Contains(o.Chain, ref) {
			return o, fmt.Errorf("the ownerReferences of %s lead in a circle", o.Chain[0])
		}
		o.Chain = append(o.Chain, ref)
		above := ownerOf(obj)
		// Controllers copy one mark or the other to what they create, as a Deployment does to its ReplicaSets.
		if mark, marked := object.OwnerOf(obj); marked && (above == nil || mark.Marks(obj)) {
			o.Namespace, o.Repo, o.Bundle = mark.Namespace, mark.Repo, mark.Bundle
			if listed, err := o.readRecord(ctx, client, mark); err != nil || listed || above == nil {
				return o, err
			}
		}
		if above == nil {
			return o, notDeployed(o.Chain)
		}
		next := object.Ref{APIVersion: above.APIVersion, Kind: above.Kind, Name: above.Name}
		resource, err := client.Resource(ctx, next.GVK())
		if resource.Namespaced {
			next.Namespace = ref.Namespace
		}
		if err == nil {
			obj, err = client.Get(ctx, next)
		}
		if err != nil {
			return o, fmt.Errorf("%s, which owns %s: %w", next, ref, err)
		} else if obj == nil || obj.GetUID() != above.UID {
			return o, fmt.Errorf("%s is left over from %s, which no longer exists", ref, next)
		}
	}
}

// ownerOf prefers the controller.
func ownerOf(obj *object.Object) *metav1.OwnerReference {
	if owners := obj.GetOwnerReferences(); metav1.GetControllerOf(obj) == nil && len(owners) > 0 {
		return &owners[0]
	}
	return metav1.GetControllerOf(obj)
}

func notDeployed(chain []object.Ref) error {
	subject := chain[0].String()
	if len(chain) > 1 {
		subject += " belongs to " + chain[len(chain)-1].String() + ", which"
	}
	return fmt.Errorf("%s was not deployed by Plumbline; 'kubectl get --show-managed-fields -o yaml' shows who wrote it", subject)
}

// readRecord reports whether the bundle's record lists the object, as far as can be known.
func (o *Origin) readRecord(ctx context.Context, client *kube.Client, owner object.Owner) (listed bool, err error) {
	loaded, err := record.Load(ctx, client, owner)
	switch {
	case apierrors.IsForbidden(err):
		o.Note = "the line is in the bundle's record, which needs the right to list Secrets in namespace " + owner.Namespace
		return true, nil
	case err != nil:
		return false, err
	case loaded.Err != nil:
		o.Note = loaded.Err.Error()
		return true, nil
	}
	entry, listed := loaded.Record.Inventory[o.Deployed().ID()]
	switch {
	case !listed:
		o.Note = "the bundle's record does not list it: it is a hook, a copy, or was left in place when it left git"
	case entry.Retired:
		o.Note = "it has left git, and is not pruned; 'plumbline status' says why"
	default:
		o.Note, o.File, o.Commit = "", entry.Source, loaded.Record.Commit
		if colon := strings.LastIndexByte(o.File, ':'); colon >= 0 {
			if line, err := strconv.Atoi(o.File[colon+1:]); err == nil {
				o.File, o.Line = o.File[:colon], line
			}
		}
	}
	return listed, nil
}
