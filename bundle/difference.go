package bundle

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/kustomize"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Difference is a place where Plumbline deliberately does something other than Fleet, and gives
// neither an error nor a warning.
type Difference struct {
	Position
	Message string
}

// differences collects those of one deployment. It passes over what it cannot read, because
// rendering reports that.
type differences struct {
	*Deployment
	found []Difference
}

// Differences returns those that the deployment meets, other than in how rules match.
func (d *Deployment) Differences(ctx context.Context) []Difference {
	if d.Excluded {
		return nil
	}
	c := &differences{Deployment: d}
	c.inFolder()
	c.inIgnoreFiles(ctx)
	for _, layer := range d.layers {
		c.inOptions(layer)
		c.inValues(layer)
	}
	var used []string
	if d.chart != "" {
		used = c.inChart(ctx)
	}
	if d.kustomization != "" {
		used = append(used, c.inKustomization(ctx)...)
	} else if !d.hasChart() {
		used = c.inRawFiles(ctx)
	}
	c.inLinks(used)
	return c.found
}

func (c *differences) add(at Position, format string, args ...any) {
	c.found = append(c.found, Difference{at, fmt.Sprintf(format, args...)})
}

func (c *differences) atKey(key []any, format string, args ...any) {
	c.add(c.bundle.Position(key...), "%s: %s", yamlfile.PathString(key), fmt.Sprintf(format, args...))
}

// inLines reports each line of a file for which differs is true.
func (c *differences) inLines(file, message string, differs func(line string) bool) {
	data, _ := c.bundle.files.ReadFile(file)
	for i, line := range lineEnd.Split(string(data), -1) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") && differs(line) {
			c.add(Position{file, i + 1}, "%s", message)
		}
	}
}

func (c *differences) inFolder() {
	if b := c.bundle; isHidden(b.Dir) && !b.downloadsChart() {
		c.add(b.Position(), "this hidden folder is deployed because a path names it; Fleet skips it")
	}
	if c.bundle.config.Paused {
		c.atKey([]any{"paused"}, "drift is still reported while the bundle is paused; Fleet stops looking for it")
	}
}

func (c *differences) inIgnoreFiles(ctx context.Context) {
	b := c.bundle
	files, _ := b.files.Files(ctx, b.Dir, func(name string, isDir bool) (bool, error) {
		if !isDir {
			return path.Base(name) != ".fleetignore", nil
		}
		nested, _ := findFleetYAML(b.files, name)
		return isHidden(name) || len(nested) > 0, nil
	})
	for _, file := range files {
		c.inLines(file, "this pattern matches as in git; in Fleet it never matches", func(line string) bool {
			return strings.HasPrefix(line, "!") || strings.Contains(line, "/") && !folderContents.MatchString(line)
		})
	}
}

func (c *differences) inOptions(s *settings) {
	custom := s != c.layers[0]
	for _, m := range []struct {
		key string
		set map[string]string
	}{{"namespaceLabels", s.NamespaceLabels}, {"namespaceAnnotations", s.NamespaceAnnotations}} {
		if len(m.set) > 0 {
			c.atKey(s.key(m.key), "the namespace keeps its other keys; Fleet deletes those that are not listed")
		}
		if len(m.set) > 0 && custom {
			c.atKey(s.key(m.key), "set only on clusters that match; Fleet sets them on every cluster")
		}
	}
	if s.ForceSyncGeneration > 0 {
		c.atKey(s.key("forceSyncGeneration"), "raising either this or the GitRepo's redeploys; in Fleet one hides the other")
	}
	if !custom {
		return
	}
	if s.ServiceAccount != "" {
		c.atKey(s.key("serviceAccount"), "if the GitRepo sets an account, that one wins; in Fleet this one does")
	}
	for i, spec := range s.Diff.ComparePatches {
		if replaced(spec, s.Diff.ComparePatches[:i]) {
			c.atKey(s.key("diff", "comparePatches", i), "applies beside an earlier entry for the same object; Fleet uses only the first")
		}
	}
}

func (c *differences) inValues(s *settings) {
	b, h := c.bundle, s.Helm
	if !c.Helm() {
		return
	}
	if s == c.layers[0] && len(h.ValuesFiles) > 0 && h.Chart == "" && h.Repo == "" {
		c.atKey(s.key("helm", "valuesFiles"), "these files are read; Fleet reads them only if helm.chart or helm.repo is set")
	}
	text := fmt.Sprint(h.Values)
	for i, file := range h.ValuesFiles {
		name, namesake := path.Join(b.Dir, file), path.Join(b.Dir, path.Base(file))
		if _, _, err := b.files.Resolve(namesake); err == nil && namesake != name && !b.notContent[namesake] {
			c.atKey(s.key("helm", "valuesFiles", i), "%s stays in the bundle; Fleet drops it, because it has the same base name", namesake)
		}
		data, _ := b.files.ReadFile(name)
		text += string(data)
	}
	templated := len(h.TemplateValues) > 0 || strings.Contains(text, "${")
	templated = templated && !c.anyLayer(func(s *settings) bool { return s.Helm.DisablePreProcess })
	if (templated || strings.Contains(text, labelPrefix)) && len(visibleLabels(c.cluster)) == 0 {
		c.atKey(s.key("helm"), "the values' templates run on a cluster with no labels too; Fleet leaves them as text there")
	}
}

func (c *differences) inChart(ctx context.Context) (used []string) {
	b := c.bundle
	if _, inside := repofs.Rel(b.Dir, c.chart); !inside {
		_, layer := c.last(func(s *settings) string { return s.Helm.Chart })
		c.atKey(layer.key("helm", "chart"), "this chart outside the bundle is used; Fleet does not package it")
	}
	if found, _ := b.files.Find(c.chart, ".helmignore"); len(found) > 0 {
		c.add(Position{File: found[0]}, "this file applies; Fleet loses it, and keeps the files that it lists")
	}
	used, _ = c.chartLoader(nil, b.newBudget()).Files(ctx, c.chart)
	return used
}

var tagSuffixKey = regexp.MustCompile(`\btagSuffix["']?\s*:`)

func (c *differences) inKustomization(ctx context.Context) (used []string) {
	b := c.bundle
	used, _ = c.kustomizeSource().Files(ctx)
	ignorer := newIgnorer(b.files, b.Dir)
	for _, file := range used {
		c.inLines(file, "tagSuffix is added once; Fleet's kustomize adds it twice, so the image differs", tagSuffixKey.MatchString)
		rel, inside := repofs.Rel(b.Dir, file)
		ignored, _ := ignorer.ignores(file, false)
		switch {
		case !inside && kustomize.IsFile(file):
			c.add(Position{File: file}, "the bundle in %s uses this kustomization from outside its folder; Fleet cannot", b.Dir)
		case inside && (ignored || slices.ContainsFunc(strings.Split(rel, "/"), isHidden)):
			c.add(Position{File: file}, "this hidden or ignored file is read because a kustomization names it; in Fleet it is missing")
		}
	}
	return used
}

func (c *differences) inRawFiles(ctx context.Context) (used []string) {
	files, _, _ := c.rawSources(ctx)
	for _, file := range files {
		used = append(append(used, file.source), file.patches...)
		if len(file.patches) == 0 {
			continue
		}
		if documents, _ := c.bundle.parse(c.bundle.newBudget(), file.source); len(documents) > 1 {
			c.add(Position{File: file.patches[0]}, "all documents of %s are kept; Fleet keeps only the first of a patched file", file.source)
		}
	}
	if c.bundle.optionsFile == "" && len(used) > 0 && !slices.ContainsFunc(used, func(name string) bool { return !isJSON(name) }) {
		c.add(c.bundle.Position(), "this folder of JSON manifests is a bundle; in Fleet it is none")
	}
	return used
}

func (c *differences) inLinks(used []string) {
	b := c.bundle
	root, _, _ := b.files.Resolve(b.Dir)
	for _, file := range used {
		resolved, _, err := b.files.Resolve(file)
		_, named := repofs.Rel(b.Dir, file)
		if _, inside := repofs.Rel(root, resolved); err == nil && named && !inside {
			c.add(Position{File: file}, "the link to %s is followed; Fleet refuses a link out of the bundle", resolved)
		}
	}
}
