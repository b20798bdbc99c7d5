package helm

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Files returns the files of a chart in the repository and of its file:// dependencies, sorted.
// It reads only the files that can name or exclude others.
func (l *Loader) Files(ctx context.Context, name string) ([]string, error) {
	var files []string
	seen := map[string]bool{}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		resolved, isDir, err := l.FS.Resolve(queue[0])
		switch {
		case errors.Is(err, fs.ErrNotExist) || seen[resolved]:
			continue // A dependency that is not there may be vendored.
		case err != nil:
			return nil, err
		case !isDir:
			files = append(files, queue[0])
			continue
		}
		seen[resolved] = true
		own, err := l.list(ctx, queue[0])
		if err != nil {
			return nil, err
		}
		for _, dir := range chartFolders(queue[0], own) {
			dependencies, err := l.localDependencies(dir)
			if err != nil {
				return nil, err
			}
			queue = append(queue, dependencies...)
		}
		files = append(files, own...)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

var subchartFile = regexp.MustCompile(`^(charts/[^/]+/)+(?i:Chart\.yaml)$`)

// chartFolders returns a chart's folder, and those of the subcharts among its files.
func chartFolders(dir string, files []string) []string {
	dirs := []string{dir}
	for _, file := range files {
		if rel, _ := repofs.Rel(dir, file); subchartFile.MatchString(rel) {
			dirs = append(dirs, path.Dir(file))
		}
	}
	return dirs
}

// localDependencies passes over malformed entries. Loading the chart reports them.
func (l *Loader) localDependencies(dir string) ([]string, error) {
	files, err := l.FS.Find(dir, chartFile, "requirements.yaml")
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, file := range files {
		data, err := l.read(file, chartFile)
		if err != nil {
			return nil, err
		}
		checked := &archive.BufferedFile{Name: path.Base(file), Data: data}
		if _, err := l.checkYAML(dir, checked); err != nil {
			return nil, err
		}
		var metadata chart.Metadata
		_ = yaml.Unmarshal(checked.Data, &metadata)
		for _, dependency := range metadata.Dependencies {
			if dependency == nil {
				continue
			}
			if reference, isLocal := strings.CutPrefix(dependency.Repository, fileScheme); isLocal {
				if name, err := repofs.Join(dir, reference); err == nil {
					dirs = append(dirs, name)
				}
			}
		}
	}
	return dirs, nil
}

func (l *Loader) list(ctx context.Context, dir string) ([]string, error) {
	skip, err := l.Filter(dir)
	if err != nil {
		return nil, err
	}
	rules, err := l.ignoreRules(path.Join(dir, ignore.HelmIgnore))
	if err != nil {
		return nil, err
	}
	return l.FS.Files(ctx, dir, func(name string, isDir bool) (bool, error) {
		if rel, _ := repofs.Rel(dir, name); rules.Ignore(rel, entry{isDir: isDir}) {
			return true, nil
		}
		return skip(name, isDir)
	})
}

// ignoreRules skips a pattern that Helm refuses, because Fleet never reads the file.
func (l *Loader) ignoreRules(file string) (*ignore.Rules, error) {
	data, err := l.FS.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return ignore.Empty(), nil
	}
	if err == nil {
		data, err = yamlfile.Text(file, data)
	}
	if err != nil {
		return nil, err
	}
	lines := strings.Split(string(data), "\n")
	for i, line := range lines {
		if _, err := ignore.Parse(strings.NewReader(line)); err != nil {
			l.warnings = append(l.warnings, yamlfile.Errorf(file, i+1, "the pattern is skipped: %w", err))
			lines[i] = ""
		}
	}
	return ignore.Parse(strings.NewReader(strings.Join(lines, "\n")))
}

// entry answers the one question that ignore.Rules asks of a file.
type entry struct {
	fs.FileInfo
	isDir bool
}

func (e entry) IsDir() bool { return e.isDir }
