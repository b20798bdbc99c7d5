package model

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
)

// oracle is what the manual promises, for objects that are flat maps. It knows nothing of the
// product's code or of any answer from the server. Its fields are exported so that it can be copied as JSON.
type oracle struct {
	// Hub is set when a hub grants the bundles, which then belong to two GitRepos.
	Hub  bool
	Git  map[string]*folder
	Live map[string]*object
	// Held is what has been applied, by object name. Seen is each bundle as of the last settle.
	Held map[string]*holding
	Seen map[string]*bundle
	// Births counts the objects that were ever created.
	Births int
	// Corrections counts, for each object, those since the agent started.
	Corrections map[string]int
	// written holds the objects that the agent had reason to write in the last settle.
	written map[string]bool
	// corrected holds the drift that it had to correct then.
	corrected map[string]string
}

// folder is a bundle in git.
type folder struct {
	Objects map[string]content
	Options options
	Broken  bool
	// Style changes how the files are written, and not what they say.
	Style int
}

type options struct {
	Rules   []rule
	Correct bool
}

// rule hides one field, or what the controller wrote, or else the whole object.
type rule struct {
	// Prefix starts the names of the objects that it selects. It is at least their kind's prefix.
	Prefix     string
	Field      string
	Controller bool
	Style      int
}

type object struct {
	Content content
	// Birth stands for the UID.
	Birth int
	// Controlled holds the fields whose value the controller set.
	Controlled map[string]bool
	// Reversed is set when the keyed list runs backwards.
	Reversed bool
	// Labelled is set while it has the agent's label, and Signed once the agent has written it.
	Labelled, Signed bool
}

type holding struct {
	Bundle  string
	Applied content
	Birth   int
	// Left is set when the object has left the bundle, and is not pruned yet.
	Left bool
	// Adopted is set when somebody else created it, so that it is never pruned.
	Adopted bool
}

type bundle struct {
	Options           options
	Installed, Broken bool
}

// errOpen rejects a step whose outcome the manual leaves open, or that the oracle does not cover.
var errOpen = errors.New("the oracle has no answer")

// maxCorrections keeps the agent's wait before a correction at about a second.
const maxCorrections = 4

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// gitRepoOf returns the GitRepo that a bundle belongs to, or "" where there is only one.
func (o *oracle) gitRepoOf(bundle string) string {
	if !o.Hub {
		return ""
	}
	return gitRepoNames[slices.Index(bundleNames, bundle)%len(gitRepoNames)]
}

func (o options) ignores(name string) bool {
	return slices.ContainsFunc(o.Rules, func(r rule) bool { return strings.HasPrefix(name, r.Prefix) && r.Field == "" && !r.Controller })
}

func (o options) hides(name, field string, live *object) bool {
	return o.ignores(name) || slices.ContainsFunc(o.Rules, func(r rule) bool {
		return strings.HasPrefix(name, r.Prefix) && (r.Field == field || r.Controller && live.Controlled[field])
	})
}

// set changes a field as the server would: a removed one falls back to its default.
func (live *object) set(f field, value string) {
	if value = cmp.Or(value, f.fallback); value == live.Content[f.name] {
		return
	}
	delete(live.Controlled, f.name)
	if live.Content[f.name] = value; value == "" {
		delete(live.Content, f.name)
	}
}

func (o *oracle) create(name string, c content, labelled bool) {
	o.Births++
	live := &object{Content: content{}, Birth: o.Births, Controlled: map[string]bool{}, Labelled: labelled}
	for _, f := range kindOf(name).fields {
		live.set(f, c[f.name])
	}
	o.Live[name] = live
}

// drift returns "missing", "modified" or "" for an object that is held.
func (o *oracle) drift(name string) string {
	held, live := o.Held[name], o.Live[name]
	options := o.Seen[held.Bundle].Options
	switch {
	case options.ignores(name):
		return ""
	case live == nil:
		return "missing"
	}
	entries := 0
	for _, f := range kindOf(name).fields {
		want, have := held.Applied[f.name], live.Content[f.name]
		if want != "" && want != have && !options.hides(name, f.name, live) {
			return "modified"
		}
		if f.entry != "" && want != "" && have != "" {
			entries++
		}
	}
	if live.Reversed && entries > 1 {
		return "modified"
	}
	return ""
}

// holdings returns the objects that a bundle has applied, and that have not left it.
func (o *oracle) holdings(bundle string) map[string]content {
	all := map[string]content{}
	for name, held := range o.Held {
		if held.Bundle == bundle && !held.Left {
			all[name] = held.Applied
		}
	}
	return all
}

// settle does all that a running agent does about the present state of git and the cluster.
func (o *oracle) settle() error {
	o.written, o.corrected = map[string]bool{}, map[string]string{}
	for _, repo := range gitRepoNames {
		if o.Hub && !slices.ContainsFunc(sorted(o.Git), func(b string) bool { return o.gitRepoOf(b) == repo }) {
			return errOpen // An emptied repository is held.
		}
	}
	var changed []string
	for name := range o.Seen {
		if o.Git[name] == nil {
			delete(o.Seen, name)
		}
	}
	for _, name := range sorted(o.Git) {
		f, b := o.Git[name], cmp.Or(o.Seen[name], &bundle{})
		if f.Broken && b.Installed && encode(f.Options) != encode(b.Options) {
			return errOpen
		}
		o.Seen[name], b.Options, b.Broken = b, f.Options, f.Broken
		if !f.Broken && !maps.EqualFunc(f.Objects, o.holdings(name), maps.Equal) {
			changed = append(changed, name)
		}
	}
	for _, b := range changed {
		for _, name := range sorted(o.Git[b].Objects) {
			if err := o.apply(b, name, o.Git[b].Objects[name]); err != nil {
				return err
			}
		}
		o.Seen[b].Installed = true
	}
	for _, name := range sorted(o.Held) {
		held := o.Held[name]
		if f := o.Git[held.Bundle]; f == nil || !f.Broken && f.Objects[name] == nil {
			held.Left = true
		}
		if held.Left {
			o.prune(name)
		} else if err := o.correct(name); err != nil {
			return err
		}
	}
	for _, held := range o.Held {
		if o.Git[held.Bundle] == nil && (o.Hub || held.Adopted) {
			return errOpen // The removed bundle still has something to report.
		}
	}
	return nil
}

// apply brings one object into line with git.
func (o *oracle) apply(b, name string, want content) error {
	held, live, options := o.Held[name], o.Live[name], o.Seen[b].Options
	ours := held != nil && held.Bundle == b && !held.Left
	same := held != nil && maps.Equal(held.Applied, want)
	switch {
	case held == nil && live != nil && !o.Seen[b].Installed, // A first install refuses it.
		held != nil && !ours && !held.Left && o.Seen[held.Bundle] != nil && o.Seen[held.Bundle].Broken, // Two bundles claim it.
		held != nil && held.Bundle != b && live != nil && live.Birth != held.Birth,                     // Its old bundle may forget a namesake first.
		options.ignores(name) && (live == nil && same && !ours || live != nil && live.Reversed):
		return errOpen
	case live == nil && same && options.ignores(name):
		return nil
	case live == nil:
		o.create(name, want, true)
		o.Live[name].Signed, o.written[name] = true, true
	case !ours || !same || !live.Labelled || !live.Signed || o.drift(name) != "":
		before := want
		if held != nil {
			before = held.Applied
		}
		for _, f := range kindOf(name).fields {
			switch value, changed := want[f.name], want[f.name] != before[f.name]; {
			case value == "" && changed && !live.Controlled[f.name],
				value != "" && (changed || !options.hides(name, f.name, live)):
				live.set(f, value)
			}
		}
		live.Reversed, live.Labelled, live.Signed, o.written[name] = false, true, true, true
	}
	o.Held[name] = &holding{Bundle: b, Applied: maps.Clone(want), Birth: o.Live[name].Birth, Adopted: live != nil && (held == nil || held.Adopted)}
	return nil
}

func (o *oracle) correct(name string) error {
	held := o.Held[name]
	if !o.Seen[held.Bundle].Options.Correct || o.drift(name) == "" {
		return nil
	}
	if o.Corrections[name]++; o.Corrections[name] > maxCorrections {
		return errOpen
	}
	o.corrected[name] = o.drift(name)
	return o.apply(held.Bundle, name, held.Applied)
}

// prune deletes only the very object that was created, and nothing while a bundle of the same GitRepo is broken.
func (o *oracle) prune(name string) {
	held := o.Held[name]
	if live := o.Live[name]; live != nil && live.Birth == held.Birth {
		for bundle, b := range o.Seen {
			if b.Broken && o.gitRepoOf(bundle) == o.gitRepoOf(held.Bundle) {
				return
			}
		}
		if held.Adopted {
			return
		}
		delete(o.Live, name)
	}
	delete(o.Held, name)
}

// changes names the moves and deletions that lead from before to o.
func (o *oracle) changes(before *oracle) (all []string) {
	for name, old := range before.Held {
		switch held := o.Held[name]; {
		case held == nil && o.Live[name] == nil && before.Live[name] != nil:
			all = append(all, deleted)
		case held != nil && o.gitRepoOf(held.Bundle) != o.gitRepoOf(old.Bundle):
			all = append(all, movedBetweenGitRepos)
		case held != nil && held.Bundle != old.Bundle:
			all = append(all, moved)
		}
	}
	return all
}

const (
	deleted              = "deletion"
	moved                = "move"
	movedBetweenGitRepos = "move between GitRepos"
)

// verdict is a bundle's state, and how each of its objects has drifted.
type verdict struct {
	State string
	Drift map[string]string
}

func (o *oracle) verdicts() map[string]verdict {
	all := map[string]verdict{}
	for b, seen := range o.Seen {
		v, unready := verdict{State: "Ready", Drift: map[string]string{}}, false
		for name := range o.holdings(b) {
			if drift := o.drift(name); drift != "" {
				v.State, v.Drift[name] = "Modified", drift
			}
			// No controller runs, so no Deployment ever becomes ready.
			unready = unready || o.Live[name] != nil && kindOf(name).name == "Deployment"
		}
		if seen.Broken {
			v.State = "ErrApplied"
		} else if unready {
			v.State = "NotReady"
		}
		all[b] = v
	}
	return all
}
