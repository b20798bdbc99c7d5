// Command audit is a program of another module. It prints whether each object of a Fleet
// repository differs from the cluster that KUBECONFIG names.
//
//	audit REPOSITORY-URL CACHE-FOLDER workers|alone
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/gitsource"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	// Your own program calls UseWorkers unconditionally. This one is also tested without it, and a
	// worker has no arguments.
	if len(os.Args) == 1 || os.Args[3] == "workers" {
		bundle.UseWorkers()
	}
	ctx := context.Background()
	source, remote := gitsource.New(os.Args[2], gitsource.Limits{}), gitsource.Remote{URL: os.Args[1]}
	tree := must(source.Checkout(ctx, remote, must(source.Resolve(ctx, remote))))
	server := must(diff.Connect(must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))))
	for _, b := range must(bundle.Discover(ctx, tree, bundle.Repo{Name: "shop"})).Bundles {
		deployment := must(b.For(bundle.Cluster{Name: "local"}))
		objects := must(deployment.Render(ctx, bundle.Env{})).Objects
		if err := bundle.Place(objects, deployment.Options, bundle.OfflineScope); err != nil {
			log.Fatal(err)
		}
		comparer := diff.Comparer{Server: server, Rules: must(rule.CompileAll(deployment.Options.ComparePatches))}
		for _, o := range objects {
			desired := must(diff.Clean(o.Unstructured))
			live := must(server.Get(ctx, object.RefOf(desired)))
			verdict := must(comparer.Judge(ctx, desired, diff.Baseline{}, live))
			fmt.Printf("%s modified=%t missing=%t\n", object.RefOf(desired), verdict.Modified(), verdict.Missing)
		}
	}
}
