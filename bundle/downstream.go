package bundle

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Resource is an entry of downstreamResources: a Secret or a ConfigMap beside the GitRepo, to be copied into the
// release namespace. The copies are no part of a render or of its inputs. Whoever deploys it has to add them.
type Resource struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (r Resource) String() string { return r.Kind + " " + r.Name }

var resourceKinds = []string{"Secret", "ConfigMap"}

// kind returns the kind as Kubernetes spells it, or "". Fleet ignores its case.
func (r Resource) kind() string {
	if i := slices.IndexFunc(resourceKinds, func(kind string) bool { return strings.EqualFold(kind, r.Kind) }); i >= 0 {
		return resourceKinds[i]
	}
	return ""
}

// withResources appends the entries that are not in the list yet.
func withResources(list, entries []Resource) []Resource {
	for _, r := range entries {
		if r.Kind = r.kind(); !slices.Contains(list, r) {
			list = append(list, r)
		}
	}
	return list
}

// OptionsFile returns the path of the bundle's fleet.yaml in the repository.
func (d *Deployment) OptionsFile() string { return d.bundle.Position().File }

func (v *validator) resources(s *settings) {
	for i, r := range s.DownstreamResources {
		switch {
		case r.Kind == "" || r.Name == "":
			v.fail(s.key("downstreamResources", i), "needs a kind and a name")
		case r.kind() == "":
			v.oneOf(s.key("downstreamResources", i, "kind"), r.Kind, resourceKinds)
		default:
			v.name(s.key("downstreamResources", i, "name"), r.Name, validation.IsDNS1123Subdomain)
		}
	}
}
