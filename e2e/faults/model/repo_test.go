package model

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sort"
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
	// nudges is in every fleet.yaml, so raising it wakes them all.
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

// tree stores files, given by their paths.
func (r *repo) tree(files map[string]string) plumbing.Hash {
	var tree gitobject.Tree
	folders := map[string]map[string]string{}
	for name, text := range files {
		if dir, rest, nested := strings.Cut(name, "/"); nested {
			if folders[dir] == nil {
				folders[dir] = map[string]string{}
			}
			folders[dir][rest] = text
			continue
		}
		tree.Entries = append(tree.Entries, gitobject.TreeEntry{Name: name, Mode: filemode.Regular, Hash: r.put(func(blob plumbing.EncodedObject) error {
			blob.SetType(plumbing.BlobObject)
			_, err := blob.(*plumbing.MemoryObject).Write([]byte(text))
			return err
		})})
	}
	for dir, inside := range folders {
		tree.Entries = append(tree.Entries, gitobject.TreeEntry{Name: dir, Mode: filemode.Dir, Hash: r.tree(inside)})
	}
	sort.Sort(gitobject.TreeEntrySorter(tree.Entries))
	return r.put(tree.Encode)
}

// commit makes a new head that holds the oracle's folders, each below the name of its GitRepo.
func (r *repo) commit(namespace string, o *oracle) {
	nudge := fmt.Sprintf("# Nudge %d\n", r.nudges)
	if o.Hub { // A hub grants nothing for a comment. This option changes the grant, and deploys nothing.
		nudge = fmt.Sprintf("ignore: {conditions: [{type: Nudge%d}]}\n", r.nudges)
	}
	all := map[string]string{}
	for name, f := range o.Git {
		files := f.files(namespace)
		if name == chartBundle {
			files = f.chart(namespace)
		}
		files["fleet.yaml"] += nudge
		for file, text := range files {
			all[path.Join(o.gitRepoOf(name), name, file)] = text
		}
	}
	author := gitobject.Signature{Name: "Plumbline", Email: "plumbline@example.com", When: time.Now()}
	commit := gitobject.Commit{Author: author, Committer: author, Message: "Take a step", TreeHash: r.tree(all)}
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

// chart returns the folder as a chart. That has one style, because any change to its files is an upgrade.
func (f *folder) chart(namespace string) map[string]string {
	plain := *f
	plain.Style = 0
	files := map[string]string{"chart/Chart.yaml": "{apiVersion: v2, name: model, version: 1.0.0}"}
	for name, text := range plain.files(namespace) {
		if name == "fleet.yaml" {
			files[name] = text + "helm: {chart: chart}\n"
		} else {
			files["chart/templates/"+name] = "{{/* Only Helm can read this. */}}\n" + text
		}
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
