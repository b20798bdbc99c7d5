package bundle

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/kustomize"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
)

// leaveOutBases keeps the bases that other bundles' kustomizations use out of a scanned folder's
// own raw files. The error says that a broken bundle leaves this open for some folder.
func (s *scanner) leaveOutBases(ctx context.Context, outer *Bundle) error {
	if own, _ := outer.ownKustomization(); own != "" || len(outer.strayKustomizations(ctx)) == 0 {
		return nil
	}
	var broken []string
	for _, b := range s.found {
		used, err := b.kustomizeFiles(ctx)
		if err != nil {
			broken = append(broken, b.Name)
		}
		for _, file := range used {
			if _, inside := repofs.Rel(b.Dir, file); !inside && kustomize.IsFile(file) {
				outer.notContent[path.Dir(file)] = true
			}
		}
	}
	if open := outer.strayKustomizations(ctx); len(open) > 0 && len(broken) > 0 {
		return fmt.Errorf("%s: this may be a base of the bundle %s, which is broken; mend that bundle first", open[0], slices.Min(broken))
	}
	return nil
}

// strayKustomizations returns the kustomizations among a bundle's raw files.
func (b *Bundle) strayKustomizations(ctx context.Context) []string {
	if chart, _ := b.ownChartFile(); chart != "" {
		return nil
	}
	names, _, _ := b.rawFiles(ctx, b.Dir) // Rendering reports a folder that cannot be listed.
	return slices.DeleteFunc(names, func(name string) bool { return !kustomize.IsFile(name) })
}

// kustomizeFiles returns the files that the bundle's kustomizations read, on any cluster.
func (b *Bundle) kustomizeFiles(ctx context.Context) ([]string, error) {
	if b.Err != nil {
		return nil, b.Err
	}
	var all []string
	for _, layer := range b.config.allSettings() {
		if layer.Kustomize.Dir == "" && layer != &b.config.settings {
			continue
		}
		dir, err := repofs.Join(b.Dir, strings.TrimLeft(layer.Kustomize.Dir, "/"))
		if err != nil {
			return all, err
		}
		file, err := b.kustomizationIn(dir, layer.Kustomize.Dir != "")
		if err != nil {
			return all, err
		}
		if file == "" {
			continue
		}
		// Whether a chart comes first depends on the cluster, and changes none of the files.
		files, err := b.kustomizeSource(dir, true).Files(ctx)
		if err != nil {
			return all, err
		}
		all = append(all, files...)
	}
	return all, nil
}
