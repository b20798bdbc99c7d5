package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// defect is what is wrong with a bundle in git.
type defect string

const (
	invalid      defect = "has a fleet.yaml that cannot be read"
	unrenderable defect = "cannot be rendered"
	rejected     defect = "is rejected by the API server"
	failing      defect = "makes its Job fail"
)

// folder is one bundle in one commit. Objects are named "Kind/name".
type folder struct {
	// objects holds the version of each.
	objects map[string]int
	// hook is an object that runs at event, or "". "pre" and "post" stand for both install and upgrade.
	hook, event string
	// target is the label of the clusters that it is for, or "" for all.
	target string
	// dependsOn is another bundle of the repository, or "".
	dependsOn        string
	corrects, atomic bool
	defect           defect
}

func (f *folder) String() string {
	var parts []string
	for _, name := range sorted(f.objects) {
		parts = append(parts, fmt.Sprintf("%s@%d", name, f.objects[name]))
	}
	if f.hook != "" {
		parts = append(parts, f.event+"-hook:"+f.hook)
	}
	if f.target != "" {
		parts = append(parts, "for:"+f.target)
	}
	if f.dependsOn != "" {
		parts = append(parts, "dependsOn:"+f.dependsOn)
	}
	if f.atomic {
		parts = append(parts, "atomic")
	}
	if f.corrects {
		parts = append(parts, "correctDrift")
	}
	return strings.TrimSpace(strings.Join(parts, " ") + " " + string(f.defect))
}

// targets reports whether the bundle is for a cluster. f may be nil.
func (f *folder) targets(c *cluster) bool { return f != nil && (f.target == "" || f.target == c.label) }

// offered is targets as a poll sees it: nobody can tell whom an unreadable fleet.yaml is for.
func (f *folder) offered(c *cluster) bool { return f.targets(c) || f != nil && f.defect == invalid }

func (f *folder) names(name string) bool { return f.objects[name] > 0 || f.hook == name }

type tree map[string]*folder

func (t tree) clone() tree {
	next := tree{}
	for name, f := range t {
		copied := *f
		copied.objects = maps.Clone(f.objects)
		next[name] = &copied
	}
	return next
}

// holder returns the bundle that names an object, or "". No commit names one twice.
func (t tree) holder(name string) string {
	for bundle, f := range t {
		if f.names(name) {
			return bundle
		}
	}
	return ""
}

func (t tree) drop(name string) {
	for _, f := range t {
		delete(f.objects, name)
		if f.hook == name {
			f.hook = ""
		}
	}
}

type commit struct {
	id     string
	tree   tree
	parent *commit
	// made is when it became the head, and replaced when it ceased to be, or zero.
	made, replaced time.Time
}

// trueAt returns the last moment up to now at which the commit was the head.
func (c *commit) trueAt(now time.Time) time.Time {
	if c.replaced.IsZero() {
		return now
	}
	return c.replaced.Add(-1)
}

// repo is a git repository with its GitRepo.
type repo struct {
	name         string
	head         *commit
	commits      int
	paused, down bool
}

// push makes a commit of an edit, unless that changes nothing. Whoever polls the repository finds it soon.
func (w *world) push(r *repo, what string, edit func(tree)) {
	next := r.head.tree.clone()
	edit(next)
	if fmt.Sprint(next) == fmt.Sprint(r.head.tree) {
		return
	}
	w.now = w.now.Add(time.Millisecond)
	r.commits++
	r.head.replaced = w.now
	r.head = &commit{id: fmt.Sprint(r.name, r.commits), tree: next, parent: r.head, made: w.now}
	w.tell("commit %s %s: %v", r.head.id, what, next)
	w.oracle.review()
	w.pollSoon(r)
}

func (w *world) pollSoon(r *repo) {
	delay := time.Duration(w.rand.IntN(3)/2*w.rand.IntN(15000)) * time.Millisecond
	if w.hub != nil {
		w.hub.poll(r, delay)
		return
	}
	for _, c := range w.clusters {
		c.agent.poll(r, delay)
	}
}

// hasNamed reports whether any commit has ever named an object.
func (w *world) hasNamed(name string) bool {
	for _, r := range w.repos {
		for c := r.head; c != nil; c = c.parent {
			if c.tree.holder(name) != "" {
				return true
			}
		}
	}
	return false
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
