package bundle_test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestAnswers(t *testing.T) {
	yes, no, unknown := bundle.Known(true), bundle.Known(false), bundle.Answer{}
	rank := func(a bundle.Answer) int { return map[bundle.Answer]int{no: 0, unknown: 1, yes: 2}[a] }
	for _, a := range []bundle.Answer{yes, no, unknown} {
		equal(t, a.Doubt() != nil, a == unknown)
		for _, b := range []bundle.Answer{yes, no, unknown} {
			equal(t, rank(a.And(b)), min(rank(a), rank(b)))
			equal(t, rank(a.Or(b)), max(rank(a), rank(b)))
		}
	}
}

// onHub is in the group europe. It is not in asia, and may be in shops.
func onHub() bundle.Cluster {
	region := func(name, label string) bundle.Group {
		return bundle.Group{Name: name, Labels: map[string]string{"region": label}}
	}
	return bundle.Cluster{
		Name: "paris", Labels: map[string]string{"env": "prod"}, Groups: []bundle.Group{region("europe", "eu")},
		Workspace: &bundle.Workspace{
			Groups: []bundle.Group{region("europe", "eu"), region("asia", "ap"), region("malls", "retail")},
			Unsure: []bundle.UnsureGroup{{Group: region("shops", "retail"), Reason: "is malformed"}},
		},
	}
}

func TestWhatCannotBeMatchedIsUnknown(t *testing.T) {
	const malformed = "{matchExpressions: [{key: env, operator: Is}]}"
	for text, want := range map[string]string{
		"{clusterGroup: europe}": "yes",
		"{clusterGroup: asia}":   "no",
		"{clusterGroup: gone}":   "unknown: the ClusterGroup gone does not exist",
		"{clusterGroup: shops}":  "unknown: the ClusterGroup shops is malformed",

		"{clusterGroup: gone}, {clusterName: paris}":                          "yes",
		"{clusterGroup: gone}, {clusterName: rome}":                           "unknown: gone",
		"{clusterGroup: gone, clusterName: rome}":                             "no",
		"{clusterGroup: gone, clusterSelector: {matchLabels: {env: dev}}}":    "no",
		"{clusterGroup: europe, clusterGroupSelector: {matchLabels: {a: b}}}": "no",
		"{clusterGroupSelector: {}}":                                          "yes",
		"{clusterGroupSelector: {matchLabels: {region: ap}}}":                 "no",
		"{clusterGroupSelector: {matchLabels: {region: us}}}":                 "unknown: with the labels region=us does not exist",
		"{clusterGroupSelector: {matchLabels: {region: retail}}}":             "unknown: shops is malformed",
		"{clusterSelector: " + malformed + "}":                                "unknown: clusterSelector:",
		"{clusterGroupSelector: " + malformed + "}":                           "unknown: clusterGroupSelector:",
	} {
		t.Run(text, func(t *testing.T) {
			var targets []bundle.Target
			equal(t, yaml.UnmarshalStrict([]byte("["+text+"]"), &targets), nil)
			answers(t, bundle.MatchAny(targets, onHub()), want)
		})
	}
	answers(t, bundle.Target{ClusterGroup: "gone"}.Match(bundle.Cluster{}), "no") // Flags tell all of a cluster's groups.
}

func TestUnknownMatchChoosesNoOptions(t *testing.T) {
	const gone, paris = "{clusterGroup: gone}", "{clusterName: paris}"
	for text, want := range map[string]string{
		"targetCustomizations: [" + gone + ", " + paris + "]":                                      "fleet.yaml:1: targetCustomizations[0]: the ClusterGroup gone",
		"targetCustomizations: [" + paris + ", " + gone + "]":                                      "<nil>",
		"targetCustomizations: [" + paris + ", " + gone + "]\ntargetCustomizationMode: AllMatches": "targetCustomizations[1]",
		"overrideTargets: [" + gone + "]":                                                          "fleet.yaml:1: overrideTargets: the ClusterGroup gone",
		"overrideTargets: [" + gone + ", " + paris + "]":                                           "<nil>",
	} {
		_, err := scene{files: files{"fleet.yaml": text}, cluster: onHub()}.tryDeploy(t)
		says(t, fmt.Sprint(err), want)
	}
}
