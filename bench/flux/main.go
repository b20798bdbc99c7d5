// Command flux applies a folder of manifests once with Flux's apply library, as a baseline for the
// benchmarks. It is a module of its own, so that Plumbline does not depend on that library.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	manifests "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// concurrency is the default of kustomize-controller's --concurrent-ssa.
const concurrency = 4

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("usage: KUBECONFIG=FILE flux FOLDER")
	}
	objects, err := read(args[0])
	if err != nil {
		return err
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	cluster, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	manager := ssa.NewResourceManager(cluster, nil, ssa.Owner{Field: "flux", Group: "example.com"})
	manager.SetConcurrency(concurrency)
	manager.SetOwnerLabels(objects, "bench", "bench")
	_, err = manager.ApplyAll(ctx, objects, ssa.DefaultApplyOptions())
	return err
}

func read(dir string) (all []*unstructured.Unstructured, err error) {
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		objects, err := manifests.ReadObjects(bytes.NewReader(text))
		all = append(all, objects...)
		return err
	})
	return all, err
}
