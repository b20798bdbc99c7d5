package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

const labelPrefix = "global.fleet.clusterLabels."

// valueTemplates fills a cluster's description into values.
type valueTemplates struct {
	*Deployment
	labels   map[string]string
	cluster  map[string]any
	budget   *yamlfile.Budget
	expander expander
	// sources holds the text of each template that has run.
	sources      []string
	unrepeatable bool
}

func newValueTemplates(d *Deployment, budget *yamlfile.Budget, expand expander) *valueTemplates {
	t := &valueTemplates{Deployment: d, labels: visibleLabels(d.cluster), budget: budget, expander: expand}
	t.cluster = t.description()
	return t
}

// description returns what templates see.
func (t *valueTemplates) description() map[string]any {
	c := t.Deployment.cluster
	return map[string]any{
		"ClusterName":        c.Name,
		"ClusterNamespace":   c.Namespace,
		"ClusterLabels":      anyValues(t.labels),
		"ClusterAnnotations": anyValues(visible(c.Annotations)),
		"ClusterValues":      helmValue(c.Values),
	}
}

func visibleLabels(c Cluster) map[string]string {
	return visible(c.Labels, "fleet.cattle.io/", "management.cattle.io/")
}

// visible drops the keys that Fleet hides from templates, except those with one of the prefixes.
func visible(all map[string]string, except ...string) map[string]string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		hidden := strings.Contains(key, "cattle.io/") || strings.HasPrefix(key, "kubectl.kubernetes.io/")
		return hidden && !slices.ContainsFunc(except, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return kept
}

// anyValues gives a map the type that Sprig's hasKey, get and dig need.
func anyValues(texts map[string]string) map[string]any {
	fields := make(map[string]any, len(texts))
	for key, text := range texts {
		fields[key] = text
	}
	return fields
}

// substituteLabels replaces each map value that names a cluster label, in place.
func (t *valueTemplates) substituteLabels(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			t.substituteLabels(item)
		}
	case map[string]any:
		for key, field := range value {
			text, _ := field.(string)
			if label, found := strings.CutPrefix(text, labelPrefix); found {
				value[key] = t.labels[label]
			}
			t.substituteLabels(field)
		}
	}
}

// expand runs the values as one template, and then each entry of templateValues.
func (t *valueTemplates) expand(ctx context.Context, values map[string]any) (map[string]any, error) {
	text, err := templateText(values)
	if err != nil {
		return nil, err
	}
	t.sources = append(t.sources, string(text))
	if bytes.Contains(text, []byte("${")) {
		result, line, err := t.run(ctx, string(text))
		if err != nil {
			return nil, t.locate(text, line, err)
		}
		values, _ = result.(map[string]any)
	}
	owners := map[string]*settings{}
	for _, layer := range t.layers {
		for key := range layer.Helm.TemplateValues {
			owners[key] = layer
		}
	}
	result := make(map[string]any, len(values))
	maps.Copy(result, values)
	for _, key := range slices.Sorted(maps.Keys(owners)) {
		source := owners[key].Helm.TemplateValues[key]
		t.sources = append(t.sources, key, source)
		if result[key], _, err = t.run(ctx, source); err != nil {
			return nil, t.errorf(owners[key].key("helm", "templateValues", key), "%w", err)
		}
	}
	return result, nil
}

var templatePosition = regexp.MustCompile(`^template: values:(\d+)(:\d+)?: (executing "values" )?`)

// missingDetail goes by the text, because text/template has no type for a missing key.
var missingDetail = regexp.MustCompile(`^at <\$?\.Cluster(Labels|Annotations|Values)\.[^>]*>: map has no entry for key`)

// run executes a template and parses its output. On failure it returns the template's line.
func (t *valueTemplates) run(ctx context.Context, text string) (value any, line int, err error) {
	out := expansion{Text: text}
	if strings.Contains(text, "${") {
		in := valueTemplate{Text: text}
		if in.Cluster, err = json.Marshal(t.cluster); err == nil {
			out, err = t.expander(ctx, t.bundle.repo.Limits.sandbox(), in)
		}
		t.unrepeatable = t.unrepeatable || out.Unrepeatable
	}
	if err != nil {
		if match := templatePosition.FindStringSubmatch(err.Error()); match != nil {
			line, _ = strconv.Atoi(match[1])
			err = errors.New(strings.TrimPrefix(err.Error(), match[0]))
		}
		if missingDetail.MatchString(err.Error()) {
			err = fmt.Errorf("%w: %w", err, ErrUndescribed)
		}
		return nil, line, err
	}
	const output = "the template's output"
	document, err := t.budget.ParseOne(output, []byte(out.Text))
	if err == nil && document.Line() > 0 {
		document.Lenient = true
		value, err = document.Value()
	}
	if located, ok := errors.AsType[*yamlfile.Error](err); ok {
		line = located.Line
	}
	return helmValue(value), line, err
}

var action = regexp.MustCompile(`\$\{[^}']*`)

// locate finds the file and line that a line of the merged values came from.
func (t *valueTemplates) locate(merged []byte, line int, cause error) error {
	const format = `a "${ }" template in the values failed: %w; to keep such text as it is, set helm.disablePreProcess`
	files := []string{t.bundle.optionsFile}
	for _, layer := range t.layers {
		for _, file := range layer.Helm.ValuesFiles {
			files = append(files, path.Join(t.bundle.Dir, file))
		}
	}
	lines := bytes.Split(merged, []byte("\n"))
	if culprit := action.Find(lines[min(max(line, 1), len(lines))-1]); culprit != nil {
		for _, file := range slices.Backward(files) {
			data, _ := t.bundle.files.ReadFile(file) // It has been read before.
			if before, _, found := bytes.Cut(data, culprit); found {
				return yamlfile.Errorf(file, 1+bytes.Count(before, []byte("\n")), format, cause)
			}
		}
	}
	return yamlfile.Errorf(files[0], 0, format, cause)
}

// templateText writes YAML that will run as a template: laid out as Fleet lays it out, with
// quotes only where YAML needs them and no line folded.
func templateText(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}
