package bundle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// chartValues are the values that a chart gets on top of its own.
type chartValues struct {
	final map[string]any
	// identity stands for final in a digest. It differs when a template gives a new result each time.
	identity  any
	sensitive redact.Values
	// warnings name the valuesFrom objects that were not read.
	warnings []error
	// inFiles are the warnings about valuesFiles.
	inFiles []error
}

// chartValues gathers the values in Fleet's order. It returns what is sensitive even with an error.
func (d *Deployment) chartValues(ctx context.Context, env Env, dec *decrypter, budget *yamlfile.Budget, expand expander) (chartValues, error) {
	var v chartValues
	written, err := d.writtenValues(d.bundle.files.Through(dec.valuesFile), budget, &v.inFiles)
	if err != nil {
		return v, err
	}
	t := newValueTemplates(d, budget, expand)
	t.substituteLabels(written)
	v.final = written
	if !d.anyLayer(func(s *settings) bool { return s.Helm.DisablePreProcess }) {
		if v.final, err = t.expand(ctx, written); err != nil {
			return v, err
		}
	}
	restoreLiterals(v.final)
	var fromCluster, unread []any
	for _, source := range d.valuesSources() {
		if env.Values == nil {
			v.warnings = append(v.warnings, d.errorf(source.at, "%s is not read, because there is no cluster", source))
			unread = append(unread, fmt.Sprintf("%s %s %s %s", source.kind, source.Namespace, source.Name, source.Key))
			continue
		}
		values, err := source.read(ctx, env, budget)
		if err != nil {
			return v, d.errorf(source.at, "%w", err)
		}
		if source.kind == "Secret" {
			v.sensitive = append(v.sensitive, redact.Of(values)...)
		}
		v.final, fromCluster = loader.MergeMaps(v.final, values), append(fromCluster, values)
	}
	slices.Sort(v.sensitive)
	v.sensitive, v.identity = slices.Compact(v.sensitive), v.final
	if t.unrepeatable {
		v.identity = []any{t.sources, t.cluster, fromCluster}
	}
	if unread != nil { // A hub cannot read them, and must still notice a commit that names others.
		v.identity = []any{v.identity, unread}
	}
	return v, nil
}

// writtenValues merges each layer's values and valuesFiles into a new map, and adds to warnings.
func (d *Deployment) writtenValues(files *repofs.FS, budget *yamlfile.Budget, warnings *[]error) (map[string]any, error) {
	values := map[string]any{}
	for _, layer := range d.layers {
		values = loader.MergeMaps(values, helmValue(layer.Helm.Values).(map[string]any))
		for i, reference := range layer.Helm.ValuesFiles {
			file, err := repofs.Join(d.bundle.Dir, reference)
			var data []byte
			if err == nil {
				data, err = files.ReadFile(file)
			}
			if err != nil {
				return nil, d.errorf(layer.key("helm", "valuesFiles", i), "%w", err)
			}
			fromFile, repeats, err := parseValues(budget, file, data)
			if err != nil {
				return nil, err
			}
			*warnings = append(*warnings, repeats...)
			values = loader.MergeMaps(values, fromFile)
		}
	}
	return values, nil
}

// parseValues reads a values file. Later documents are merged over earlier ones, and the last of
// a repeated key wins, as in Helm.
func parseValues(budget *yamlfile.Budget, file string, data []byte) (values map[string]any, warnings []error, err error) {
	documents, err := budget.Parse(file, data)
	if err != nil {
		return nil, nil, err
	}
	values = map[string]any{}
	for _, document := range documents {
		document.Lenient = true
		value, err := document.Value()
		if err != nil {
			return nil, nil, err
		}
		fields, ok := helmValue(value).(map[string]any)
		if !ok {
			return nil, nil, document.Errorf(nil, "values must be a mapping, not %s", yamlfile.Describe(value))
		}
		values, warnings = loader.MergeMaps(values, fields), slices.Concat(warnings, document.Warnings, document.RespelledVersions())
	}
	return values, warnings, nil
}

// helmValue returns a deep copy in which integers are float64, as charts get them from Helm.
func helmValue(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = helmValue(field)
		}
		return fields
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = helmValue(item)
		}
		return list
	case int64:
		return float64(value)
	}
	return value
}

// valuesSource is one key of a ConfigMap or Secret.
type valuesSource struct {
	kind string
	keyRef
	at []any
}

func (s valuesSource) String() string { return fmt.Sprintf("%s %s/%s", s.kind, s.Namespace, s.Name) }

// sources returns the entry's references with their defaults. The Secret comes last, so it wins.
func (v valuesFrom) sources(namespace string) []valuesSource {
	var sources []valuesSource
	add := func(kind string, ref *keyRef) {
		if ref != nil {
			sources = append(sources, valuesSource{kind: kind, keyRef: keyRef{ref.Name, cmp.Or(ref.Namespace, namespace), cmp.Or(ref.Key, "values.yaml")}})
		}
	}
	add("ConfigMap", v.ConfigMapKeyRef)
	add("Secret", v.SecretKeyRef)
	return sources
}

// valuesSources lists valuesFrom in order. A source that a customization names again keeps its place.
func (d *Deployment) valuesSources() []valuesSource {
	var all []valuesSource
	for n, layer := range d.layers {
		for i, from := range layer.Helm.ValuesFrom {
			for _, source := range from.sources(d.Options.Namespace) {
				source.at = layer.key("helm", "valuesFrom", i)
				if n == 0 || !slices.ContainsFunc(all, func(s valuesSource) bool { return s.kind == source.kind && s.keyRef == source.keyRef }) {
					all = append(all, source)
				}
			}
		}
	}
	return all
}

func (s valuesSource) read(ctx context.Context, env Env, budget *yamlfile.Budget) (map[string]any, error) {
	data, found, err := env.Values(ctx, s.kind, s.Namespace, s.Name)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", s, err)
	}
	if !found {
		return nil, fmt.Errorf("%s does not exist; create it on the cluster", s)
	}
	text, found := data[s.Key]
	if !found {
		return nil, fmt.Errorf("%s has no key %q; its keys are %q", s, s.Key, slices.Sorted(maps.Keys(data)))
	}
	values, _, err := parseValues(budget, fmt.Sprintf("%s, key %s", s, s.Key), text)
	return values, err
}
