package grant

import (
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// spellResources returns downstreamResources in a form that can be compared. No kind or name holds a space or a line break.
func spellResources(resources []bundle.Resource) string {
	var text strings.Builder
	for _, r := range resources {
		text.WriteString(r.Kind + " " + r.Name + "\n")
	}
	return text.String()
}

// Resources returns the offer's downstreamResources. What they hold is no part of its Content.
func (o Offer) Resources() (resources []bundle.Resource) {
	for line := range strings.Lines(o.resources) {
		kind, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		resources = append(resources, bundle.Resource{Kind: kind, Name: name})
	}
	return resources
}
