package bundle_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestARenderDependsOnlyOnWhatItAsked(t *testing.T) {
	before := bundle.Capabilities{KubeVersion: "v1.36.1", APIVersions: []string{"v1", "old.io/v1", "old.io/v1/Old"}}
	env := bundle.Env{Capabilities: func(context.Context) (bundle.Capabilities, error) { return before, nil }}
	later := map[string]bundle.Capabilities{
		"came":      {KubeVersion: "v1.36.1", APIVersions: append([]string{"new.io/v1"}, before.APIVersions...)},
		"went":      {KubeVersion: "v1.36.1", APIVersions: []string{"v1"}},
		"down":      {KubeVersion: "v1.36.1", APIVersions: []string{"v1"}, Unanswered: []string{"old.io/v1"}},
		"reordered": {KubeVersion: "v1.36.1", APIVersions: []string{"old.io/v1", "old.io/v1/Old", "v1"}},
		"starting":  {KubeVersion: "v1.37.0", APIVersions: []string{"v1"}, Unready: true},
		"upgraded":  {KubeVersion: "v1.37.0", APIVersions: before.APIVersions},
	}
	for _, c := range []struct{ action, output, outdatedBy string }{
		{`{{ if false }}{{ .Capabilities.KubeVersion }}{{ end }}`, "", ""},
		{`{{ empty .Capabilities.HelmVersion.Version }}`, "false", ""},
		{`{{ .Capabilities.APIVersions.Has (printf "%s/v1" "new.io") }}`, "false", "came"},
		{`{{ tpl "{{ .Capabilities.APIVersions.Has \"old.io/v1/Old\" }}" . }}`, "true", "went"},
		{`{{ (deepCopy .).Capabilities.APIVersions.Has "old.io/v1" }}`, "true", "went"},
		{`{{ has "old.io/v1" .Capabilities.APIVersions }} {{ .Capabilities.APIVersions.Has "v1" }}`, "true true", "came went"},
		{`{{ range .Capabilities.APIVersions }}x{{ end }}`, "xxx", "came went"},
		{`{{ .Capabilities.KubeVersion }} {{ .Capabilities.KubeVersion.GitVersion }} {{ .Capabilities.KubeVersion.Minor }}`, "v1.36.1 v1.36.1 36", "upgraded"},
		{`{{ (toYaml .Capabilities | fromYaml).KubeVersion.Major }}`, "1", "came upgraded went"},
	} {
		t.Run(c.action, func(t *testing.T) {
			template := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {said: '" + c.action + "'}}}"
			rendered := scene{files: files{"Chart.yaml": chartYAML, "templates/a.yaml": template}, env: env}.render(t)
			equal(t, rendered.Objects[0].GetAnnotations()["said"], c.output)
			var outdatedBy []string
			for change, cluster := range later {
				if !rendered.Answers.Hold(cluster) {
					outdatedBy = append(outdatedBy, change)
				}
			}
			slices.Sort(outdatedBy)
			equal(t, strings.Join(outdatedBy, " "), c.outdatedBy)
		})
	}
}
