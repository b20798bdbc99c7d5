package core

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// AdmissionGroup is the API group of webhook configurations, admission policies and their bindings.
const AdmissionGroup = "admissionregistration.k8s.io"

const rbacGroup = "rbac.authorization.k8s.io"

// Refusal is admission's objection to one object. The server does not say in a typed way who
// objected, so its methods find those that may have.
type Refusal struct {
	Ref      object.Ref
	Resource schema.GroupResource
	diff.Objection
	// Guards holds the live objects of AdmissionGroup, as far as they can be read.
	Guards []*object.Object
	// Cleared is set once a guard that left git has been pruned ahead of the apply.
	Cleared bool
}

// MayGuard reports whether an object's only job is to refuse or change others.
func MayGuard(ref object.Ref) bool { return ref.GVK().Group == AdmissionGroup || isLimit(ref) }

func isLimit(ref object.Ref) bool {
	return ref.Is(schema.GroupKind{Kind: "LimitRange"}) || ref.Is(schema.GroupKind{Kind: "ResourceQuota"})
}

// MayComeFrom reports whether a live object is a limit, a quota, a webhook or a policy that may have refused.
func (r Refusal) MayComeFrom(live *object.Object) bool {
	ref := object.RefOf(live)
	if isLimit(ref) {
		return r.Objection == diff.Denied && ref.Namespace == r.Ref.Namespace
	}
	if ref.GVK().Group != AdmissionGroup {
		return false
	}
	policy := r.policyOf(live)
	byPolicy := policy != nil && r.Objection == diff.Denied && r.matches(object.At(policy.Object, "spec", "matchConstraints", "resourceRules"))
	return byPolicy || len(r.webhooksOf(live)) > 0
}

// LiftedBy returns those of a bundle's steps that may end the refusal, and so are carried out first.
func (r Refusal) LiftedBy(steps []diff.Step) (first []object.Ref) {
	writes := slices.DeleteFunc(slices.Clone(steps), func(step diff.Step) bool {
		return step.Action != diff.Create && step.Action != diff.Update && step.Action != diff.Recreate
	})
	// A webhook that has answered is taken to answer otherwise only in a new version.
	newVersion := slices.ContainsFunc(writes, func(step diff.Step) bool { return isWorkload(step.Ref()) })
	ownWebhook := r.hasWebhookAmong(steps)
	for _, step := range writes {
		ref := step.Ref()
		backend := r.Objection == diff.Unanswered && !breaksRequests(ref) || newVersion && mayServeController(ref)
		if r.consults(step) || r.succeeds(step) || ownWebhook && backend {
			first = append(first, ref)
		}
	}
	return first
}

// succeeds reports whether a step may create the successor of a guard that was pruned early, as when a
// policy is renamed. It must not wait for the refused object, or neither would be in force while that is refused.
func (r Refusal) succeeds(step diff.Step) bool {
	if !r.Cleared || r.Objection != diff.Denied || step.Live != nil || step.Ref().GVK().Group != AdmissionGroup {
		return false
	}
	isWebhook := step.Desired.Object["webhooks"] != nil
	return !isWebhook || r.MayComeFrom(step.Desired)
}

// consults reports whether admission may look at a step's object when it judges the refused one.
func (r Refusal) consults(step diff.Step) bool {
	switch ref := step.Ref(); {
	case ref.Is(object.Namespace):
		return ref.Name == r.Ref.Namespace
	case isLimit(ref): // A new one may bring the defaults that another asks for.
		return r.MayComeFrom(step.Desired)
	case MayGuard(ref):
		return step.Live != nil && r.MayComeFrom(step.Live)
	case r.Objection != diff.Denied:
		return false
	case r.isParameter(ref):
		return true
	case ref.GVK().Group == rbacGroup: // Nobody may grant more than they have.
		return r.Ref.GVK().Group == rbacGroup
	default: // Classes, and the policies of engines such as Kyverno and Gatekeeper, belong to no namespace.
		return ref.Namespace == "" && !ref.HoldsData() && !breaksRequests(ref)
	}
}

// isParameter reports whether a policy that may have refused takes its settings from an object.
func (r Refusal) isParameter(ref object.Ref) bool {
	return slices.ContainsFunc(r.Guards, func(binding *object.Object) bool {
		if object.At(binding.Object, "spec", "paramRef") == nil || !r.MayComeFrom(binding) {
			return false
		}
		name := object.Text(binding.Object, "spec", "paramRef", "name") // Without one, a selector picks them.
		return object.Text(r.policyOf(binding).Object, "spec", "paramKind", "kind") == ref.Kind && (name == "" || name == ref.Name)
	})
}

// hasWebhookAmong reports whether steps hold the configuration or the Service of a webhook that may have refused.
func (r Refusal) hasWebhookAmong(steps []diff.Step) bool {
	parts := map[object.ID]bool{}
	for _, guard := range r.Guards {
		for _, webhook := range r.webhooksOf(guard) {
			service, _ := object.At(webhook, "clientConfig", "service").(map[string]any)
			parts[object.ID{Kind: "Service", Namespace: object.Text(service, "namespace"), Name: object.Text(service, "name")}] = true
			parts[object.RefOf(guard).ID()] = true
		}
	}
	return slices.ContainsFunc(steps, func(step diff.Step) bool { return parts[step.Ref().ID()] })
}

// webhooksOf returns the webhooks of a configuration that may have refused.
func (r Refusal) webhooksOf(configuration *object.Object) (matching []map[string]any) {
	webhooks, _ := configuration.Object["webhooks"].([]any)
	for _, entry := range webhooks {
		webhook, _ := entry.(map[string]any)
		excused := r.Objection == diff.Unanswered && webhook["failurePolicy"] == "Ignore"
		if !excused && r.matches(webhook["rules"]) {
			matching = append(matching, webhook)
		}
	}
	return matching
}

// policyOf returns the policy of a binding, or nil if that is not known. Any other guard is its own policy.
func (r Refusal) policyOf(guard *object.Object) *object.Object {
	name := object.Text(guard.Object, "spec", "policyName")
	if name == "" {
		return guard
	}
	for _, policy := range r.Guards {
		if policy.GetName() == name && policy.GetKind()+"Binding" == guard.GetKind() {
			return policy
		}
	}
	return nil
}

// matches reports whether any of a guard's rules names the refused resource. Selectors are not looked at.
func (r Refusal) matches(rules any) bool {
	list, _ := rules.([]any)
	return slices.ContainsFunc(list, func(entry any) bool {
		rule, _ := entry.(map[string]any)
		return names(rule["apiGroups"], r.Resource.Group) && names(rule["resources"], r.Resource.Resource)
	})
}

func names(patterns any, name string) bool {
	list, _ := patterns.([]any)
	return slices.ContainsFunc(list, func(pattern any) bool { return pattern == name || pattern == "*" || pattern == "*/*" })
}

func isWorkload(ref object.Ref) bool {
	return waveOf(ref) == waveOf(object.Ref{APIVersion: "v1", Kind: object.Pod.Kind})
}

// breaksRequests reports whether an object makes the server call a backend, which may not run yet.
func breaksRequests(ref object.Ref) bool { return waveOf(ref) == len(waves)-1 }
