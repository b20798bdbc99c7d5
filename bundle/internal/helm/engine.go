package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/redact"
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
}

type capabilities struct {
	KubeVersion string
	APIVersions []string
}

// result holds each template's output, or a fault that belongs to a file other than a template.
type result struct {
	Texts       map[string]string
	File, Fault string
}

// packed is a chart in a form that can cross to a worker.
type packed struct {
	// Description is JSON: a chart with only its metadata, values and schema.
	Description      []byte
	Templates, Files []*common.File
	Subcharts        []packed
}

func pack(c *chart.Chart) (p packed, err error) {
	p.Templates, p.Files = c.Templates, c.Files
	if p.Description, err = json.Marshal(&chart.Chart{Metadata: c.Metadata, Values: c.Values, Schema: c.Schema}); err != nil {
		return p, err
	}
	p.Subcharts = make([]packed, len(c.Dependencies()))
	for i, sub := range c.Dependencies() {
		if p.Subcharts[i], err = pack(sub); err != nil {
			return p, err
		}
	}
	return p, nil
}

func (p packed) unpack() (*chart.Chart, error) {
	c := &chart.Chart{}
	if err := json.Unmarshal(p.Description, c); err != nil {
		return nil, err
	}
	c.Templates, c.Files = p.Templates, p.Files
	for _, packedSub := range p.Subcharts {
		sub, err := packedSub.unpack()
		if err != nil {
			return nil, err
		}
		c.AddDependency(sub)
	}
	return c, nil
}

func newJob(c *chart.Chart, values map[string]any) (j job, err error) {
	if j.Chart, err = pack(c); err == nil {
		j.Values, err = json.Marshal(values)
	}
	return j, err
}

func (j job) open() (c *chart.Chart, values map[string]any, err error) {
	if c, err = j.Chart.unpack(); err == nil {
		err = json.Unmarshal(j.Values, &values)
	}
	return c, values, err
}

// tryDependencies processes a copy of a chart. Aliases and import-values multiply at each level of
// subcharts, so a worker finds out whether that ends.
var tryDependencies = sandbox.Define("helm dependencies", func(j job, _ sandbox.Ask) (packed, error) {
	c, values, err := j.open()
	if err == nil {
		err = chartutil.ProcessDependencies(c, values)
	}
	if err != nil {
		return packed{}, err
	}
	return pack(c) // So that its size is held to the limit of output.
})

var runTemplates = sandbox.Define("helm templates", func(j job, ask sandbox.Ask) (result, error) {
	c, written, err := j.open()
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
	if j.Lookup {
		renderer.CustomTemplateFuncs["lookup"] = func(apiVersion, kind, namespace, name string) (found map[string]any, err error) {
			data, err := ask([]string{apiVersion, kind, namespace, name})
			if err == nil {
				err = kjson.Unmarshal(data, &found)
			}
			return found, err
		}
	}
	texts, err := renderer.RenderWithContext(context.Background(), c, values) // The parent ends this process at its limit.
	return result{Texts: texts}, err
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

// lookupIn answers a worker's lookup calls, so that the credentials stay in this process.
func lookupIn(cluster *rest.Config, lookedUp *manifest.LookedUp) func(context.Context, []string) ([]byte, error) {
	return func(ctx context.Context, question []string) ([]byte, error) {
		if cluster == nil || len(question) != 4 {
			return nil, errors.New("lookup is not available")
		}
		config := rest.CopyConfig(cluster)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return within{ctx, next} })
		found, err := engine.NewLookupFunction(config)(question[0], question[1], question[2], question[3])
		if err != nil {
			return nil, err
		}
		if question[1] == "Secret" {
			lookedUp.Asked = true
			lookedUp.Values = append(lookedUp.Values, secretValues(found)...)
		}
		return json.Marshal(found)
	}
}

// secretValues returns the values in a Secret or in a list of them.
func secretValues(found map[string]any) redact.Values {
	values := redact.OfSecret(found)
	items, _ := found["items"].([]any)
	for _, item := range items {
		secret, _ := item.(map[string]any)
		values = append(values, redact.OfSecret(secret)...)
	}
	return values
}

// within ends requests with a context. Helm's exported lookup takes none.
type within struct {
	ctx  context.Context
	next http.RoundTripper
}

func (w within) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(r.Context())
	context.AfterFunc(w.ctx, cancel)
	return w.next.RoundTrip(r.WithContext(ctx))
}
