package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Position is a place in the repository. Line is zero for a whole file or folder.
type Position struct {
	File string
	Line int
}

// String gives "file:line".
func (p Position) String() string { return yamlfile.Position(p.File, p.Line) }

// Position returns the place of a key of fleet.yaml, given as keys and indexes. With none, it
// returns the file, or the folder of a bundle that has no such file.
func (b *Bundle) Position(key ...any) Position {
	p := Position{File: cmp.Or(b.optionsFile, b.Dir)}
	if len(key) > 0 && b.config != nil {
		p.Line = b.config.document.Line(key...)
	}
	return p
}

// Dependencies returns dependsOn, which is the same on every cluster.
func (b *Bundle) Dependencies() []Dependency {
	if b.config == nil {
		return nil
	}
	return slices.Clone(b.config.DependsOn)
}

// Customization is an entry of targets or targetCustomizations.
type Customization struct {
	Position
	// Key is its path in fleet.yaml, followed by its name if it has one.
	Key string
	// HiddenBy is the Key of an earlier entry that takes every cluster that this one matches.
	HiddenBy string

	bundle *Bundle
	entry  *customization
}

// Customizations returns the bundle's entries in order. A bundle with an Err has none.
func (b *Bundle) Customizations() []Customization {
	if b.Err != nil {
		return nil
	}
	var all []Customization
	for _, entry := range b.config.customizations() {
		c := Customization{Position: b.Position(entry.at...), Key: yamlfile.PathString(entry.at), bundle: b, entry: entry}
		if entry.Name != "" {
			c.Key += fmt.Sprintf(" (%s)", entry.Name)
		}
		i := slices.IndexFunc(all, func(earlier Customization) bool { return earlier.entry.covers(entry.Target) })
		if i >= 0 && b.config.TargetCustomizationMode != allMatches {
			c.HiddenBy = all[i].Key
		}
		all = append(all, c)
	}
	return all
}

// covers reports whether t is sure to match every cluster that other matches.
func (t Target) covers(other Target) bool {
	implied := func(wide, narrow *metav1.LabelSelector) bool {
		wide, narrow = cmp.Or(wide, &metav1.LabelSelector{}), cmp.Or(narrow, &metav1.LabelSelector{})
		return labels.SelectorFromSet(wide.MatchLabels).Matches(labels.Set(narrow.MatchLabels)) &&
			(len(wide.MatchExpressions) == 0 || reflect.DeepEqual(wide.MatchExpressions, narrow.MatchExpressions))
	}
	return !t.isEmpty() && !other.isEmpty() &&
		(t.ClusterName == "" || t.ClusterName == other.ClusterName) && (t.ClusterGroup == "" || t.ClusterGroup == other.ClusterGroup) &&
		implied(t.ClusterSelector, other.ClusterSelector) && implied(t.ClusterGroupSelector, other.ClusterGroupSelector)
}

// Example returns base, changed just enough to meet the entry's criteria.
func (c Customization) Example(base Cluster) Cluster { return c.entry.Example(base) }

// Example returns c, changed just enough to meet the criteria.
func (t Target) Example(c Cluster) Cluster {
	if t.Match(c).Yes() {
		return c
	}
	c.Name, c.Labels = cmp.Or(t.ClusterName, c.Name), meeting(t.ClusterSelector, c.Labels)
	if t.needsGroups() {
		c.Groups = []Group{{Name: t.ClusterGroup, Labels: meeting(t.ClusterGroupSelector, nil)}}
	}
	return c
}

// meeting returns a copy of labels that the selector selects, unless it contradicts itself.
func meeting(selector *metav1.LabelSelector, labels map[string]string) map[string]string {
	if selector == nil {
		return labels
	}
	result := map[string]string{}
	maps.Copy(result, labels)
	for _, e := range selector.MatchExpressions {
		value, has := result[e.Key]
		switch listed := has && slices.Contains(e.Values, value); {
		case e.Operator == metav1.LabelSelectorOpIn && !listed:
			result[e.Key] = e.Values[0]
		case e.Operator == metav1.LabelSelectorOpExists && !has:
			result[e.Key] = "example"
		case e.Operator == metav1.LabelSelectorOpDoesNotExist, e.Operator == metav1.LabelSelectorOpNotIn && listed:
			delete(result, e.Key)
		}
	}
	maps.Copy(result, selector.MatchLabels)
	return result
}

// For is Bundle.For with this entry in use, even if an earlier one or overrideTargets would keep
// it from the cluster.
func (c Customization) For(cluster Cluster) (*Deployment, error) {
	return c.bundle.deployment(cluster, false, func(entry *customization) bool {
		return entry == c.entry || c.bundle.config.TargetCustomizationMode == allMatches && entry.Match(cluster).Yes()
	})
}

// Customized names the entries in use, as in "targetCustomizations[1]". It is empty if none is.
func (d *Deployment) Customized() string {
	var keys []string
	for _, layer := range d.layers[1:] {
		keys = append(keys, yamlfile.PathString(layer.at))
	}
	return strings.Join(keys, ", ")
}

// RuleEntry is an entry of diff.comparePatches.
type RuleEntry struct {
	Position
	// Key is its path in fleet.yaml.
	Key  string
	Spec rule.Spec
}

// Rules returns Options.ComparePatches with their places.
func (d *Deployment) Rules() []RuleEntry {
	var entries []RuleEntry
	for _, layer := range d.layers {
		entries = slices.DeleteFunc(entries, func(old RuleEntry) bool { return replaced(old.Spec, layer.Diff.ComparePatches) })
		for i, spec := range layer.Diff.ComparePatches {
			at := layer.key("diff", "comparePatches", i)
			entries = append(entries, RuleEntry{d.bundle.Position(at...), yamlfile.PathString(at), spec})
		}
	}
	return entries
}
