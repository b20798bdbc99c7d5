package bundle_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// Any fs.FS serves as the repository: a gitsource.Tree, a folder, or files in memory.
func Example() {
	ctx := context.Background()
	tree := fstest.MapFS{
		"web/settings.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")},
		"web/fleet.yaml": {Data: []byte(`
defaultNamespace: trial
targetCustomizations:
  - {name: production, clusterSelector: {matchLabels: {env: prod}}, defaultNamespace: shop}`)},
	}
	scan, err := bundle.Discover(ctx, tree, bundle.Repo{Name: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	for _, b := range scan.Bundles {
		deployment, err := b.For(bundle.Cluster{Name: "east", Labels: map[string]string{"env": "prod"}})
		if err != nil {
			log.Fatal(err)
		}
		rendered, err := deployment.Render(ctx, bundle.Env{})
		if err != nil {
			log.Fatal(err)
		}
		if err := bundle.Place(rendered.Objects, deployment.Options, bundle.OfflineScope); err != nil {
			log.Fatal(err)
		}
		for _, o := range rendered.Objects {
			fmt.Println(b.Name, o.GetKind(), o.GetNamespace(), o.GetName(), o.Position())
		}
	}
	// Output: shop-web ConfigMap shop settings web/settings.yaml:1
}
