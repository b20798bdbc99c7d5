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
	"github.com/plumbline-gitops/plumbline/internal/bundle"
	"github.com/plumbline-gitops/plumbline/internal/grant"
)

// fleet is the clusters and groups of one namespace. Its objects belong to the cache.
type fleet struct {
	// members is sorted by name, and leaves out clusters that are being removed.
	members []member
	groups  []api.ClusterGroup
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
	selectors := make([]labels.Selector, len(f.groups))
	for i, group := range f.groups {
		selectors[i], _ = selectorOf(&group) // The group's status tells of a malformed one.
	}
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
			f.members = append(f.members, newMember(*c, f.groups, selectors))
		}
	}
	slices.SortFunc(f.members, func(a, b member) int { return strings.Compare(a.Name, b.Name) })
	if h.fleets.set(k, f); len(f.members) == 0 {
		h.fleets.drop(k)
	}
	return f, nil
}

// newMember takes a copy, so that a member keeps no whole list alive.
func newMember(c api.Cluster, groups []api.ClusterGroup, selectors []labels.Selector) member {
	d := api.ClusterDescription{Name: c.Name, Namespace: c.Namespace, Labels: c.Labels, Annotations: maps.Clone(c.Annotations), Values: c.Spec.TemplateValues}
	delete(d.Annotations, corev1.LastAppliedConfigAnnotation)
	for i, selector := range selectors {
		if selector.Matches(labels.Set(c.Labels)) {
			d.Groups = append(d.Groups, api.GroupDescription{Name: groups[i].Name, Labels: groups[i].Labels})
		}
	}
	return member{&c, d, grant.NewRecipient(d)}
}

func selectorOf(group *api.ClusterGroup) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(group.Spec.Selector)
	if err != nil {
		return labels.Nothing(), err
	}
	return selector, nil
}

// doubt says why the targets may match fewer clusters than they are meant to, or "". A group that
// is absent, as half-way through a restore, must not uninstall anything.
func (f fleet) doubt(targets []bundle.Target) string {
	for _, t := range targets {
		for _, selector := range []*metav1.LabelSelector{t.ClusterSelector, t.ClusterGroupSelector} {
			if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
				return "a target's selector is malformed: " + err.Error()
			}
		}
		if t.ClusterGroup == "" && t.ClusterGroupSelector == nil {
			continue
		}
		groupSelector, _ := metav1.LabelSelectorAsSelector(t.ClusterGroupSelector)
		usable := slices.ContainsFunc(f.groups, func(g api.ClusterGroup) bool {
			_, err := selectorOf(&g)
			return err == nil && (t.ClusterGroup == "" || g.Name == t.ClusterGroup) && (t.ClusterGroupSelector == nil || groupSelector.Matches(labels.Set(g.Labels)))
		})
		if !usable {
			return "a target names a ClusterGroup that does not exist or is malformed"
		}
	}
	return ""
}

// online returns since when the cluster's agent has been in touch.
func (m member) online() (since time.Time, ok bool) {
	c := meta.FindStatusCondition(m.Status.Conditions, api.ConditionOnline)
	if c == nil || c.Status != metav1.ConditionTrue || m.Status.Namespace == "" {
		return time.Time{}, false
	}
	return c.LastTransitionTime.Time, true
}
