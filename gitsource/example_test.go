package gitsource_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"os"

	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func Example() {
	url, remove := gittest.ForExample(map[string]string{"web/fleet.yaml": "defaultNamespace: shop"})
	defer remove()
	cache, err := os.MkdirTemp("", "cache")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(cache) }()

	ctx := context.Background()
	source := gitsource.New(cache, gitsource.Limits{})
	remote := gitsource.Remote{URL: url, Branch: "main"}
	commit, err := source.Resolve(ctx, remote)
	if err != nil {
		log.Panic(err)
	}
	tree, err := source.Checkout(ctx, remote, commit)
	if err != nil {
		log.Panic(err)
	}
	text, err := fs.ReadFile(tree, "web/fleet.yaml")
	fmt.Println(string(text), err)
	// Output: defaultNamespace: shop <nil>
}
