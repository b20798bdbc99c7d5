package bundle_test

import (
	"context"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestChartThatAsksAboutADeadAPIFails(t *testing.T) {
	env := bundle.Env{Capabilities: func(context.Context) (bundle.Capabilities, error) {
		return bundle.Capabilities{APIVersions: []string{"v1"}, Unanswered: []string{"metrics.k8s.io/v1beta1"}}, nil
	}}
	for action, asks := range map[string]bool{
		`{{ .Capabilities.APIVersions.Has "metrics.k8s.io/v1beta1" }}`:                     true,
		`{{ $.Capabilities.APIVersions.Has "metrics.k8s.io/v1beta1/PodMetrics" }}`:         true,
		`{{ include "common.apiVersions.has" (dict "version" "metrics.k8s.io/v1beta1") }}`: true,
		`{{ .Capabilities.APIVersions.Has "custom.metrics.k8s.io/v1beta1" }}`:              false,
		`{{ .Capabilities.APIVersions.Has "v1" }} {{ "metrics.k8s.io/v1beta1" }}`:          false,
	} {
		t.Run(action, func(t *testing.T) {
			s := scene{files: files{"Chart.yaml": chartYAML, "templates/a.yaml": configMap("a") + "# " + action + "\n"}, env: env}
			if asks {
				s.fails(t, "templates/a.yaml:5: the chart asks for the API metrics.k8s.io/v1beta1")
			} else {
				equal(t, names(s.render(t).Objects), "a")
			}
		})
	}
}
