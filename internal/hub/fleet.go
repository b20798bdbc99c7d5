package hub

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// fleet is the clusters and groups of one namespace. Its objects belong to the cache.
type fleet struct {
	// members is sorted by name, and leaves out clusters that are being removed.
	members []member
	// groups is sorted by name too.
	groups []api.ClusterGroup
}

type member struct {
	*api.Cluster
	description api.ClusterDescription
	recipient   *grant.Recipient
}

// fleetOf describes again only the clusters that have changed since the last call.
func (h *Hub) fleetOf(ctx context.Context, namespace string) (f fleet, err error) {
	var clusters api.ClusterList
	var groups api.ClusterGroupList
	for _, list := range []client.ObjectList{&clusters, &groups} {
		if err := h.client.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return f, err
		}
	}
	f.groups = groups.Items
	slices.SortFunc(f.groups, func(a, b api.ClusterGroup) int { return strings.Compare(a.Name, b.Name) })
	selectors, workspace := compileGroups(f.groups)
	k := key{Namespace: namespace}
	last := h.fleets.get(k)
	if !slices.EqualFunc(last.groups, f.groups, func(a, b api.ClusterGroup) bool { return a.ResourceVersion == b.ResourceVersion }) {
		last.members = nil
	}
	f.members = make([]member, 0, len(clusters.Items))
	for i := range clusters.Items {
		c := &clusters.Items[i]
		at, known := slices.BinarySearchFunc(last.members, c.Name, func(m member, name string) int { return strings.Compare(m.Name, name) })
		if known && last.members[at].ResourceVersion == c.ResourceVersion {
			f.members = append(f.members, last.members[at])
		} else if c.DeletionTimestamp == nil {
			f.members = append(f.members, newMember(*c, f.groups, selectors, workspace))
		}
	}
	slices.SortFunc(f.members, func(a, b member) int { return strings.Compare(a.Name, b.Name) })
	if h.fleets.set(k, f); len(f.members) == 0 {
		h.fleets.drop(k)
	}
	return f, nil
}

// compileGroups returns each group's selector. The members of a group with a malformed one are unknown.
func compileGroups(groups []api.ClusterGroup) ([]labels.Selector, *grant.Workspace) {
	selectors := make([]labels.Selector, len(groups))
	var sound []bundle.Group
	var unsure []bundle.UnsureGroup
	for i := range groups {
		group := bundle.Group{Name: groups[i].Name, Labels: groups[i].Labels}
		var err error
		if selectors[i], err = selectorOf(&groups[i]); err != nil {
			unsure = append(unsure, bundle.UnsureGroup{Group: group, Reason: "has a malformed selector: " + err.Error()})
		} else {
			sound = append(sound, group)
		}
	}
	return selectors, grant.NewWorkspace(sound, unsure)
}

// newMember takes a copy, so that a member keeps no whole list alive.
func newMember(c api.Cluster, groups []api.ClusterGroup, selectors []labels.Selector, workspace *grant.Workspace) member {
	d := api.ClusterDescription{Name: c.Name, Namespace: c.Namespace, Labels: c.Labels, Annotations: maps.Clone(c.Annotations), Values: c.Spec.TemplateValues}
	delete(d.Annotations, corev1.LastAppliedConfigAnnotation)
	for i, selector := range selectors {
		if selector.Matches(labels.Set(c.Labels)) {
			d.Groups = append(d.Groups, api.GroupDescription{Name: groups[i].Name, Labels: groups[i].Labels})
		}
	}
	return member{&c, d, grant.NewRecipient(d).Among(workspace)}
}

func selectorOf(group *api.ClusterGroup) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(group.Spec.Selector)
	if err != nil {
		return labels.Nothing(), err
	}
	return selector, nil
}

func (f fleet) hasGroup(name string) bool {
	_, found := slices.BinarySearchFunc(f.groups, name, func(g api.ClusterGroup, name string) int { return strings.Compare(g.Name, name) })
	return found
}

// online returns since when the cluster's agent has been in touch.
func (m member) online() (since time.Time, ok bool) {
	c := meta.FindStatusCondition(m.Status.Conditions, api.ConditionOnline)
	if c == nil || c.Status != metav1.ConditionTrue || m.Status.Namespace == "" {
		return time.Time{}, false
	}
	return c.LastTransitionTime.Time, true
}
