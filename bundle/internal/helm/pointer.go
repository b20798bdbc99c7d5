package helm

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/gobwas/glob"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// refusePointers fails if a template is a Git LFS pointer, or may read one in place of a file.
// Helm's engine does not tell which files a render reads, so that is judged from the text of the
// templates, and of the values and files that they can pass to tpl.
func (c *Chart) refusePointers(values map[string]any) error {
	charts := withSubcharts(c.root)
	for _, owner := range charts {
		for _, template := range owner.Templates {
			if err := yamlfile.RefusePointer(c.places[template], template.Data); err != nil {
				return err
			}
		}
		for _, file := range owner.Files {
			if err := yamlfile.RefusePointer(c.places[file], file.Data); err != nil && anyMayRead(charts, values, file.Name) {
				return fmt.Errorf("%w, or list it in .helmignore if no template reads it", err)
			}
		}
	}
	return nil
}

func withSubcharts(c *chart.Chart) []*chart.Chart {
	charts := []*chart.Chart{c}
	for _, sub := range c.Dependencies() {
		charts = append(charts, withSubcharts(sub)...)
	}
	return charts
}

// anyMayRead asks every chart, because each can call the others' named templates with its own files.
func anyMayRead(charts []*chart.Chart, values map[string]any, name string) bool {
	texts := [][]byte{fmt.Append(nil, values)}
	for _, c := range charts {
		texts = append(texts, fmt.Append(nil, c.Values))
		for _, file := range slices.Concat(c.Templates, c.Files) {
			texts = append(texts, file.Data)
		}
	}
	return slices.ContainsFunc(texts, func(text []byte) bool { return mayRead(text, name) })
}

var (
	// filesUse matches each use of .Files, with its method and its argument if that is a plain string or a variable.
	filesUse = regexp.MustCompile(`(?:\.Files\b|"Files")(?:\.(Get|GetBytes|Lines|Glob)\s+(?:"([^"\\]*)"|(\$\w+)[\s)|}]))?`)
	// globLoop matches a loop over files, with the variable that holds their names.
	globLoop = regexp.MustCompile(`range\s+(\$\w+)\s*,\s*\$\w*\s*:=[\s(]*[$\w.]*\.Files\.Glob\b`)
)

// mayRead is false only if each use of .Files in a template's text plainly names other files.
func mayRead(text []byte, name string) bool {
	if !bytes.Contains(text, []byte("{{")) {
		return false
	}
	globbed := map[string]bool{}
	for _, loop := range globLoop.FindAllSubmatch(text, -1) {
		globbed[string(loop[1])] = true
	}
	return slices.ContainsFunc(filesUse.FindAllSubmatch(text, -1), func(use [][]byte) bool {
		switch method, literal, variable := string(use[1]), string(use[2]), string(use[3]); {
		case variable != "":
			return !globbed[variable]
		case method == "Glob":
			pattern, err := glob.Compile(literal, '/')
			return err != nil || pattern.Match(name) // Helm takes a malformed pattern for "**".
		default:
			return method == "" || literal == name
		}
	})
}
