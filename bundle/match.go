package bundle

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Workspace holds the groups around a cluster, so that one which is missing can be told from one
// that has let the cluster go.
type Workspace struct {
	// Groups are those whose members are known.
	Groups []Group
	// Unsure are those that may hold the cluster or not.
	Unsure []UnsureGroup
}

// UnsureGroup is a group whose members are unknown, with the reason.
type UnsureGroup struct {
	Group
	Reason string
}

// Match answers whether the cluster meets every criterion. A target with no criterion matches
// nothing. Both group criteria must hold for one group.
func (t Target) Match(c Cluster) Answer {
	named := t.ClusterName == "" || t.ClusterName == c.Name || t.ClusterName == c.Labels[displayNameLabel]
	if t.isEmpty() || !named {
		return Known(false)
	}
	return t.matchLabels(c).And(t.matchGroups(c))
}

// MatchAny answers whether any of the targets matches the cluster.
func MatchAny(targets []Target, c Cluster) Answer {
	answer := Known(false)
	for _, t := range targets {
		if answer = answer.Or(t.Match(c)); answer.Yes() {
			break
		}
	}
	return answer
}

func (t Target) matchLabels(c Cluster) Answer {
	selector, err := compile(t.ClusterSelector)
	if err != nil {
		return Unknown(fmt.Errorf("clusterSelector: %w", err))
	}
	return Known(selector.Matches(labels.Set(c.Labels)))
}

func (t Target) needsGroups() bool { return t.ClusterGroup != "" || t.ClusterGroupSelector != nil }

func (t Target) matchGroups(c Cluster) Answer {
	if !t.needsGroups() {
		return Known(true)
	}
	selector, err := compile(t.ClusterGroupSelector)
	if err != nil {
		return Unknown(fmt.Errorf("clusterGroupSelector: %w", err))
	}
	meets := func(g Group) bool {
		return (t.ClusterGroup == "" || t.ClusterGroup == g.Name) && selector.Matches(labels.Set(g.Labels))
	}
	if slices.ContainsFunc(c.Groups, meets) {
		return Known(true)
	}
	// A cluster in no group counts as in one without a name or labels, so that an empty selector matches it.
	matches := len(c.Groups) == 0 && meets(Group{})
	if c.Workspace == nil {
		return Known(matches)
	}
	for _, g := range c.Workspace.Unsure {
		if meets(g.Group) != matches {
			return Unknown(fmt.Errorf("the ClusterGroup %s %s", g.Name, g.Reason))
		}
	}
	switch {
	case t.ClusterGroup != "" && !slices.ContainsFunc(c.Workspace.Groups, func(g Group) bool { return g.Name == t.ClusterGroup }):
		return Unknown(fmt.Errorf("the ClusterGroup %s %s", t.ClusterGroup, GroupIsMissing))
	case t.ClusterGroup == "" && !meets(Group{}) && !slices.ContainsFunc(c.Workspace.Groups, meets):
		return Unknown(fmt.Errorf("a ClusterGroup with the labels %s %s", selector, GroupIsMissing))
	}
	return Known(matches)
}

// GroupIsMissing is the reason for a group that does not exist.
const GroupIsMissing = "does not exist; create it, with no selector if it is to be empty"

// compile takes an absent selector for no criterion.
func compile(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil {
		return labels.Everything(), nil
	}
	return metav1.LabelSelectorAsSelector(selector)
}

// Doubt says why it is unknown which customizations a cluster gets, or returns nil. An entry after
// the one that is used does not count.
func (b *Bundle) Doubt(c Cluster) error {
	if b.Err != nil {
		return nil
	}
	for _, custom := range b.config.customizations() {
		match := custom.Match(c)
		if doubt := match.Doubt(); doubt != nil {
			return b.config.document.Errorf(custom.at, "%s: %w", yamlfile.PathString(custom.at), doubt)
		}
		if match.Yes() && b.config.TargetCustomizationMode != allMatches {
			break
		}
	}
	return nil
}
