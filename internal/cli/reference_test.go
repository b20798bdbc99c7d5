package cli

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anmitsu/go-shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

var updateReference = flag.Bool("update", false, "write docs/reference.md")

func TestReferenceIsCurrent(t *testing.T) {
	var text strings.Builder
	text.WriteString("# Reference\n\n`make generate` writes this page from the code. Each flag is also a `PLUMBLINE_*` variable and a key in the file that `--config` names.\n\n## Commands\n")
	describeCommand(&text, newRoot())
	text.WriteString("\n## Resources\n\nAll are in `plumbline.dev/v1alpha1`. `kubectl explain` describes their status too.\n")
	files, err := filepath.Glob("../crds/*.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		var crd apiextensions.CustomResourceDefinition
		if err := yaml.Unmarshal(contentOf(t, file), &crd); err != nil {
			t.Fatal(err)
		}
		schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		fmt.Fprintf(&text, "\n### %s\n\n%s\n\n| Field of `spec` | Type | Meaning |\n|---|---|---|\n", crd.Spec.Names.Kind, cell(schema.Description))
		describeFields(&text, "", schema.Properties["spec"])
	}

	const page = "../../docs/reference.md"
	if *updateReference {
		if err := os.WriteFile(page, []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if string(contentOf(t, page)) != text.String() {
		t.Error("docs/reference.md is out of date; run make generate")
	}
}

func contentOf(t *testing.T, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func cell(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}

func describeCommand(text *strings.Builder, cmd *cobra.Command) {
	if cmd.Runnable() || !cmd.HasParent() {
		fmt.Fprintf(text, "\n### `%s`\n\n%s.\n", strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.Short)
		header := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			var fallback string
			if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
				fallback = "`" + f.DefValue + "`"
			}
			fmt.Fprintf(text, "%s| `--%s` | %s | %s |\n", header, f.Name, fallback, cell(f.Usage))
			header = ""
		})
	}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			describeCommand(text, sub)
		}
	}
}

func describeFields(text *strings.Builder, prefix string, schema apiextensions.JSONSchemaProps) {
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		field := schema.Properties[name]
		fmt.Fprintf(text, "| `%s%s` | %s | %s |\n", prefix, name, field.Type, cell(field.Description))
		switch {
		case field.Properties["matchLabels"].Type != "", name == "source", name == "cluster": // A selector, or a copy of another spec.
		case field.Items != nil:
			describeFields(text, prefix+name+"[].", *field.Items.Schema)
		default:
			describeFields(text, prefix+name+".", field)
		}
	}
}

var (
	shellBlock  = regexp.MustCompile("(?ms)^```(?:sh|console)\n(.*?)^```")
	invocation  = regexp.MustCompile(`(?m)(?:^\s*|^\$ |&& )(?:bin/)?plumbline ([^|>&#\n]*)`)
	pageLink    = regexp.MustCompile(`\]\(([^):]+?)(?:#([^)]*))?\)`)
	notInAnchor = regexp.MustCompile("[^a-z0-9 _-]")
)

func manual(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(pages, "../../README.md")
}

func TestEveryCommandInTheManualAndTheHelpParses(t *testing.T) {
	scripts := map[string]string{}
	for _, page := range manual(t) {
		for _, block := range shellBlock.FindAllStringSubmatch(string(contentOf(t, page)), -1) {
			scripts[page] += block[1]
		}
	}
	for commands := []*cobra.Command{newRoot()}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		scripts[commands[0].CommandPath()+" --help"] = commands[0].Example
	}
	checked := 0
	for where, script := range scripts {
		for _, line := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
			root := newRoot()
			root.InitDefaultCompletionCmd()
			args, err := shlex.Split(line[1], true)
			var cmd *cobra.Command
			if err == nil {
				cmd, args, err = root.Find(args)
			}
			if err == nil {
				cmd.InitDefaultHelpFlag()
				err = cmd.ParseFlags(args)
			}
			if checked++; err != nil {
				t.Errorf("%s: plumbline %s: %v", where, line[1], err)
			}
		}
	}
	if checked < 20 {
		t.Errorf("only %d commands were found", checked)
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	for _, page := range manual(t) {
		for _, link := range pageLink.FindAllStringSubmatch(string(contentOf(t, page)), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if strings.HasPrefix(link[1], "#") {
				target, link[2] = page, link[1][1:]
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !slices.Contains(anchorsOf(string(contentOf(t, target))), link[2]) {
				t.Errorf("%s: %s has no heading #%s", page, link[1], link[2])
			}
		}
	}
}

func anchorsOf(page string) (anchors []string) {
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "#") {
			anchors = append(anchors, strings.ReplaceAll(strings.TrimSpace(notInAnchor.ReplaceAllString(strings.ToLower(line), "")), " ", "-"))
		}
	}
	return anchors
}
