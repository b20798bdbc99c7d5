package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	namesPerKind = 4
	// maxObjects keeps a bundle small enough for its status to list everything.
	maxObjects = 6
	maxRules   = 3
)

var (
	bundleNames = []string{"north", "east", "south", "west"}
	// gitRepoNames take the bundles in turn.
	gitRepoNames = []string{"one", "two"}
)

// chartBundle is the bundle that is a Helm chart.
const chartBundle = "east"

// step is something that happens, and the oracle after the agent has dealt with it.
type step struct {
	story []string
	// sorts names each move in it, for the counts.
	sorts  []string
	edits  []edit
	commit bool
	// down is how the agent ends before the changes, if it does. It is started again after them.
	down ending
	// crashAfter, if not zero, is how long after the changes the agent is killed and started again.
	crashAfter time.Duration
	after      *oracle
}

type ending int

const (
	terminated ending = iota + 1
	killed
)

// edit is a change by hand: it removes the object, creates it, or both, or else updates it.
type edit struct {
	name   string
	remove bool
	create content
	// labelled puts the agent's label on a created object.
	labelled bool
	birth    int

	manager  string
	field    field
	value    string
	reversed bool
	unlabel  bool
}

// draft is a step in the making. A move changes the oracle's Git or Live and returns what it did,
// or returns "" if it does not fit, which discards the draft.
type draft struct {
	*rand.Rand
	*oracle
	step
}

type move struct {
	sort   string
	weight int
	play   func(*draft) string
}

var commits = []move{
	{"set a field", 14, (*draft).setField}, {"remove a field", 10, (*draft).removeField},
	{"add an object", 7, (*draft).addObject}, {"remove an object", 5, (*draft).removeObject}, {"move an object", 5, (*draft).moveObject},
	{"remove a bundle", 1, (*draft).removeBundle}, {"rename a bundle", 1, (*draft).renameBundle},
	{"break a file", 2, (*draft).breakFile}, {"fix a file", 8, (*draft).fixFile}, {"restyle", 2, (*draft).restyle},
	{"add a rule", 8, (*draft).addRule}, {"remove a rule", 6, (*draft).removeRule}, {"switch correctDrift", 4, (*draft).switchCorrection},
}

// departures are played more often under a hub, because it has a say in each.
var departures = []move{{"remove an object", 1, (*draft).removeObject}, {"move to the other GitRepo", 2, (*draft).moveToOtherGitRepo}}

var handEdits = []move{
	{"edit a field", 16, (*draft).editField}, {"clear a field", 8, (*draft).clearField}, {"undo an edit", 6, (*draft).undoEdit},
	{"controller's write", 6, (*draft).control}, {"reverse a list", 5, (*draft).reverse}, {"strip the label", 3, (*draft).unlabel},
	{"delete", 4, (*draft).deleteByHand}, {"namesake", 4, (*draft).replace}, {"create", 3, (*draft).createByHand},
}

// next draws steps until the oracle has an answer for one. It depends on nothing but r and now.
func next(r *rand.Rand, now *oracle) step {
	for {
		d := &draft{Rand: r, oracle: &oracle{}}
		if err := json.Unmarshal([]byte(encode(now)), d.oracle); err != nil {
			panic(err)
		}
		if d.draw() && d.settle() == nil {
			d.after = d.oracle
			return d.step
		}
	}
}

func (d *draft) draw() bool {
	switch n := d.IntN(100); {
	case len(d.Git) == 0:
		d.commit, d.down = true, terminated
		d.story = []string{d.addObject(), d.addObject(), d.addObject(), d.addObject(), d.addObject()}
		return true
	case n < 3:
		d.down = pick(d, []ending{terminated, killed})
		d.note("restart", map[ending]string{terminated: "stop the agent", killed: "kill the agent"}[d.down])
		clear(d.Corrections)
		// Under a hub, the agent may correct an edit before the commit's grant arrives.
		return d.playSome(handEdits, d.IntN(4)) && d.playCommit(d.IntN(4)) && (!d.Hub || !d.commit || len(d.edits) == 0)
	case n < 4:
		d.crashAfter = time.Duration(1+d.IntN(200)) * time.Millisecond
		clear(d.Corrections)
		return d.playCommit(1+d.IntN(3)) && d.note("crash", fmt.Sprintf("kill the agent %s later", d.crashAfter))
	case n < 14:
		return d.playCommit(2 + d.IntN(3))
	case n < 38 && d.Hub:
		d.commit = true
		return d.playSome(departures, 1) && len(d.Git) > 0
	case n < 48:
		return d.playCommit(1)
	}
	return d.playSome(handEdits, 1)
}

func (d *draft) playCommit(moves int) bool {
	d.commit = moves > 0
	return d.playSome(commits, moves) && len(d.Git) > 0
}

func (d *draft) playSome(moves []move, count int) bool {
	var urn []move
	for _, m := range moves {
		urn = append(urn, slices.Repeat([]move{m}, m.weight)...)
	}
	for range count {
		if m := pick(d, urn); len(d.Git) == 0 || !d.note(m.sort, m.play(d)) {
			return false
		}
	}
	return true
}

func (d *draft) note(sort, story string) bool {
	d.sorts, d.story = append(d.sorts, sort), append(d.story, story)
	return story != ""
}

// pick returns a random element, or the zero value if there is none.
func pick[T any](d *draft, from []T) (element T) {
	if len(from) > 0 {
		element = from[d.IntN(len(from))]
	}
	return element
}

func (d *draft) anyName() string {
	return fmt.Sprintf("%s-%d", pick(d, kinds).prefix, d.IntN(namesPerKind))
}

func (d *draft) anyContent(name string) content {
	c := content{}
	for _, f := range kindOf(name).fields {
		if f.required || d.IntN(2) == 0 {
			c[f.name] = pick(d, f.values)
		}
	}
	return c
}

func (d *draft) anyFolder() (string, *folder) {
	name := pick(d, sorted(d.Git))
	return name, d.Git[name]
}

func (d *draft) inGit() (bundle, name string, c content) {
	bundle, f := d.anyFolder()
	name = pick(d, sorted(f.Objects))
	return bundle, name, f.Objects[name]
}

// anyField prefers the fields about which git and the cluster disagree, because that is where rules and owners matter.
func (d *draft) anyField(name string) field {
	fields := slices.Clone(kindOf(name).fields)
	if held, live := d.Held[name], d.Live[name]; held != nil && live != nil {
		for _, f := range kindOf(name).fields {
			if held.Applied[f.name] != live.Content[f.name] || live.Controlled[f.name] {
				fields = append(fields, f, f, f)
			}
		}
	}
	return pick(d, fields)
}

func (d *draft) setField() string {
	bundle, name, c := d.inGit()
	f := d.anyField(name)
	c[f.name] = pick(d, f.values)
	return fmt.Sprintf("git: %s/%s sets %s to %s", bundle, name, f.name, c[f.name])
}

func (d *draft) removeField() string {
	bundle, name, c := d.inGit()
	f := d.anyField(name)
	if f.required || c[f.name] == "" {
		return ""
	}
	delete(c, f.name)
	return fmt.Sprintf("git: %s/%s drops %s", bundle, name, f.name)
}

// put adds an object to a bundle, which may be new.
func (d *draft) put(bundle, name string, c content) bool {
	for _, f := range d.Git {
		if f.Objects[name] != nil {
			return false
		}
	}
	if d.Git[bundle] == nil {
		d.Git[bundle] = &folder{Objects: map[string]content{}}
	}
	d.Git[bundle].Objects[name] = c
	return len(d.Git[bundle].Objects) <= maxObjects
}

// take removes an object from git, and with the last one its bundle.
func (d *draft) take() (bundle, name string, c content) {
	bundle, name, c = d.inGit()
	if delete(d.Git[bundle].Objects, name); len(d.Git[bundle].Objects) == 0 {
		delete(d.Git, bundle)
	}
	return bundle, name, c
}

func (d *draft) addObject() string {
	bundle, name := pick(d, bundleNames), d.anyName()
	c := d.anyContent(name)
	if !d.put(bundle, name, c) {
		return ""
	}
	return fmt.Sprintf("git: add %s/%s %v", bundle, name, c)
}

func (d *draft) removeObject() string {
	bundle, name, _ := d.take()
	return fmt.Sprintf("git: remove %s/%s", bundle, name)
}

func (d *draft) moveObject() string {
	from, name, c := d.take()
	to := pick(d, bundleNames)
	if to == from || !d.put(to, name, c) {
		return ""
	}
	return fmt.Sprintf("git: move %s from %s to %s", name, from, to)
}

func (d *draft) moveToOtherGitRepo() string {
	from, name, c := d.take()
	to := pick(d, bundleNames)
	if d.gitRepoOf(to) == d.gitRepoOf(from) || !d.put(to, name, c) {
		return ""
	}
	return fmt.Sprintf("git: move %s from %s to %s, in the other GitRepo", name, from, to)
}

func (d *draft) removeBundle() string {
	bundle, _ := d.anyFolder()
	delete(d.Git, bundle)
	return "git: remove bundle " + bundle
}

func (d *draft) renameBundle() string {
	from, f := d.anyFolder()
	to := pick(d, bundleNames)
	if d.Git[to] != nil {
		return ""
	}
	d.Git[to] = f
	delete(d.Git, from)
	return fmt.Sprintf("git: rename bundle %s to %s", from, to)
}

func (d *draft) breakFile() string {
	bundle, f := d.anyFolder()
	f.Broken = true
	return "git: break a file in " + bundle
}

func (d *draft) fixFile() string {
	for _, bundle := range sorted(d.Git) {
		if f := d.Git[bundle]; f.Broken {
			f.Broken = false
			return "git: fix the file in " + bundle
		}
	}
	return ""
}

func (d *draft) restyle() string {
	bundle, f := d.anyFolder()
	f.Style++
	return "git: write " + bundle + " another way"
}

func (d *draft) addRule() string {
	bundle, name, _ := d.inGit()
	options := &d.Git[bundle].Options
	r := rule{Prefix: pick(d, []string{name, name, kindOf(name).prefix}), Style: d.IntN(8)}
	if n := d.IntN(6); n > 1 {
		r.Field = d.anyField(name).name
	} else {
		r.Controller = n == 1
	}
	// Under a rule that names it, a live rollingUpdate makes a change to Recreate an error.
	if options.Rules = append(options.Rules, r); len(options.Rules) > maxRules || r.Field == "strategy" {
		return ""
	}
	return fmt.Sprintf("git: %s gains the rule %+v", bundle, r)
}

func (d *draft) removeRule() string {
	bundle, f := d.anyFolder()
	if len(f.Options.Rules) == 0 {
		return ""
	}
	i := d.IntN(len(f.Options.Rules))
	story := fmt.Sprintf("git: %s loses the rule %+v", bundle, f.Options.Rules[i])
	f.Options.Rules = slices.Delete(f.Options.Rules, i, i+1)
	return story
}

func (d *draft) switchCorrection() string {
	bundle, f := d.anyFolder()
	f.Options.Correct = !f.Options.Correct
	return fmt.Sprintf("git: %s sets correctDrift to %t", bundle, f.Options.Correct)
}

// byHand lets change pick an edit to a live object, mostly one that is deployed.
func (d *draft) byHand(change func(name string, live *object) string) string {
	name := pick(d, slices.Concat(sorted(d.Live), sorted(d.Held), sorted(d.Held)))
	if d.Live[name] == nil {
		return ""
	}
	return change(name, d.Live[name])
}

func (d *draft) write(manager, name string, f field, value string) string {
	live := d.Live[name]
	before := live.Content[f.name]
	if live.set(f, value); live.Content[f.name] == before || value == "" && f.required {
		return ""
	}
	d.edits = append(d.edits, edit{name: name, manager: manager, field: f, value: value, reversed: live.Reversed})
	return fmt.Sprintf("%s: %s has %s set to %s", manager, name, f.name, cmp.Or(value, "nothing"))
}

func (d *draft) editField() string {
	return d.byHand(func(name string, _ *object) string {
		f := pick(d, kindOf(name).fields)
		return d.write(person, name, f, pick(d, f.values))
	})
}

func (d *draft) clearField() string {
	return d.byHand(func(name string, _ *object) string { return d.write(person, name, pick(d, kindOf(name).fields), "") })
}

func (d *draft) undoEdit() string {
	return d.byHand(func(name string, live *object) string {
		for _, f := range kindOf(name).fields {
			if held := d.Held[name]; held != nil && held.Applied[f.name] != "" && held.Applied[f.name] != live.Content[f.name] {
				return d.write(person, name, f, held.Applied[f.name])
			}
		}
		return ""
	})
}

func (d *draft) control() string {
	return d.byHand(func(name string, live *object) string {
		f := pick(d, slices.DeleteFunc(slices.Clone(kindOf(name).fields), func(f field) bool { return !f.scalar }))
		story := d.write(controller, name, f, pick(d, f.values))
		live.Controlled[f.name] = true
		return story
	})
}

func (d *draft) reverse() string {
	return d.byHand(func(name string, live *object) string {
		f, ok := kindOf(name).list()
		if !ok {
			return ""
		}
		live.Reversed = !live.Reversed
		d.edits = append(d.edits, edit{name: name, manager: person, field: f, value: live.Content[f.name], reversed: live.Reversed})
		return fmt.Sprintf("%s: %s has its list reversed: %t", person, name, live.Reversed)
	})
}

func (d *draft) unlabel() string {
	return d.byHand(func(name string, live *object) string {
		live.Labelled = false
		d.edits = append(d.edits, edit{name: name, manager: person, unlabel: true})
		return fmt.Sprintf("%s: %s loses the agent's label", person, name)
	})
}

func (d *draft) deleteByHand() string {
	return d.byHand(func(name string, _ *object) string {
		delete(d.Live, name)
		d.edits = append(d.edits, edit{name: name, remove: true})
		return "by hand: delete " + name
	})
}

func (d *draft) replace() string {
	return d.byHand(func(name string, live *object) string {
		if held := d.Held[name]; d.down == 0 && held != nil && !held.Left && d.Seen[held.Bundle].Options.Correct {
			return "" // The agent might create it first.
		}
		return d.build(edit{name: name, remove: true, create: pick(d, []content{maps.Clone(live.Content), d.anyContent(name)})})
	})
}

// createByHand makes a bystander, or brings back an object that is missing.
func (d *draft) createByHand() string {
	name := pick(d, append(sorted(d.Held), d.anyName(), d.anyName()))
	if d.Live[name] != nil {
		return ""
	}
	e := edit{name: name, create: d.anyContent(name)}
	if held := d.Held[name]; held != nil && d.IntN(2) == 0 {
		e.create = maps.Clone(held.Applied)
	}
	return d.build(e)
}

func (d *draft) build(e edit) string {
	e.labelled = d.IntN(2) == 0
	d.create(e.name, e.create, e.labelled)
	e.birth = d.Births
	d.edits = append(d.edits, e)
	return fmt.Sprintf("by hand: create %s %v, in place of another: %t, labelled: %t", e.name, e.create, e.remove, e.labelled)
}
