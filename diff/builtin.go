package diff

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

const caBundle = "caBundle"

var (
	clusterRole = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}

	webhookClients = rule.Pointer{{Text: "webhooks"}, {Any: true}, {Text: "clientConfig"}}
	// caPlaces says which maps of a kind get a caBundle from an injector.
	caPlaces = map[schema.GroupKind]rule.Pointer{
		{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: webhookClients,
		{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   webhookClients,
		{Group: "apiregistration.k8s.io", Kind: "APIService"}:                           {{Text: "spec"}},
		object.CRD: {{Text: "spec"}, {Text: "conversion"}, {Text: "webhook"}, {Text: "clientConfig"}},
	}
)

func caHolders(ref object.Ref, obj slot) (holders []fields) {
	if place, ok := caPlaces[ref.GVK().GroupKind()]; ok {
		for _, n := range nodeOf(pairOf(obj, slot{}, nil, focus{})).find(place) {
			holders = append(holders, n.pair.git.fields())
		}
	}
	return holders
}

// hideBuiltIn leaves to their controllers the fields that Kubernetes' own conventions give them.
func (s *subject) hideBuiltIn(ctx context.Context, autoscaled Autoscaled) error {
	if s.ref.Is(clusterRole) && s.git.field("aggregationRule").present {
		// The controller overwrites whatever git says, so not even a change in git is sent.
		rules := fieldpath.MakePathOrDie("rules")
		s.git = without(s.git, s.shape, maskOf(rules))
		s.builtIn = append(s.builtIn, rules)
		s.leaveAlone(rules)
	}
	if place, ok := caPlaces[s.ref.GVK().GroupKind()]; ok {
		for _, n := range nodeOf(s.pairs).find(place) {
			if p := n.pair; p.git.present && !p.git.field(caBundle).present && p.live.field(caBundle).present {
				s.builtIn = append(s.builtIn, extend(p.path, fieldStep(caBundle)))
			}
		}
	}
	s.hideBinding()
	if err := s.hideAutoscaled(ctx, autoscaled); err != nil {
		return err
	}
	if len(s.builtIn) > 0 {
		s.applyRules()
	}
	return nil
}

// hideBinding keeps a bound volume with its claim once claimRef has left git. An apply would remove the
// claim's name and leave its UID. The volume would then count as released, and could be deleted.
func (s *subject) hideBinding() {
	inGit := s.git.field("spec").field("claimRef").present
	bound := hasValue(s.live.field("spec").field("claimRef").field("uid"))
	if !s.ref.Is(object.Volume) || inGit || !bound {
		return
	}
	claimRef := fieldpath.MakePathOrDie("spec", "claimRef")
	s.leaveAlone(claimRef)
	s.owners.of(ourApply).Leaves().Iterate(func(path fieldpath.Path) {
		if len(path) > len(claimRef) && path[:len(claimRef)].Equals(claimRef) {
			s.builtIn = append(s.builtIn, path.Copy())
			s.git = merge(s.git, only(s.live, s.shape, maskOf(path)), s.shape)
		}
	})
}

func (s *subject) hideAutoscaled(ctx context.Context, autoscaled Autoscaled) error {
	replicas := s.replicasPath()
	if replicas == nil {
		return nil
	}
	inGit, live := lookup(s.git, s.shape, replicas), lookup(s.live, s.shape, replicas)
	if autoscaled == nil || !live.present || inGit.equal(live) {
		return nil
	}
	if !inGit.present && !s.owners.where(func(o owner) bool { return o.role != controller }).Union(s.overwritten()).Has(replicas) {
		return nil // Nothing that is sent could change them.
	}
	yes, err := autoscaled(ctx, s.ref)
	if apierrors.IsForbidden(err) && (s.hidden.Has(replicas) || !s.scaled()) {
		return nil // An account need not see autoscalers, unless one seems to be at work.
	}
	if err != nil || !yes {
		return err
	}
	s.builtIn = append(s.builtIn, replicas)
	if !inGit.present {
		// An apply that no longer sends a field that it owns resets it, which would scale to one.
		s.git = merge(s.git, only(s.live, s.shape, maskOf(replicas)), s.shape)
	}
	// Zero switches an autoscaler off, so only git can start or stop the workload.
	if zero := some(int64(0)); !inGit.present || !inGit.equal(zero) && !live.equal(zero) {
		s.leaveAlone(replicas)
	}
	return nil
}

// scaled reports whether a controller has set the replicas through the scale subresource.
func (s *subject) scaled() bool {
	return s.owners.where(func(o owner) bool { return o.scaler }).Has(s.replicasPath())
}

// replicasPath returns the field that the scale subresource sets, or nil. The published schema of a
// custom kind does not name it, but managedFields does once a controller has scaled the object.
func (s *subject) replicasPath() (path fieldpath.Path) {
	for _, name := range s.shape.ScalePath() {
		path = append(path, fieldStep(name))
	}
	if path == nil {
		s.owners.where(func(o owner) bool { return o.scaler }).Leaves().Iterate(func(written fieldpath.Path) { path = written.Copy() })
	}
	return path
}

// leaveAlone makes it look as if git had never changed the value at path.
func (s *subject) leaveAlone(path fieldpath.Path) {
	for i, earlier := range s.earlier {
		s.earlier[i] = overwrite(earlier, s.git, s.shape, maskOf(path))
	}
}

// ScaleTarget returns the object that an autoscaler scales, or false for any other object.
func ScaleTarget(obj *object.Object) (object.ID, bool) {
	target := object.Ref{
		APIVersion: object.Text(obj.Object, "spec", "scaleTargetRef", "apiVersion"),
		Kind:       object.Text(obj.Object, "spec", "scaleTargetRef", "kind"),
		Name:       object.Text(obj.Object, "spec", "scaleTargetRef", "name"),
		Namespace:  obj.GetNamespace(),
	}
	if target.Kind == "" {
		target.Kind = "Deployment" // KEDA's default.
	}
	if target.APIVersion == "" {
		target.APIVersion = "apps/v1"
	}
	return target.ID(), IsAutoscaler(object.RefOf(obj))
}

// IsAutoscaler reports whether ref is a HorizontalPodAutoscaler, or a KEDA ScaledObject, which makes one.
func IsAutoscaler(ref object.Ref) bool {
	return ref.Is(schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}) ||
		ref.Is(schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"})
}
