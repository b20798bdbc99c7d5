package gate

import (
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// unwanted proves that no bundle of the agent wants the object. A recreate needs consent instead.
func unwanted(r Request) Verdict {
	d := r.Demand
	switch {
	case r.Purpose == Recreate:
		return consented(r)
	case d.Successor != "":
		return refuse(Released, "it lives on as %s", d.Successor)
	case r.Entry.DeletePolicies != nil && !policyApplies(r):
		return refuse(Released, "it is a hook of an earlier commit")
	case d.WantedBy != "":
		return refuse(Wanted, "it is moving to bundle %s", d.WantedBy)
	case d.Doubt != "":
		return refuse(Blocked, "%s", d.Doubt)
	case d.Emptying:
		return refuse(Blocked, "deleting it would delete %s", d.Contents)
	case r.Purpose != Prune:
		return proven // A hook's own policy asks for the deletion.
	}
	if verdict := inScope(r); verdict.Outcome != Proven {
		return verdict
	}
	if !d.Polled {
		return refuse(NeedsPoll, "it may have moved to another repository, which is being polled")
	}
	return proven
}

// inScope holds the deletion to what the hub allows. The hub paces each bundle by itself, so an
// object can be in every commit and in none of the versions that the cluster has been granted.
func inScope(r Request) Verdict {
	arrival := r.Entry.Arrival
	undone := r.Demand.Seen.Before(arrival.Seen)
	switch scope := r.Demand.Scope; {
	case scope == api.PruneAll || scope == OnlyAnnotated && allowed(r):
		return proven
	case scope == OnlyAnnotated:
		return refuse(Protected, "the hub has no grant for its bundle; %s", howToAllow)
	case scope != api.PruneUndoneOnly:
		return refuse(Blocked, "the hub has yet to confirm that no other bundle wants it")
	case undone && arrival.From != "":
		return refuse(Blocked, "it came from bundle %s, with a commit that is rolled back", arrival.From)
	case !undone && r.Entry.DeletePolicies == nil:
		return refuse(Blocked, "the bundle is rolled back, and the undone commits are not known to have created it")
	}
	return proven
}

// policyApplies reports whether the hook of an abandoned operation is to be cleaned up, or may yet be once it ends.
func policyApplies(r Request) bool {
	expires := object.At(r.Live.Object, "spec", "ttlSecondsAfterFinished") != nil
	switch health.OutcomeOfHook(r.Live) {
	case health.Complete:
		return !expires && slices.Contains(r.Entry.DeletePolicies, "hook-succeeded")
	case health.Failed:
		return !expires && slices.Contains(r.Entry.DeletePolicies, "hook-failed")
	}
	return !r.Removed
}

func consented(r Request) Verdict {
	switch forced := r.Options.Force || r.Options.CorrectDrift.Force; {
	case r.Demand.Doubt != "":
		return refuse(Blocked, "%s", r.Demand.Doubt)
	case consents(r):
		return proven
	case !forced || r.Entry.HoldsData():
		return refuse(Protected, "nothing allows recreating it; %s", howToRecreate)
	case r.Survey == nil:
		return needsSurvey
	case !r.Survey.BuiltIn:
		return refuse(Protected, "force does not recreate a custom resource, whose refusal may be a guard; undo the change, or %s", howToRecreate)
	}
	return proven
}
