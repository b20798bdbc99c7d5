package bundle

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// ignorer applies the .fleetignore files at and below one folder.
type ignorer struct {
	files *repofs.FS
	root  string
	// patterns holds, for each folder seen, its patterns after those of the folders above.
	patterns map[string][]gitignore.Pattern
}

func newIgnorer(files *repofs.FS, root string) *ignorer {
	return &ignorer{files: files, root: root, patterns: map[string][]gitignore.Pattern{}}
}

func (g *ignorer) ignores(name string, isDir bool) (bool, error) {
	if rel, below := repofs.Rel(g.root, name); !below || rel == "." {
		return false, nil
	}
	patterns, err := g.patternsOf(path.Dir(name))
	return gitignore.NewMatcher(patterns).Match(strings.Split(name, "/"), isDir), err
}

func (g *ignorer) patternsOf(dir string) ([]gitignore.Pattern, error) {
	patterns, found := g.patterns[dir]
	if found {
		return patterns, nil
	}
	if dir != g.root {
		var err error
		if patterns, err = g.patternsOf(path.Dir(dir)); err != nil {
			return nil, err
		}
	}
	file := path.Join(dir, ".fleetignore")
	data, err := g.files.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	own, err := parseIgnore(file, data)
	if err != nil {
		return nil, err
	}
	g.patterns[dir] = slices.Concat(patterns, own)
	return g.patterns[dir], nil
}

var (
	lineEnd        = regexp.MustCompile(`\r\n?|\n`)
	folderContents = regexp.MustCompile(`^[^/!]+/\*$`)
)

// parseIgnore reads patterns as git does. They include every form that works in Fleet, except
// that Fleet's "dir/*" applies at any depth.
func parseIgnore(file string, data []byte) ([]gitignore.Pattern, error) {
	text, err := yamlfile.Text(file, data)
	if err != nil {
		return nil, err
	}
	var domain []string
	if dir := path.Dir(file); dir != "." {
		domain = strings.Split(dir, "/")
	}
	var patterns []gitignore.Pattern
	for i, line := range lineEnd.Split(string(text), -1) {
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		if trimmed := strings.TrimRight(line, " \t"); !strings.HasSuffix(trimmed, `\`) {
			line = trimmed
		}
		if _, err := path.Match(line, ""); err != nil {
			return nil, yamlfile.Errorf(file, i+1, "%q is not a valid pattern; close the bracket, or escape it with a backslash", line)
		}
		switch {
		case strings.HasPrefix(line, "./"):
			line = line[1:]
		case folderContents.MatchString(line):
			line = "**/" + line
		}
		patterns = append(patterns, gitignore.ParsePattern(line, domain))
	}
	return patterns, nil
}
