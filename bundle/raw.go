package bundle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// rawFile is a file of a raw bundle, after overlays.
type rawFile struct {
	// name is relative to the bundle.
	name string
	// source and patches are paths in the repository.
	source  string
	patches []string
}

// rawSources lists a raw bundle's files in order, without reading them.
func (d *Deployment) rawSources(ctx context.Context) ([]*rawFile, []error, error) {
	byName := map[string]*rawFile{}
	// An overlay's file stands for one whose extension differs only in case.
	spellings := map[string]string{}
	folded := func(name string) string {
		return strings.TrimSuffix(name, path.Ext(name)) + strings.ToLower(path.Ext(name))
	}
	existing := func(name string) string {
		if byName[name] != nil {
			return name
		}
		return cmp.Or(spellings[folded(name)], name)
	}
	var warnings []error
	for i, root := range slices.Concat([]string{d.bundle.Dir}, d.overlays) {
		sources, charts, err := d.bundle.rawFiles(ctx, root)
		if err != nil {
			return nil, nil, err
		}
		warnings = append(warnings, charts...)
		var patches []string
		for _, source := range sources {
			if name, _ := repofs.Rel(root, source); i > 0 && strings.Contains(path.Base(name), "_patch.") {
				patches = append(patches, source)
			} else {
				if i > 0 {
					name = existing(name)
				}
				byName[name], spellings[folded(name)] = &rawFile{name: name, source: source}, name
			}
		}
		for _, patch := range patches {
			name, _ := repofs.Rel(root, patch)
			name = path.Join(path.Dir(name), strings.Replace(path.Base(name), "_patch.", ".", 1))
			target := byName[existing(name)]
			if target == nil {
				return nil, nil, fmt.Errorf("%s: there is no %s to patch", patch, path.Join(d.bundle.Dir, name))
			}
			target.patches = append(target.patches, patch)
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *rawFile) int { return strings.Compare(a.name, b.name) }), warnings, nil
}

// readRaw parses the files in parallel. Of several faults, it reports the one in the first file.
func (b *Bundle) readRaw(ctx context.Context, budget *yamlfile.Budget, files []*rawFile) (objectfile.Set, error) {
	sets, errs := make([]objectfile.Set, len(files)), make([]error, len(files))
	// Files after the index in failed are not read.
	var count, failed atomic.Int64
	failed.Store(int64(len(files)))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		group.Go(func() error {
			if err := b.checkCount(int(count.Load())); err != nil {
				return err
			}
			if ctx.Err() == nil && int64(i) < failed.Load() {
				if sets[i], errs[i] = b.readObjects(budget, file); errs[i] != nil {
					failed.Store(int64(i))
				}
				count.Add(int64(len(sets[i].Objects)))
			}
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return objectfile.Set{}, err
	}
	var all objectfile.Set
	for i, set := range sets {
		if errs[i] != nil {
			return objectfile.Set{}, errs[i]
		}
		all.Append(set)
	}
	return all, nil
}

func (b *Bundle) checkCount(objects int) error {
	if limit := b.repo.Limits.Objects; objects > limit {
		return fmt.Errorf("%s: the bundle has more than the limit of %d objects; split it, or raise --max-objects", b.Dir, limit)
	}
	return nil
}

func (b *Bundle) readObjects(budget *yamlfile.Budget, file *rawFile) (objectfile.Set, error) {
	documents, patched, err := b.readPatched(budget, file)
	if err != nil {
		return objectfile.Set{}, err
	}
	return objectfile.FromDocuments(documents, patched)
}

// readTemplate returns a template's text. Only a template that is valid YAML can be patched.
func (b *Bundle) readTemplate(budget *yamlfile.Budget, file *rawFile) ([]byte, error) {
	if len(file.patches) == 0 {
		data, err := b.files.ReadFile(file.source)
		if err == nil {
			err = budget.Spend(file.source, data)
		}
		if err != nil {
			return nil, err
		}
		return yamlfile.UnixText(file.source, data)
	}
	documents, patched, err := b.readPatched(budget, file)
	if err != nil {
		return nil, err
	}
	var text []byte
	for _, document := range documents {
		data, err := templateText(patched[document])
		if err != nil {
			return nil, err
		}
		text = slices.Concat(text, []byte("---\n"), data)
	}
	return text, nil
}

func (b *Bundle) parse(budget *yamlfile.Budget, file string) ([]*yamlfile.Document, error) {
	data, err := b.files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return budget.Parse(file, yamlfile.EndLine(data))
}
