package verdict

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

type testCase struct {
	Name      string
	Steps     []step
	namespace string
}

// step is one of commit, change, kubectl, expect and live, with its options.
type step struct {
	Commit map[string]any

	Change string
	Set    assignments
	Remove []string

	Kubectl string
	Stdin   any

	Expect               string
	Objects, Says, Hides []string

	Live            string
	Has             assignments
	Lacks           []string
	Gone, Recreated bool
}

// assignments map JSON pointers to values, in the order written.
type assignments []assignment

type assignment struct {
	pointer string
	value   any
}

func (a *assignments) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: want a map of JSON pointers to values", node.Line)
	}
	for i := 0; i < len(node.Content); i += 2 {
		entry := assignment{pointer: node.Content[i].Value}
		if err := node.Content[i+1].Decode(&entry.value); err != nil {
			return err
		}
		*a = append(*a, entry)
	}
	return nil
}

// loadCases names each case group/name and gives it a namespace, for which $NS stands.
func loadCases(t *testing.T) []testCase {
	parts, err := os.ReadFile("parts.yaml")
	must(t, err)
	files, err := filepath.Glob("cases/*.yaml")
	must(t, err)
	var cases []testCase
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		text := string(parts) + string(content)
		for i := range parseCases(t, file, text) {
			// Cases share anchors, so each needs a reading of its own.
			namespace := fmt.Sprintf("case%03d", len(cases))
			c := parseCases(t, file, strings.ReplaceAll(text, "$NS", namespace))[i]
			c.Name = strings.TrimSuffix(filepath.Base(file), ".yaml") + "/" + c.Name
			c.namespace = namespace
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 {
		t.Fatal("no cases found")
	}
	return cases
}

func parseCases(t *testing.T, file, text string) []testCase {
	var document struct {
		Parts yaml.Node
		Cases []testCase
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&document); err != nil {
		t.Fatalf("parts.yaml followed by %s: %v", file, err)
	}
	return document.Cases
}
