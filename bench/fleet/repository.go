package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/drive"
)

// changedFolder holds the bundle that the commits change. It sorts after all others.
const changedFolder = "web"

// objects is the content of each bundle. The hub reads no more of a manifest than its digest.
var objects = []object.Ref{
	{APIVersion: "apps/v1", Kind: "Deployment", Name: "front"}, {APIVersion: "apps/v1", Kind: "Deployment", Name: "back"},
	{APIVersion: "v1", Kind: "Service", Name: "front"}, {APIVersion: "v1", Kind: "Service", Name: "back"},
	{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}, {APIVersion: "v1", Kind: "ConfigMap", Name: "flags"},
	{APIVersion: "v1", Kind: "ConfigMap", Name: "routes"}, {APIVersion: "v1", Kind: "ConfigMap", Name: "texts"},
	{APIVersion: "v1", Kind: "Secret", Name: "keys"}, {APIVersion: "v1", Kind: "ServiceAccount", Name: "app"},
}

func fileOf(obj object.Ref) string { return obj.Kind + "-" + obj.Name + ".yaml" }

func manifestOf(obj object.Ref) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n", obj.APIVersion, obj.Kind, obj.Name)
}

type repository struct {
	drive.Repo
	head    string
	changes int
}

func newRepository(ctx context.Context, dir string, bundles int) (r *repository, err error) {
	for i := range bundles {
		folder := changedFolder
		if i > 0 {
			folder = fmt.Sprintf("app-%02d", i)
		}
		files := map[string]string{"fleet.yaml": "defaultNamespace: " + folder + "\n"}
		for _, obj := range objects {
			files[fileOf(obj)] = manifestOf(obj)
		}
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			return nil, err
		}
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(dir, folder, name), []byte(content), 0o600); err != nil {
				return nil, err
			}
		}
	}
	r = &repository{}
	if r.Repo, err = drive.InitRepo(ctx, dir); err != nil {
		return nil, err
	}
	r.head, err = r.CommitAll(ctx, "Add the bundles")
	return r, err
}

// change commits a new value in one ConfigMap of one bundle.
func (r *repository) change(ctx context.Context) (err error) {
	r.changes++
	settings := object.Ref{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}
	content := fmt.Appendf(nil, "%sdata: {change: '%d'}\n", manifestOf(settings), r.changes)
	if err := os.WriteFile(filepath.Join(r.Dir, changedFolder, fileOf(settings)), content, 0o600); err != nil {
		return err
	}
	r.head, err = r.CommitAll(ctx, "Change a setting")
	return err
}
