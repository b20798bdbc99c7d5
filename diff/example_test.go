package diff_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// Git wants two labels on the namespace default, which has neither. A rule covers one of them.
func Example() {
	ctx := context.Background()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	server, err := diff.Connect(config)
	if err != nil {
		log.Fatal(err)
	}
	rules, err := rule.CompileAll([]rule.Spec{{JSONPointers: []string{"/metadata/labels/tier"}}})
	if err != nil {
		log.Fatal(err)
	}

	desired := object.NamespaceRef("default").Empty()
	desired.SetLabels(map[string]string{"team": "shop", "tier": "gold"})
	live, err := server.Get(ctx, object.RefOf(desired))
	if err != nil {
		log.Fatal(err)
	}
	comparer := diff.Comparer{Server: server, Rules: rules}
	verdict, err := comparer.Judge(ctx, desired, diff.Baseline{}, live)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict.Modified(), verdict.Drift.Patch())
	// Output: true {"metadata":{"labels":{"team":"shop"}}}
}
