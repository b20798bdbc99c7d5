package model

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// repo is a repository that is written in this process, because git would cost more than the agent.
type repo struct {
	t     *testing.T
	dir   string
	store *filesystem.Storage
	// nudges is in a comment of every bundle, so raising it wakes them all.
	nudges int
	stored map[plumbing.Hash]bool
	head   plumbing.Hash
}

func newRepo(t *testing.T) *repo {
	dir := filepath.Join(harness.NewRepo(t).Dir, ".git")
	return &repo{t: t, dir: dir, store: filesystem.NewStorage(osfs.New(dir), cache.NewObjectLRUDefault()), stored: map[plumbing.Hash]bool{}}
}

func (r *repo) put(write func(plumbing.EncodedObject) error) plumbing.Hash {
	object := &plumbing.MemoryObject{}
	must(r.t, write(object))
	if !r.stored[object.Hash()] {
		_, err := r.store.SetEncodedObject(object)
		must(r.t, err)
		r.stored[object.Hash()] = true
	}
	return object.Hash()
}

func (r *repo) tree(files map[string]string) plumbing.Hash {
	var tree gitobject.Tree
	for _, name := range sorted(files) {
		tree.Entries = append(tree.Entries, gitobject.TreeEntry{Name: name, Mode: filemode.Regular, Hash: r.put(func(blob plumbing.EncodedObject) error {
			blob.SetType(plumbing.BlobObject)
			_, err := blob.(*plumbing.MemoryObject).Write([]byte(files[name]))
			return err
		})})
	}
	return r.put(tree.Encode)
}

// commit makes a new head that holds these folders.
func (r *repo) commit(namespace string, folders map[string]*folder) {
	var root gitobject.Tree
	for _, name := range sorted(folders) {
		files := folders[name].files(namespace)
		files["fleet.yaml"] += fmt.Sprintf("# Nudge %d\n", r.nudges)
		root.Entries = append(root.Entries, gitobject.TreeEntry{Name: name, Mode: filemode.Dir, Hash: r.tree(files)})
	}
	author := gitobject.Signature{Name: "Plumbline", Email: "plumbline@example.com", When: time.Now()}
	commit := gitobject.Commit{Author: author, Committer: author, Message: "Take a step", TreeHash: r.put(root.Encode)}
	if !r.head.IsZero() {
		commit.ParentHashes = []plumbing.Hash{r.head}
	}
	r.head = r.put(commit.Encode)
	// go-git rewrites a ref in place, and a reader could find it empty.
	next := filepath.Join(r.dir, "next")
	must(r.t, os.WriteFile(next, []byte(r.head.String()+"\n"), 0o644))
	must(r.t, os.Rename(next, filepath.Join(r.dir, plumbing.Main.String())))
}

func (f *folder) files(namespace string) map[string]string {
	var rules []string
	for _, r := range f.Options.Rules {
		rules = append(rules, r.yaml(namespace))
	}
	files := map[string]string{"fleet.yaml": fmt.Sprintf("defaultNamespace: %s\ncorrectDrift: {enabled: %t}\ndiff: {comparePatches: [%s]}\n",
		namespace, f.Options.Correct, strings.Join(rules, ", "))}
	for _, name := range sorted(f.Objects) {
		object, file := manifest(name, f.Objects[name]), name+".yaml"
		if f.Style%2 == 1 {
			if file = "all.yaml"; object.GetKind() == "Secret" {
				useStringData(object.Object)
			}
		}
		files[file] += fmt.Sprintf("---\n# Style %d\n%s\n", f.Style, encode(object.Object))
	}
	if f.Broken {
		files["broken.yaml"] = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: broken\n"
	}
	return files
}

// yaml spells the rule in one of the ways that mean the same.
func (r rule) yaml(namespace string) string {
	k := kindOf(r.Prefix)
	var parts []string
	if r.Prefix != k.prefix {
		parts = append(parts, "name: "+r.Prefix)
	}
	if r.Style&1 == 0 {
		parts = append(parts, "kind: "+k.name, "apiVersion: "+k.gvr().GroupVersion().String())
	} else if r.Prefix == k.prefix {
		parts = append(parts, fmt.Sprintf("name: '%s-.*'", k.prefix))
	}
	if r.Style&2 == 0 {
		parts = append(parts, "namespace: "+namespace)
	}
	what := "operations: [{op: ignore}]"
	if r.Controller {
		what = "managers: [" + controller + "]"
	}
	for _, f := range k.fields {
		if f.name == r.Field && r.Style&4 == 0 {
			what = fmt.Sprintf("jsonPointers: [%q]", f.pointer())
		} else if f.name == r.Field {
			what = fmt.Sprintf("operations: [{op: remove, path: %q}]", f.pointer())
		}
	}
	return "{" + strings.Join(append(parts, what), ", ") + "}"
}
