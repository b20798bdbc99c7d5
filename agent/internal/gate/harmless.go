package gate

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Survey is what was found around an object on the cluster.
type Survey struct {
	// Data holds the claims and volumes that the object could take with it.
	Data []Data
	// Agent holds the agent's own workload, account, rights and credentials.
	Agent map[object.ID]bool
	// BuiltIn is set when the object's kind is one of Kubernetes' own.
	BuiltIn bool
}

// Data is a claim or a volume, with its owners, their owners, and so on.
type Data struct {
	Live   *object.Object
	Owners []Owner
}

// Owner is an object that an owner reference names.
type Owner struct {
	Kind schema.GroupKind
	UID  types.UID
}

var (
	statefulSet = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	needsSurvey = refuse(NeedsSurvey, "what would go with it has yet to be checked")
)

// harmless proves that no data goes with the object, and that the agent does not need it.
func harmless(r Request) Verdict {
	if reason := spared(r); reason != "" {
		return refuse(Spared, "%s", reason)
	}
	if reason := guard(r); reason != "" {
		return refuse(Protected, "%s", reason)
	}
	if r.Survey == nil {
		return needsSurvey
	}
	if r.Survey.Agent[r.Entry.ID()] {
		return refuse(Protected, "the agent itself runs on it; delete it by hand")
	}
	if lost := Casualty(r); lost != nil && r.Entry.Generated {
		return refuse(Protected, "its generated values may be needed to open the data in %s, and stay for as long as that does; "+
			"to delete the Secret now, annotate it with %s=true", object.RefOf(lost), PruneAnnotation)
	} else if lost != nil {
		return refuse(Protected, "deleting it would delete %s and its data; delete that by hand, or annotate it with %s=true", object.RefOf(lost), PruneAnnotation)
	}
	return proven
}

// spared says how the author asked for an object to outlive its bundle, or returns "".
func spared(r Request) string {
	switch {
	case r.Purpose != Prune:
		return ""
	case r.Removed && r.Options.KeepResources:
		return "keepResources is set"
	case says(r, resourcePolicy, "keep"):
		return "it has helm.sh/resource-policy: keep"
	case says(r, PruneAnnotation, "false"):
		return "it has " + PruneAnnotation + `: "false"`
	}
	return ""
}

// guard says why an object of this kind is not deleted as a matter of course, or returns "".
func guard(r Request) string {
	e := r.Entry
	switch {
	case e.Is(object.Namespace) && (allowed(r) || r.Options.DeleteNamespace) && isSystem(e.Name, r.Owner):
		return "the cluster or the agent needs this namespace"
	case e.Is(object.CRD) && object.Defines(r.Live).Group == api.GroupVersion.Group:
		return "the agent itself runs on it; delete it by hand"
	case r.Purpose == Recreate:
		return contents(r)
	case r.Purpose != Prune && e.HoldsData():
		return "a hook's delete policy does not cover what holds data"
	case allowed(r):
		return contents(r)
	case r.Demand.Dependent != "":
		return "deleting it would delete " + r.Demand.Dependent + ", which it owns and git still has; remove that owner reference, " + howToAllow
	case e.Is(object.Claim):
		return "deleting a claim can delete its data; " + howToAllow
	case e.Is(object.Volume):
		return "deleting a volume can delete its data; " + howToAllow
	case e.ChartCRD:
		return "Helm never deletes a definition from crds/; " + howToAllow
	case e.Is(object.CRD) && !r.Options.DeleteCRDResources:
		return "deleting a definition deletes all of its objects; set deleteCRDResources, " + howToAllow
	case e.Is(object.Namespace) && !r.Options.DeleteNamespace:
		return "deleting a namespace deletes all that is in it; set deleteNamespace, " + howToAllow
	}
	return contents(r)
}

func contents(r Request) string {
	if r.Demand.Contents == "" || r.Demand.Emptying {
		return ""
	}
	return "deleting it would delete " + r.Demand.Contents
}

func isSystem(namespace string, agent object.Owner) bool {
	return namespace == "default" || strings.HasPrefix(namespace, "kube-") || namespace == agent.Namespace
}

// Casualty returns a claim or volume of the survey that would be lost with the object and may not, or nil.
func Casualty(r Request) *object.Object {
	if r.Survey == nil || orphans(r) {
		return nil
	}
	for _, data := range r.Survey.Data {
		going := data.Live.GetDeletionTimestamp() != nil
		if !going && !isEphemeral(data) && (takes(r.Live, data) || opens(r, data)) && annotation(data.Live, PruneAnnotation) != "true" {
			return data.Live
		}
	}
	return nil
}

// opens reports whether the object is a generated Secret, and the data is in one of its bundle's claims.
func opens(r Request, data Data) bool {
	owned := slices.ContainsFunc(data.Owners, func(owner Owner) bool { return slices.Contains(r.Storage.Owners, owner.UID) })
	return r.Entry.Generated && (owned || r.Storage.Names(object.RefOf(data.Live).ID())) && !allowed(r)
}

// isEphemeral reports whether a claim is a pod's scratch space, which goes with every restart anyway.
func isEphemeral(data Data) bool {
	owners := data.Live.GetOwnerReferences()
	return len(owners) == 1 && owners[0].APIVersion == "v1" && owners[0].Kind == object.Pod.Kind
}

// takes reports whether deleting an object deletes the data: as its namespace, as an owner, or as an owner's definition.
func takes(deleted *object.Object, data Data) bool {
	ref := object.RefOf(deleted)
	if ref.Is(object.Namespace) && ref.Name == data.Live.GetNamespace() {
		return true
	}
	return slices.ContainsFunc(data.Owners, func(owner Owner) bool {
		return owner.UID == deleted.GetUID() || ref.Is(object.CRD) && owner.Kind == object.Defines(deleted)
	})
}
