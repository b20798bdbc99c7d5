package bundle

import (
	"context"
	"maps"
	"strings"
)

// inputs is what Inputs digests. A change to this type renders every chart again, with its hooks,
// so a new field must be left out when it is empty.
type inputs struct {
	Namespace           string      `json:"namespace"`
	ForceNamespace      bool        `json:"forceNamespace,omitempty"`
	ForceSyncGeneration int64       `json:"forceSyncGeneration,omitempty"`
	Raw                 [][]string  `json:"raw,omitempty"`
	Kustomization       string      `json:"kustomization,omitempty"`
	KustomizeFiles      [][]string  `json:"kustomizeFiles,omitempty"`
	Helm                *helmInputs `json:"helm,omitempty"`
}

type helmInputs struct {
	ReleaseName   string     `json:"releaseName"`
	GeneratedName string     `json:"generatedName,omitempty"`
	Download      []string   `json:"download,omitempty"`
	Files         [][]string `json:"files,omitempty"`
	Values        any        `json:"values"`
	DNS           bool       `json:"dns,omitempty"`
	SkipSchema    bool       `json:"skipSchema,omitempty"`
	OnlyVendored  bool       `json:"onlyVendored,omitempty"`
	Redraw        int64      `json:"redraw,omitempty"`
	// Encrypted identifies the values files that were not decrypted.
	Encrypted map[string]string `json:"encrypted,omitempty"`
}

// Inputs returns a digest of what decides the rendered objects and their namespaces: the files in
// use, the chart's source, and the values, with those from the cluster description and from
// valuesFrom. Other options, comments in fleet.yaml and other bundles do not change it. Neither
// do the cluster's capabilities, what lookup finds, the revision, or a new chart in a version range.
//
// If the tree has a method Digest(name string) (string, error) that gives git blob ids, manifests
// and templates are not read. The result is the same without it. Inputs uses only env.Values
// and env.Keys. With keys, every file is read, and an encrypted one counts by its plain text.
func (d *Deployment) Inputs(ctx context.Context, env Env) (string, error) {
	return bounded(ctx, d, func(ctx context.Context) (string, error) {
		in, err := d.inputs(ctx, env)
		if err != nil {
			return "", err
		}
		return digestOf(in)
	})
}

func (d *Deployment) inputs(ctx context.Context, env Env) (in inputs, err error) {
	in = inputs{Namespace: d.Options.Namespace, ForceNamespace: d.Options.ForceNamespace, ForceSyncGeneration: d.Options.ForceSyncGeneration}
	dec := d.newDecrypter(ctx, env)
	dec.forDigest = true
	defer func() {
		if err != nil {
			err = dec.decrypted().Error(err)
		}
	}()
	if d.Helm() {
		if in.Helm, err = d.helmInputs(ctx, env, dec); err != nil {
			return in, err
		}
	}
	switch {
	case d.kustomization != "":
		files, err := dec.kustomization(d.kustomizeSource()).Files(ctx)
		if err != nil {
			return in, err
		}
		in.Kustomization = d.kustomization
		in.KustomizeFiles, err = d.plainDigests(dec, dec.anyFile, files)
		return in, err
	case d.hasChart():
		return in, nil
	}
	files, _, err := d.rawSources(ctx)
	for _, file := range files {
		digests, err := d.plainDigests(dec, dec.manifest, append([]string{file.source}, file.patches...))
		if err != nil {
			return in, err
		}
		in.Raw = append(in.Raw, digests...)
	}
	return in, err
}

func (d *Deployment) helmInputs(ctx context.Context, env Env, dec *decrypter) (*helmInputs, error) {
	budget := d.bundle.newBudget()
	values, err := d.chartValues(ctx, env, dec, budget, d.expansions.of)
	if err != nil {
		return nil, values.sensitive.Error(err)
	}
	top := d.bundle.config.Helm
	in := &helmInputs{
		ReleaseName: d.Options.ReleaseName, Values: values.identity, DNS: d.allowsDNS(),
		SkipSchema: top.SkipSchemaValidation, OnlyVendored: top.DisableDependencyUpdate, Redraw: d.redraw(), Encrypted: maps.Clone(dec.blanked),
	}
	switch {
	case d.download != nil:
		in.Download = []string{d.download.Repo, d.download.Chart, d.download.Version}
	case d.chart != "":
		files, err := d.chartLoader(nil, budget).Files(ctx, d.chart)
		if err != nil {
			return nil, err
		}
		in.Files, err = d.plainDigests(dec, dec.chartFile(d.bundle.files), files)
		for _, pair := range in.Files { // A chart that has only moved must keep its random values.
			pair[0] = strings.TrimPrefix(pair[0], d.chart+"/")
		}
		return in, err
	default:
		in.GeneratedName = d.bundle.Name
	}
	return in, nil
}

// digests pairs each file's path with its git blob id.
func (b *Bundle) digests(files []string) ([][]string, error) {
	pairs := make([][]string, len(files))
	for i, file := range files {
		digest, err := b.files.Digest(file)
		if err != nil {
			return nil, err
		}
		pairs[i] = []string{file, digest}
	}
	return pairs, nil
}
