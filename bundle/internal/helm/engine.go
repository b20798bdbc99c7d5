package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
)

// job is what a worker needs to render a chart.
type job struct {
	Chart packed
	Place string
	// Values is JSON.
	Values       []byte
	Release      common.ReleaseOptions
	Capabilities capabilities
	DNS, Lookup  bool
	SkipSchema   bool
	Draws        Draws
}

type capabilities struct {
	KubeVersion string
	APIVersions []string
}

// result holds each template's output, or a fault that belongs to a file other than a template.
type result struct {
	Texts       map[string]string
	File, Fault string
	Draws       Draws
	Asked       Questions
}

func (c *Chart) newJob(values map[string]any) (j job, err error) {
	if j.Chart, err = pack(c.root, c.places); err == nil {
		j.Values, err = json.Marshal(values)
	}
	return j, err
}

func (j job) open(places map[*common.File]string) (c *chart.Chart, values map[string]any, err error) {
	if c, err = j.Chart.unpack(places); err == nil {
		err = json.Unmarshal(j.Values, &values)
	}
	return c, values, err
}

// runDependencies returns the chart with its subcharts enabled, aliased and imported from. That needs
// a worker, because aliases and import-values multiply at each level of subcharts, and because Helm
// logs the values that it cannot merge.
var runDependencies = sandbox.Define("helm dependencies", func(j job, _ sandbox.Ask) (packed, error) {
	places := map[*common.File]string{}
	c, values, err := j.open(places)
	if err == nil {
		err = chartutil.ProcessDependencies(c, values)
	}
	if err != nil {
		return packed{}, err
	}
	return pack(c, places)
})

var runTemplates = sandbox.Define("helm templates", func(j job, ask sandbox.Ask) (result, error) {
	c, written, err := j.open(map[*common.File]string{})
	if err != nil {
		return result{}, err
	}
	cluster, err := j.Capabilities.forHelm()
	if err != nil {
		return result{}, err
	}
	values, err := util.ToRenderValuesWithSchemaValidation(c, written, j.Release, cluster, true)
	if err != nil {
		return result{File: j.Place, Fault: err.Error()}, nil //nolint:nilerr // The result holds it.
	}
	if coalesced, err := values.Table("Values"); err != nil {
		return result{}, err
	} else if !j.SkipSchema {
		if place, err := validate(c, j.Place, coalesced); err != nil {
			return result{File: path.Join(place, schemaFile), Fault: err.Error()}, nil //nolint:nilerr // The result holds it.
		}
	}
	renderer := engine.Engine{EnableDNS: j.DNS, CustomTemplateFuncs: maps.Clone(BoundedFuncs)}
	maps.Copy(renderer.CustomTemplateFuncs, j.Draws.Funcs())
	if j.Lookup {
		renderer.CustomTemplateFuncs["lookup"] = func(apiVersion, kind, namespace, name string) (found map[string]any, err error) {
			data, err := ask([]string{apiVersion, kind, namespace, name})
			if err == nil {
				err = kjson.Unmarshal(data, &found)
			}
			return found, err
		}
	}
	observed, end := observe(cluster)
	values["Capabilities"] = observed
	texts, err := renderer.RenderWithContext(context.Background(), c, values) // The parent ends this process at its limit.
	return result{Texts: texts, Draws: Draws{Made: j.Draws.Made}, Asked: end()}, err
})

func (c capabilities) forHelm() (*common.Capabilities, error) {
	cluster := common.DefaultCapabilities.Copy()
	cluster.APIVersions = c.APIVersions
	if c.KubeVersion != "" {
		version, err := common.ParseKubeVersion(c.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("the cluster's version: %w", err)
		}
		cluster.KubeVersion = *version
	}
	return cluster, nil
}
