package helm

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// apiQuestion matches a call of .Capabilities.APIVersions.Has, or of a helper that is named after
// it, with the group and version that it asks about.
var apiQuestion = regexp.MustCompile(`(?i:apiVersions\.has)\b[^}/]*"([\w.-]+/\w+)["/]`)

// CheckAnswered fails if a template asks about one of these APIs, which are registered and down. Helm
// would answer that the cluster lacks it, and the objects that depend on the answer would be pruned.
// It goes by the text of the templates, so that it can name the line, also of a question that would make the render fail.
func (c *Chart) CheckAnswered(down []string) error {
	if len(down) == 0 {
		return nil
	}
	for _, owner := range withSubcharts(c.root) {
		for _, template := range owner.Templates {
			text := string(template.Data)
			for _, at := range apiQuestion.FindAllStringSubmatchIndex(text, -1) {
				if api := text[at[2]:at[3]]; slices.Contains(down, api) {
					line := 1 + strings.Count(text[:at[0]], "\n")
					return yamlfile.Errorf(c.places[template], line, "the chart asks for the API %s, which is registered and does not answer; mend its APIService, or delete it", api)
				}
			}
		}
	}
	return nil
}
