package kustomize

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
)

// keepText works around kustomize writing text without its type: a replacement that creates a field
// turns "10" into 10, and a label with the key "true" gets a boolean for a key
// (kubernetes-sigs/kustomize#5482 and #4386). Whatever kustomize has read has a tag, so a scalar
// without one is such text. It is marked as a string wherever nothing else would be valid.
func keepText(resource *yaml.RNode) {
	kind := schema.FromAPIVersionAndKind(resource.GetApiVersion(), resource.GetKind()).GroupKind()
	markStrings(resource.YNode(), nil, objectfile.StringFields(kind))
}

func markStrings(node *yaml.Node, path []string, patterns [][]string) {
	switch node.Kind {
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			markString(pair[0])
			markStrings(pair[1], append(path, pair[0].Value), patterns)
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			markStrings(item, append(path, "[]"), patterns)
		}
	default:
		if slices.ContainsFunc(patterns, func(pattern []string) bool { return slices.EqualFunc(pattern, path, matchesStep) }) {
			markString(node)
		}
	}
}

func matchesStep(pattern, step string) bool { return pattern == step || pattern == "*" }

func markString(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Tag == "" && node.Value != "" {
		node.Tag = yaml.NodeTagString
	}
}
