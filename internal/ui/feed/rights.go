package feed

import "slices"

// Rights says which resources a visitor may list in a feed's namespace. The right to its deployments
// extends to those of its clusters, although they are stored in a namespace for each cluster.
type Rights struct{ Repos, Bundles, Clusters, Deployments bool }

// For returns the part of the snapshot that a visitor may see.
func (s *Snapshot) For(rights Rights) *Snapshot {
	part := *s
	part.Refused = slices.Clone(s.Refused)
	refuse := func(resource string) {
		if !slices.Contains(part.Refused, resource) {
			part.Refused = append(part.Refused, resource)
		}
	}
	if !rights.Repos {
		refuse("gitrepos")
		part.Repos = nil
	}
	if !rights.Bundles {
		refuse("bundles")
		part.Bundles = nil
	}
	if !rights.Clusters {
		refuse("clusters")
		part.Clusters, part.Closed = nil, nil
	}
	if !rights.Deployments {
		refuse("bundledeployments")
		part.Deployments, part.Rows, part.LoadingRows = nil, nil, false
		part.Closed = map[string]bool{}
		for _, c := range part.Clusters {
			part.Closed[c.Status.Namespace] = true
		}
	}
	return &part
}
