package gate

import (
	"encoding/json"
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// ours proves that the bundle created the object or was told to take it over, and that nobody has claimed it since.
func ours(r Request) Verdict {
	if tool := claimant(r); tool != "" {
		return refuse(Released, "it now belongs to %s", tool)
	}
	switch r.Purpose {
	case Prune:
		return oursToPrune(r)
	case Recreate:
		return oursToRecreate(r)
	}
	return oursAsHook(r)
}

func oursToPrune(r Request) Verdict {
	mark, marked := object.OwnerOf(r.Live)
	// Without an answer to its write, the record has no UID. Then the mark is the proof.
	interrupted := (len(r.Entry.Attempted) > 0 || r.Entry.Unproven) && mark == r.Owner
	switch {
	case marked && mark != r.Owner && !isRestoredMark(r, mark):
		return refuse(Released, "it now belongs to bundle %s", mark.Bundle)
	case r.Live.GetUID() != r.Entry.UID && !interrupted:
		return refuse(Released, "it is not the object that was applied")
	case allowed(r) || spared(r) != "":
		return proven
	case r.Entry.Unproven:
		return refuse(Protected, "it left git while the record was lost; %s", howToAllow)
	case r.Entry.Adopted:
		return refuse(Protected, "it existed before a commit named it, so deleting it would undo more than that commit; %s", howToAllow)
	}
	return proven
}

// isRestoredMark reports whether the mark of a neighbouring bundle was put back by somebody else, and so
// claims nothing. `kubectl rollout undo` restores the annotations that a Deployment had before it moved.
func isRestoredMark(r Request, mark object.Owner) bool {
	return mark.Namespace == r.Owner.Namespace && mark.Repo == r.Owner.Repo && HasCopiedMark(r.Live)
}

// HasCopiedMark reports whether somebody other than an agent has written an object's mark, as a tool
// does that copies a Secret with its annotations.
func HasCopiedMark(live *object.Object) bool {
	theirs, _, written := whenMarked(live, "annotations", object.OwnerAnnotation)
	return !written && !theirs.IsZero()
}

func oursToRecreate(r Request) Verdict {
	if r.Entry.Adopted && !consents(r) {
		return refuse(Protected, "it existed before a commit named it, so force does not recreate it; %s", howToRecreate)
	}
	return proven
}

func oursAsHook(r Request) Verdict {
	mark, marked := object.OwnerOf(r.Live)
	// Helm puts no release's name on a hook, so one that it left before a takeover is known only by this annotation.
	leftByHelm := !marked && annotation(r.Live, "helm.sh/hook") != ""
	switch {
	case mark == r.Owner:
		return proven
	case r.Purpose == CleanUpHook:
		return refuse(Released, "it is not the hook that was created")
	case marked && mark.Namespace == r.Owner.Namespace, leftByHelm, r.Options.TakeOwnership:
		return proven
	}
	return refuse(Released, "it already exists, and is no hook; delete it, or to replace it, set helm.takeOwnership: true")
}

// marksOfOtherTools are the labels and annotations by which a deployment tool says that an object is its own.
var marksOfOtherTools = []struct{ tool, section, key string }{
	{"Helm release", "annotations", helmRelease},
	{"Argo CD application", "annotations", "argocd.argoproj.io/tracking-id"},
	{"Flux kustomization", "labels", "kustomize.toolkit.fluxcd.io/name"},
	{"kapp application", "labels", "kapp.k14s.io/app"},
}

const (
	helmRelease = "meta.helm.sh/release-name"
	ownManager  = "plumbline"
)

// claimant names another tool that has marked the object as its own, or returns "". A mark that
// Plumbline wrote does not count, nor does one from before a takeover that it was told to make.
func claimant(r Request) string {
	for _, m := range marksOfOtherTools {
		value := object.Text(r.Live.Object, "metadata", m.section, m.key)
		if value == "" || m.key == helmRelease && value == r.Options.ReleaseName {
			continue
		}
		theirs, own, written := whenMarked(r.Live, m.section, m.key)
		takenOver := r.Options.TakeOwnership && (own.IsZero() || !theirs.After(own))
		if !written && !takenOver {
			return m.tool + " " + value
		}
	}
	return ""
}

// whenMarked returns the last write of any other manager that owns a label or annotation, the last
// write of Plumbline, and whether Plumbline owns the key.
func whenMarked(live *object.Object, section, key string) (theirs, own time.Time, written bool) {
	for _, entry := range live.GetManagedFields() {
		var fields struct {
			Metadata map[string]map[string]json.RawMessage `json:"f:metadata"`
		}
		if entry.Time == nil || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		_, owns := fields.Metadata["f:"+section]["f:"+key]
		switch at := entry.Time.Time; {
		case entry.Manager == ownManager:
			own, written = later(own, at), written || owns
		case owns:
			theirs = later(theirs, at)
		}
	}
	return theirs, own, written
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
