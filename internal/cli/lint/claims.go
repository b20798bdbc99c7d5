package lint

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// checkClaims reports each object that two bundles put on one cluster. The first cluster is the
// configured one.
func (c *checker) checkClaims(ctx context.Context, clusters []bundle.Cluster) {
	type claim struct {
		bundle string
		object manifest.Object
	}
	type conflict struct {
		id            object.ID
		first, second string
	}
	if len(c.bundles) < 2 {
		return
	}
	reported := map[conflict]bool{}
	for i, cluster := range clusters {
		claims := map[object.ID]claim{}
		for _, b := range c.bundles {
			v := c.variant(ctx, b, "", cluster, b.For)
			c.place(v)
			for _, obj := range v.objects {
				id := object.RefOf(obj.Unstructured).ID()
				first, taken := claims[id]
				if !taken {
					claims[id] = claim{b.Name, obj}
					continue
				}
				if key := (conflict{id, first.bundle, b.Name}); !reported[key] {
					reported[key] = true
					message := fmt.Sprintf("%s is in the bundle %s, and also in %s at %s; keep it in one", id, b.Name, first.bundle, first.object.Position())
					if i > 0 {
						message += " [on " + describe(cluster) + "]"
					}
					c.add(Error, bundle.Position{File: obj.File, Line: obj.Line}, message)
				}
			}
		}
	}
}

func describe(c bundle.Cluster) string {
	parts := []string{"the cluster " + c.Name}
	if len(c.Labels) > 0 {
		parts = append(parts, "with "+labels.Set(c.Labels).String())
	}
	for _, group := range c.Groups {
		parts = append(parts, strings.Join(strings.Fields("in the group "+group.Name+" "+labels.Set(group.Labels).String()), " "))
	}
	return strings.Join(parts, " ")
}
