package diff

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Parallel bounds the requests that one bundle has under way.
const Parallel = 8

// Plan is the decision about every object of a bundle.
type Plan struct {
	Steps []Step
	// Needs holds the objects that deferred steps wait for.
	Needs map[object.ID]bool
	// CheckCreates is set on an update, where creates are dry-run too.
	CheckCreates bool
}

// Writes reports whether the plan changes anything.
func (p Plan) Writes() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action != Unchanged })
}

// Plan decides about all items. It fails, naming each, if the server rejects any. missing lists
// objects outside items that do not exist yet, and will before the deferred steps are planned.
func (c *Comparer) Plan(ctx context.Context, items []Item, missing []object.ID, checkCreates bool) (Plan, error) {
	plan := Plan{Steps: make([]Step, len(items)), Needs: map[object.ID]bool{}, CheckCreates: checkCreates}
	coming, definitions := map[object.ID]bool{}, map[schema.GroupKind]object.ID{}
	for _, id := range missing {
		coming[id] = true
	}
	for _, item := range items {
		if item.Ref().Is(object.CRD) && (item.Live == nil || item.Baseline == nil) {
			definitions[object.Defines(item.Desired)] = item.Ref().ID()
		} else if item.Live == nil {
			coming[item.Ref().ID()] = true
		}
	}

	failures := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(Parallel)
	for i, item := range items {
		needs := slices.DeleteFunc(needsOf(item.Desired), func(id object.ID) bool { return !coming[id] })
		if definition, ok := definitions[item.Ref().GVK().GroupKind()]; ok {
			needs = append(needs, definition)
		}
		for _, id := range needs {
			plan.Needs[id] = true
		}
		if len(needs) > 0 {
			plan.Steps[i] = Step{Item: item, Action: Deferred}
			continue
		}
		group.Go(func() error {
			plan.Steps[i], failures[i] = c.Step(ctx, item, checkCreates)
			return nil
		})
	}
	_ = group.Wait() // Failures are collected above, so that one does not hide another.
	plan.deferEndpoints()
	return plan, errors.Join(failures...)
}

// deferEndpoints has the Endpoints of a recreated Service planned again afterwards. The server deletes them with it.
func (p *Plan) deferEndpoints() {
	recreated := map[object.ID]bool{}
	for _, step := range p.Steps {
		if step.Action == Recreate {
			recreated[step.Ref().ID()] = true
		}
	}
	for i, step := range p.Steps {
		ref := step.Ref()
		service := object.ID{Kind: "Service", Namespace: ref.Namespace, Name: ref.Name}
		if ref.Is(schema.GroupKind{Kind: "Endpoints"}) && recreated[service] && step.Action != "" {
			p.Steps[i] = Step{Item: step.Item, Action: Deferred}
			p.Needs[service] = true
		}
	}
}

// needsOf returns the objects that admission looks up before it accepts this one.
func needsOf(obj *object.Object) []object.ID {
	ref := object.RefOf(obj)
	needs := []object.ID{object.NamespaceRef(ref.Namespace).ID()}
	switch group := ref.GVK().Group; {
	case ref.Is(object.Pod):
		account := object.Text(obj.Object, "spec", "serviceAccountName")
		if account == "" {
			account = object.Text(obj.Object, "spec", "serviceAccount")
		}
		needs = append(needs,
			object.ID{Kind: object.ServiceAccount.Kind, Namespace: ref.Namespace, Name: account},
			object.ID{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: object.Text(obj.Object, "spec", "priorityClassName")},
			object.ID{Group: "node.k8s.io", Kind: "RuntimeClass", Name: object.Text(obj.Object, "spec", "runtimeClassName")})
	case group == clusterRole.Group && object.At(obj.Object, "roleRef") != nil:
		// Anyone but an administrator may bind only a role that exists.
		role := object.ID{Group: group, Kind: object.Text(obj.Object, "roleRef", "kind"), Name: object.Text(obj.Object, "roleRef", "name")}
		if role.Kind != clusterRole.Kind {
			role.Namespace = ref.Namespace
		}
		needs = append(needs, role)
	}
	return needs
}

// LacksNodePort reports whether the server has rejected a Service over nothing but its node ports.
func LacksNodePort(rejection *ObjectError) bool {
	causes := kube.Causes(rejection)
	return rejection.Ref.Is(serviceKind) && len(causes) > 0 && !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool {
		isNodePort := strings.HasSuffix(cause.Field, ".nodePort") || cause.Field == "spec.healthCheckNodePort"
		return !isNodePort || cause.Type != metav1.CauseTypeFieldValueInvalid
	})
}

// Contests reports whether the server rejected desired over a value, such as a node port, that other holds.
func Contests(rejection error, desired, other *object.Object) bool {
	for _, cause := range kube.Causes(rejection) {
		path, wanted := locate(some(desired.Object), nil, cause.Field)
		if !wanted.present || wanted.isMap() || wanted.isList() {
			continue
		}
		holders := []slot{some(other.Object)}
		for _, step := range path {
			var next []slot
			for _, h := range holders {
				if step.FieldName != nil {
					next = append(next, h.field(*step.FieldName))
				}
				for _, item := range h.list() {
					next = append(next, some(item))
				}
			}
			holders = next
		}
		if slices.ContainsFunc(holders, wanted.equal) {
			return true
		}
	}
	return false
}
