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
	Name  string
	Steps []step
}

// caseSource is where a case is written. text is parts.yaml followed by the file.
type caseSource struct {
	file, text string
	// index is the case's place in its file, and serial its place among all cases.
	index, serial int
}

// step is one of commit, change, kubectl, rewatch, expect and live, with its options.
type step struct {
	Commit map[string]any

	Change string
	Set    assignments
	Remove []string

	Kubectl string
	Stdin   any

	Rewatch string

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

// findCases names each case group/name.
func findCases(t *testing.T) map[string]caseSource {
	parts, err := os.ReadFile("parts.yaml")
	must(t, err)
	files, err := filepath.Glob("cases/*.yaml")
	must(t, err)
	cases := map[string]caseSource{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		must(t, err)
		text := string(parts) + string(content)
		for i, c := range parseCases(t, file, text) {
			name := strings.TrimSuffix(filepath.Base(file), ".yaml") + "/" + c.Name
			if _, taken := cases[name]; taken {
				t.Fatalf("two cases are named %s", name)
			}
			cases[name] = caseSource{file: file, text: text, index: i, serial: len(cases)}
		}
	}
	return cases
}

// steps fills in $NS, $NODEPORT and $SECONDPORT. Cases share anchors and edit them, so each needs a reading of its own.
func (c caseSource) steps(t *testing.T, namespace string, nodePorts [2]string) []step {
	text := strings.NewReplacer("$NS", namespace, "$NODEPORT", nodePorts[0], "$SECONDPORT", nodePorts[1]).Replace(c.text)
	return parseCases(t, c.file, text)[c.index].Steps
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
