package apply

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// protection is a survey that keeps an object, and the claim or volume that it does so for, if any.
type protection struct {
	uid      types.UID
	survey   *gate.Survey
	casualty *object.Object
}

func (e *Executor) survey(ctx context.Context, a access, step core.Survey) core.SurveyDone {
	done, s := core.SurveyDone{}, newSurveyor(a)
	for _, live := range step.Objects {
		id := object.RefOf(live).ID()
		if known := e.protected[id]; known.uid == live.GetUID() && e.stillProtects(ctx, known) {
			done[id] = core.Surveyed{Survey: known.survey}
			continue
		}
		delete(e.protected, id)
		survey, err := s.survey(ctx, live)
		done[id] = core.Surveyed{Survey: survey, Err: err}
		if err != nil {
			continue
		}
		found := protection{uid: live.GetUID(), survey: survey, casualty: gate.Casualty(gate.Request{Entry: a.Record.Inventory[id], Storage: a.Record.Storage, Live: live, Survey: survey})}
		if (survey.Agent[id] || found.casualty != nil) && e.stillProtects(ctx, found) {
			e.protected[id] = found
		}
	}
	return done
}

// stillProtects also makes sure that a change to the claim or volume, such as an annotation, brings a turn.
func (e *Executor) stillProtects(ctx context.Context, p protection) bool {
	if p.casualty == nil {
		return true
	}
	now, err := e.own.Named(ctx, object.RefOf(p.casualty))
	return err == nil && now != nil && now.GetResourceVersion() == p.casualty.GetResourceVersion()
}

// surveyor looks around objects that are to be deleted, and reads each thing once. It looks with
// the bundle's rights, and where those end with the agent's: an account that may delete a StatefulSet
// and not list claims could otherwise delete data unseen. What neither may read does not count.
type surveyor struct {
	access
	lists   map[object.Ref][]object.Object
	objects map[object.Ref]*object.Object
}

func newSurveyor(a access) *surveyor {
	return &surveyor{access: a, lists: map[object.Ref][]object.Object{}, objects: map[object.Ref]*object.Object{}}
}

func (s *surveyor) survey(ctx context.Context, live *object.Object) (survey *gate.Survey, err error) {
	ref := object.RefOf(live)
	survey = &gate.Survey{}
	if survey.BuiltIn, err = s.view.IsBuiltIn(ctx, ref.GVK()); err != nil {
		return nil, err
	}
	if survey.Data, err = s.dataNear(ctx, ref); err != nil {
		return nil, fmt.Errorf("looking for claims and volumes that would go with it: %w", err)
	}
	if survey.Agent, err = s.footprint(ctx, live); err != nil {
		return nil, fmt.Errorf("checking that the agent does not run on it: %w", err)
	}
	return survey, nil
}

// dataNear returns the claims and volumes that an object could hold, own or open. An owner in a namespace owns nothing outside it.
func (s *surveyor) dataNear(ctx context.Context, ref object.Ref) (data []gate.Data, err error) {
	claims := object.Ref{APIVersion: "v1", Kind: object.Claim.Kind, Namespace: ref.Namespace}
	kinds := []object.Ref{claims}
	if ref.Is(object.Namespace) {
		kinds[0].Namespace = ref.Name
	} else if ref.Namespace == "" {
		kinds = append(kinds, object.Ref{APIVersion: "v1", Kind: object.Volume.Kind})
	}
	for _, kind := range kinds {
		found, err := s.list(ctx, kind)
		if err != nil {
			return nil, err
		}
		for i := range found {
			d := gate.Data{Live: &found[i]}
			note := func(owner object.Ref, uid types.UID) {
				d.Owners = append(d.Owners, gate.Owner{Kind: owner.GVK().GroupKind(), UID: uid})
			}
			if err := s.walkOwners(ctx, d.Live, map[types.UID]bool{}, note); err != nil {
				return nil, err
			}
			if len(d.Owners) > 0 || ref.Is(object.Namespace) || ref.Is(object.Secret) {
				data = append(data, d)
			}
		}
	}
	return data, nil
}

// walkOwners visits an object's owners, their owners, and so on.
func (s *surveyor) walkOwners(ctx context.Context, obj *object.Object, seen map[types.UID]bool, visit func(object.Ref, types.UID)) error {
	for _, owner := range obj.GetOwnerReferences() {
		if seen[owner.UID] {
			continue
		}
		seen[owner.UID] = true
		ref, err := s.refOf(ctx, owner, obj.GetNamespace())
		if err != nil {
			return err
		}
		visit(ref, owner.UID)
		parent, err := s.get(ctx, ref)
		if err == nil && parent != nil && parent.GetUID() == owner.UID {
			err = s.walkOwners(ctx, parent, seen, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *surveyor) refOf(ctx context.Context, owner metav1.OwnerReference, namespace string) (object.Ref, error) {
	ref := object.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: namespace, Name: owner.Name}
	resource, err := s.view.Resource(ctx, ref.GVK())
	if kube.IsNotServed(err) {
		return ref, nil
	}
	if !resource.Namespaced {
		ref.Namespace = ""
	}
	return ref, err
}

// footprint returns what the agent runs on, as far as that could include the object.
func (s *surveyor) footprint(ctx context.Context, live *object.Object) (map[object.ID]bool, error) {
	self, err := s.cluster.whoAmI(ctx)
	if err != nil {
		return nil, err
	}
	needs := map[object.ID]bool{self.account: true, object.NamespaceRef(self.account.Namespace).ID(): true}
	for _, id := range s.cluster.Credentials() {
		needs[id] = true
	}
	ref := object.RefOf(live)
	switch {
	case ref.GVK().Group == rbacv1.GroupName:
		return needs, s.addRights(ctx, needs, self, live)
	case self.pod != "" && (ref.Namespace == "" || ref.Namespace == self.account.Namespace):
		return needs, s.addWorkload(ctx, needs, self)
	}
	return needs, nil
}

func (s *surveyor) addWorkload(ctx context.Context, needs map[object.ID]bool, self *identity) error {
	ref := object.Ref{APIVersion: "v1", Kind: object.Pod.Kind, Namespace: self.account.Namespace, Name: self.pod}
	pod, err := s.get(ctx, ref)
	if err != nil || pod == nil {
		return err
	}
	for _, id := range append(core.ConfigOf(pod), ref.ID()) {
		needs[id] = true
	}
	return s.walkOwners(ctx, pod, map[types.UID]bool{}, func(owner object.Ref, _ types.UID) { needs[owner.ID()] = true })
}

// addRights adds the bindings that name the agent, and their roles.
func (s *surveyor) addRights(ctx context.Context, needs map[object.ID]bool, self *identity, live *object.Object) error {
	bindings := []object.Object{*live}
	for _, kind := range map[string][]string{"Role": {"RoleBinding"}, "ClusterRole": {"RoleBinding", "ClusterRoleBinding"}}[live.GetKind()] {
		found, err := s.list(ctx, object.Ref{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind, Namespace: live.GetNamespace()})
		if err != nil {
			return err
		}
		bindings = append(bindings, found...)
	}
	for i := range bindings {
		binding, err := kube.Decode[rbacv1.RoleBinding](&bindings[i])
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool { return self.is(subject, binding.Namespace) }) {
			continue
		}
		role := object.ID{Group: rbacv1.GroupName, Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name}
		if role.Kind == "Role" {
			role.Namespace = binding.Namespace
		}
		needs[role] = true
		needs[object.RefOf(&bindings[i]).ID()] = true
	}
	return nil
}

func (s *surveyor) list(ctx context.Context, kind object.Ref) ([]object.Object, error) {
	return remember(s, s.lists, kind, func(client *kube.Client) ([]object.Object, error) { return client.List(ctx, kind, "") })
}

func (s *surveyor) get(ctx context.Context, ref object.Ref) (*object.Object, error) {
	return remember(s, s.objects, ref, func(client *kube.Client) (*object.Object, error) { return client.Find(ctx, ref) })
}

func remember[T any](s *surveyor, known map[object.Ref]T, key object.Ref, read func(*kube.Client) (T, error)) (T, error) {
	if found, ok := known[key]; ok {
		return found, nil
	}
	found, err := read(s.view.Client)
	if apierrors.IsForbidden(err) && s.view.Client != s.cluster.Client {
		found, err = read(s.cluster.Client)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return found, err
	}
	known[key] = found
	return found, nil
}
