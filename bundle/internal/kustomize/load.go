//nolint:staticcheck // Repositories still use the fields that kustomize has deprecated.
package kustomize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// loader follows the references of kustomizations and copies what they name into memory.
type loader struct {
	Source
	ctx      context.Context
	budget   *yamlfile.Budget
	fromHelm []manifest.Object
	// listOnly fills used and leaves resources and patches unread.
	listOnly bool

	// files are what kustomize will see.
	files map[string][]byte
	used  map[string]bool
	// verbatim holds the files that a generator embeds, which must keep their bytes.
	verbatim map[string]bool
	// sizes holds the work that each loaded kustomization causes, or loading while it is open.
	sizes map[string]int

	downloads *downloads
	// via holds the addresses of the remote bases that lead to this tree.
	via []string

	origins      []manifest.Object
	secrets      redact.Values
	warnings     []error
	customSchema bool
	// suspects are the places in resources and patches that lack a string, or nil. Kustomize makes some of
	// them text, and replaces or drops others, so they are reported only if the output is faulty.
	suspects []error
}

const loading = -1

var errCycle = errors.New("the kustomization includes itself")

func newLoader(ctx context.Context, s Source, fromHelm []manifest.Object) *loader {
	return &loader{
		Source: s, ctx: ctx, budget: yamlfile.NewBudget(s.YAML), fromHelm: fromHelm,
		files: map[string][]byte{}, used: map[string]bool{}, verbatim: map[string]bool{}, sizes: map[string]int{},
		downloads: &downloads{byReference: map[string]*download{}},
	}
}

// kustomization loads the one in dir. It returns how many objects and kustomizations kustomize
// will handle for it, counting a base once for each use.
func (l *loader) kustomization(dir string) (int, error) {
	if size, found := l.sizes[dir]; size == loading {
		return 0, errCycle
	} else if found {
		return size, nil
	}
	file, err := Find(l.FS, dir)
	if err != nil {
		return 0, err
	}
	if file == "" {
		return 0, fmt.Errorf("the folder %s has no kustomization.yaml", dir)
	}
	l.sizes[dir], l.used[file] = loading, true
	k, document, err := l.parse(file)
	if err != nil {
		return 0, err
	}
	s := &scope{loader: l, dir: dir, document: document}
	if err := s.load(k); err != nil {
		return 0, err
	}
	if s.size > l.MaxObjects {
		return 0, yamlfile.Errorf(file, 0, "the kustomization gives more than the limit of %d objects; split the bundle, or raise --max-objects", l.MaxObjects)
	}
	data, err := l.encode(k)
	if err != nil {
		return 0, err
	}
	l.files[path.Join(dir, konfig.DefaultKustomizationFileName())] = data
	l.sizes[dir] = max(s.size, 1)
	return l.sizes[dir], nil
}

func (l *loader) parse(file string) (*types.Kustomization, *yamlfile.Document, error) {
	data, err := l.FS.ReadFile(file)
	if err != nil {
		return nil, nil, err
	}
	document, err := l.budget.ParseOne(file, data)
	if err != nil {
		return nil, nil, err
	}
	if document.IsEmpty() && (!l.AfterHelm || path.Dir(file) != l.Dir) {
		return nil, nil, yamlfile.Errorf(file, 0, `the file is empty; if it is meant to give no objects, write "resources: []"`)
	}
	k := &types.Kustomization{}
	unknown, err := document.Decode(k)
	if err != nil {
		return nil, nil, err
	}
	if len(unknown) > 0 {
		return nil, nil, unknown[0]
	}
	for _, key := range []string{"helmCharts", "helmChartInflationGenerator"} {
		if document.Has(key, 0) {
			return nil, nil, document.Errorf([]any{key}, "%s is not supported; name the chart under helm in fleet.yaml, and the kustomization will run on its output", key)
		}
	}
	return k, document, nil
}

// encode writes a value as YAML, by its json tags.
func (l *loader) encode(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return l.normalize("", data)
}

// normalize respells YAML so that a date stays a string. Kustomize would make it a timestamp.
func (l *loader) normalize(file string, data []byte) ([]byte, error) {
	_, values, err := l.valuesOf(file, data)
	if err != nil {
		return nil, err
	}
	return yamlfile.Encode(values...)
}

func (l *loader) valuesOf(file string, data []byte) ([]*yamlfile.Document, []any, error) {
	documents, err := l.budget.Parse(file, data)
	if err != nil {
		return nil, nil, err
	}
	values := make([]any, len(documents))
	for i, document := range documents {
		if !document.Has(0) {
			readAsKustomize(document)
		}
		if values[i], err = document.Value(); err != nil {
			return nil, nil, err
		}
	}
	return documents, values, nil
}

// scope loads the references of one kustomization. It keeps the first error, and does nothing
// after it.
type scope struct {
	*loader
	dir      string
	document *yamlfile.Document
	size     int
	// remotes counts the references to remote bases and files.
	remotes int
	err     error
}

func (s *scope) load(k *types.Kustomization) error {
	s.resources(k)
	s.patches(k)
	for i := range k.ConfigMapGenerator {
		s.generator(&k.ConfigMapGenerator[i].KvPairSources, "configMapGenerator", i)
	}
	for i := range k.SecretGenerator {
		s.generator(&k.SecretGenerator[i].KvPairSources, "secretGenerator", i)
	}
	for i := range k.Replacements {
		s.file(&k.Replacements[i].Path, s.yamlText, "replacements", i, "path")
	}
	for i := range k.Configurations {
		s.file(&k.Configurations[i], s.yamlText, "configurations", i)
	}
	for i := range k.Crds {
		s.file(&k.Crds[i], s.yamlText, "crds", i)
	}
	s.customSchema = s.customSchema || len(k.OpenAPI) > 0
	if schema, found := k.OpenAPI["path"]; found {
		s.file(&schema, s.plainText, "openapi", "path")
		k.OpenAPI["path"] = schema
	}
	k.Generators = s.plugins(k.Generators, "generators")
	k.Transformers = s.plugins(k.Transformers, "transformers")
	k.Validators = s.plugins(k.Validators, "validators")

	k.FixKustomization()
	k.Images = s.images(k.Images)
	if k.MetaData == nil { // Kustomize refuses a file with no fields, and "resources: []" is encoded as none.
		k.MetaData = &types.ObjectMeta{}
	}
	return s.err
}

func (s *scope) resources(k *types.Kustomization) {
	takesHelm := s.AfterHelm && s.dir == s.Dir
	isHelmOutput := func(reference string) bool { return takesHelm && path.Clean(reference) == helmOutput }
	for i := range k.Resources {
		if !isHelmOutput(k.Resources[i]) {
			s.resource(&k.Resources[i], "resources", i)
		}
	}
	for i := range k.Bases {
		s.resource(&k.Bases[i], "bases", i)
	}
	for i := range k.Components {
		s.resource(&k.Components[i], "components", i)
	}
	if !takesHelm || s.err != nil {
		return
	}
	if !slices.ContainsFunc(k.Resources, isHelmOutput) {
		k.Resources = slices.Insert(k.Resources, 0, helmOutput)
	}
	var data []byte
	data, s.err = s.withOrigins(s.fromHelm)
	s.files[path.Join(s.dir, helmOutput)] = data
}

func (s *scope) patches(k *types.Kustomization) {
	for i := range k.Patches {
		s.patch(&k.Patches[i], "patches", i)
	}
	for i := range k.PatchesJson6902 {
		s.patch(&k.PatchesJson6902[i], "patchesJson6902", i)
	}
	for i := range k.PatchesStrategicMerge {
		s.patchOrPath((*string)(&k.PatchesStrategicMerge[i]), "patchesStrategicMerge", i)
	}
}
