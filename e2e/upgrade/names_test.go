//go:build upgrade

package upgrade

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// name is something that a user's scripts and files can depend on.
type name struct {
	// kind says what it is, such as "flag of plumbline agent".
	kind string
	// text is its spelling. That of a field is its path, with dots and without list indexes.
	text string
}

// child returns the name of one of n's fields. The top of a document has no text.
func (n name) child(key string) name {
	return name{n.kind, strings.TrimPrefix(n.text+"."+key, ".")}
}

// names holds each name of a version, with the name that it is part of.
type names map[name]name

// goneFrom lists the names that a later version lacks. It leaves out the parts of a name that is gone itself.
func (all names) goneFrom(later names) []name {
	isGone := func(n name) bool {
		_, was := all[n]
		_, is := later[n]
		return was && !is
	}
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(n name) bool { return !isGone(n) || isGone(all[n]) })
	slices.SortFunc(gone, func(a, b name) int { return strings.Compare(a.kind+a.text, b.kind+b.text) })
	return gone
}

func TestRemovedNamesHaveUpgradeSteps(t *testing.T) {
	before, after := released(t), current(t)
	text, err := os.ReadFile(filepath.Join(after.source, "CHANGELOG.md"))
	must(t, err)
	explained := explainedNames(string(text))
	for sort, read := range map[string]func(*testing.T, version) names{
		"commands and flags": commandNames, "resource fields": resourceNames, "chart values": chartValueNames,
		"fleet.yaml keys": fleetYAMLNames, "metrics": metricNames, "JSON keys": jsonNames,
	} {
		t.Run(sort, func(t *testing.T) {
			old, now := read(t, before), read(t, after)
			t.Logf("the release has %d, and this checkout %d", len(old), len(now))
			if len(old) == 0 || len(now) == 0 {
				t.Fatal("the test no longer finds these names")
			}
			for _, n := range old.goneFrom(now) {
				if !covers(explained, n.text) {
					t.Errorf("`%s` (%s) is gone; bring it back, or name it in an entry of CHANGELOG.md that has an upgrade step", n.text, n.kind)
				}
			}
		})
	}
}

var (
	commandList = regexp.MustCompile(`(?s)\nAvailable Commands:(\n.*?)\n\n`)
	commandLine = regexp.MustCompile(`\n  (\S+)`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
)

// commandNames reads the program's help.
func commandNames(t *testing.T, v version) names {
	all, plumbline := names{}, v.offline(t)
	var visit func(command name)
	visit = func(command name) {
		help := plumbline.Run(t, append(strings.Fields(command.text)[1:], "--help")...)
		if help.ExitCode != 0 {
			t.Fatalf("%s --help: %s", command.text, help.Stderr)
		}
		for _, match := range flagLine.FindAllStringSubmatch(help.Stdout, -1) {
			short, long := name{"flag of " + command.text, match[1]}, name{"flag of " + command.text, match[2]}
			all[long] = command
			if short.text != "" {
				all[short] = long
			}
		}
		list := commandList.FindStringSubmatch(help.Stdout)
		if list == nil {
			return
		}
		for _, match := range commandLine.FindAllStringSubmatch(list[1], -1) {
			subcommand := name{"command", command.text + " " + match[1]}
			all[subcommand] = command
			visit(subcommand)
		}
	}
	visit(name{"command", "plumbline"})
	return all
}

// schema is what a CRD's schema and that of a chart's values have in common.
type schema struct {
	Properties map[string]schema
	Items      *schema
	// AdditionalProperties is a schema or a boolean.
	AdditionalProperties json.RawMessage
}

// addFields adds the fields that a schema gives to the value at a path. They are part of parent.
func (all names) addFields(s schema, at, parent name) {
	for key, field := range s.Properties {
		child := at.child(key)
		all[child] = parent
		all.addFields(field, child, child)
	}
	if s.Items != nil {
		all.addFields(*s.Items, at, parent)
	}
	var values schema
	if json.Unmarshal(s.AdditionalProperties, &values) == nil {
		all.addFields(values, at, parent)
	}
}

// readAll decodes each YAML or JSON file that matches a pattern in a version's source.
func readAll[T any](t *testing.T, v version, pattern string) map[string]T {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(v.source, pattern))
	must(t, err)
	decoded := map[string]T{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		var value T
		must(t, yaml.Unmarshal(text, &value))
		decoded[file] = value
	}
	return decoded
}

// resourceNames reads the definitions that the charts install.
func resourceNames(t *testing.T, v version) names {
	type definition struct {
		Spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct {
				Name   string
				Served bool
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	all := names{}
	for _, crd := range readAll[definition](t, v, "charts/*/files/crds/*.yaml") {
		for _, apiVersion := range crd.Spec.Versions {
			if !apiVersion.Served {
				continue
			}
			resource := name{"kind in " + crd.Spec.Group + "/" + apiVersion.Name, crd.Spec.Names.Kind}
			all[resource] = name{}
			all.addFields(apiVersion.Schema.OpenAPIV3Schema, name{kind: "field of " + resource.text + " " + apiVersion.Name}, resource)
		}
	}
	return all
}

// chartValueNames reads the charts' schemas, which refuse any value that they do not list.
func chartValueNames(t *testing.T, v version) names {
	all := names{}
	for file, values := range readAll[schema](t, v, "charts/*/values.schema.json") {
		chart := name{"chart", filepath.Base(filepath.Dir(file))}
		all[chart] = name{}
		all.addFields(values, name{kind: "value of " + chart.text}, chart)
	}
	return all
}
