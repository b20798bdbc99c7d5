// Package kustomize builds kustomizations in memory.
//
// Kustomize fetches any reference that looks like a URL, and has no switch to stop that. So this
// package follows every reference first. Kustomize then gets a file system that holds the files
// found, in which each reference has been rewritten to a form that can only be local. Remote bases
// and files come from Source.Fetch, and are copied into that file system too.
package kustomize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// helmOutput is the name under which a kustomization finds a chart's objects.
const helmOutput = "fleet-manifests.yaml"

// originKey carries an index into loader.origins through a build. Kustomize keeps annotations
// with this prefix even when a patch replaces the others.
const originKey = "internal.config.kubernetes.io/plumbline-origin"

// Source is a kustomization in a repository.
type Source struct {
	FS  *repofs.FS
	Dir string
	// AfterHelm adds the objects given to Build to the kustomization's resources.
	AfterHelm  bool
	MaxObjects int
	Limits     sandbox.Limits
	// YAML bounds the files that are read, and the output by itself.
	YAML yamlfile.Limits
	// Fetch returns the archive, from Pack or PackFile, of a remote base or file. It may be nil.
	Fetch func(ctx context.Context, reference string) ([]byte, error)
	// FileBytes bounds one file in such an archive, and RemoteBytes all the archives together.
	FileBytes, RemoteBytes int64
}

// Find returns the path of the kustomization file in dir, or "" if there is none.
func Find(files *repofs.FS, dir string) (string, error) {
	found, err := files.Find(dir, konfig.RecognizedKustomizationFileNames()...)
	switch {
	case err != nil || len(found) == 0:
		return "", err
	case len(found) > 1:
		return "", fmt.Errorf("%s and %s are both kustomizations; keep one", found[0], found[1])
	}
	return found[0], nil
}

// IsFile reports whether a path has the name of a kustomization file.
func IsFile(name string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(known string) bool { return strings.EqualFold(known, path.Base(name)) })
}

// Files returns every file of the repository that Build would read, sorted. It reads only the files
// that can name others. If Fetch is set, it is asked for all that Build would ask it for.
func (s Source) Files(ctx context.Context) ([]string, error) {
	l := newLoader(ctx, s, nil)
	l.listOnly = true
	if _, err := l.kustomization(s.Dir); err != nil {
		return nil, l.secrets.Error(err)
	}
	return slices.Sorted(maps.Keys(l.used)), nil
}

// Build runs the kustomization. It is safe for concurrent use.
func (s Source) Build(ctx context.Context, fromHelm []manifest.Object) (objectfile.Set, error) {
	l := newLoader(ctx, s, fromHelm)
	if _, err := l.kustomization(s.Dir); err != nil {
		return objectfile.Set{}, l.secrets.Error(err)
	}
	file, err := Find(s.FS, s.Dir)
	if err != nil {
		return objectfile.Set{}, err
	}
	objects, err := l.build(s.Dir, file)
	return objectfile.Set{Objects: objects, Warnings: l.warnings}, l.secrets.Error(err)
}

// build runs a loaded kustomization. Generated objects are said to come from file.
func (l *loader) build(dir, file string) ([]manifest.Object, error) {
	documents, err := runKustomize.Run(l.ctx, l.Limits, job{l.files, dir, l.customSchema}, nil)
	if err != nil {
		return nil, yamlfile.Errorf(file, 0, "kustomize: %s", strings.ReplaceAll(err.Error(), mount+"/", ""))
	}
	objects, budget := make([]manifest.Object, len(documents)), yamlfile.NewBudget(l.YAML)
	for i, data := range documents {
		set, err := objectfile.Read(budget, "the output of "+file, data)
		if errors.Is(err, objectfile.ErrNoString) {
			return nil, cmp.Or(cmp.Or(l.suspects...), err)
		} else if err != nil {
			return nil, err
		}
		if len(set.Objects) != 1 {
			return nil, yamlfile.Errorf(file, 0, "kustomize made a document that is not one object")
		}
		objects[i] = manifest.Object{Unstructured: set.Objects[0].Unstructured, File: file}
		if n, err := strconv.Atoi(objects[i].GetAnnotations()[originKey]); err == nil && 0 <= n && n < len(l.origins) {
			objects[i].File, objects[i].Line = l.origins[n].File, l.origins[n].Line
		}
		dropOrigin(objects[i].Object)
	}
	return objects, nil
}

// job is a kustomization with every file that it reads.
type job struct {
	Files        map[string][]byte
	Dir          string
	CustomSchema bool
}

// runKustomize returns each object as JSON. Kustomize keeps the OpenAPI schema in package variables
// and lets a kustomization replace it, which is safe because a worker runs one task at a time.
var runKustomize = sandbox.Define("kustomize", func(j job, _ sandbox.Ask) (documents [][]byte, err error) {
	if j.CustomSchema {
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	}
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(newMemory(j.Files), path.Join(mount, j.Dir))
	if err != nil {
		return nil, err
	}
	for _, resource := range resources.Resources() {
		keepText(&resource.RNode)
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		documents = append(documents, data)
	}
	return documents, nil
})

// withOrigins encodes objects for kustomize, each marked with the place that it came from.
func (l *loader) withOrigins(objects []manifest.Object) ([]byte, error) {
	values := make([]any, len(objects))
	for i, object := range objects {
		l.noteSecret(object.Object)
		metadata, _ := object.Object["metadata"].(map[string]any)
		if metadata["annotations"] == nil {
			delete(metadata, "annotations")
		}
		if err := unstructured.SetNestedField(object.Object, strconv.Itoa(len(l.origins)), "metadata", "annotations", originKey); err != nil {
			return nil, err
		}
		l.origins = append(l.origins, manifest.Object{File: object.File, Line: object.Line})
		values[i] = object.Object
	}
	return yamlfile.Encode(values...)
}

// dropOrigin removes the mark at any depth, because a replacement can copy annotations.
func dropOrigin(value any) (emptied bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropOrigin(item)
		}
	case map[string]any:
		for key, field := range value {
			if dropOrigin(field) {
				delete(value, key)
			}
		}
		_, marked := value[originKey]
		delete(value, originKey)
		return marked && len(value) == 0
	}
	return false
}

func (l *loader) noteSecret(value any) {
	if fields, _ := value.(map[string]any); fields["kind"] == "Secret" {
		l.secrets = slices.Concat(l.secrets, redact.Of(fields["data"]), redact.Of(fields["stringData"]))
	}
}
