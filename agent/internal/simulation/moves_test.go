package simulation

import (
	"slices"
	"time"
)

// moves lists what people and accidents do to a world, each with its weight. One that does not apply does nothing.
var moves = []struct {
	weight int
	play   func(*world)
}{
	{8, (*world).addObject}, {4, (*world).fill}, {8, (*world).dropObject}, {8, (*world).moveObject}, {4, (*world).moveToOtherRepo},
	{3, (*world).renameBundle}, {3, (*world).removeBundle}, {5, (*world).addHook}, {2, (*world).retarget}, {1, (*world).makeTwin},
	{2, (*world).breakBundle}, {4, (*world).setOption}, {7, (*world).revert}, {2, (*world).relabel}, {3, (*world).pause}, {7, (*world).rollBack},
	{1, (*world).cutGit}, {4, (*world).crash}, {2, (*world).stall}, {2, (*world).failWrites}, {5, (*world).meddle}, {7, (*world).mend},
}

var labels = []string{"blue", "green"}

// deck returns the moves of one story, each as often as it is to be drawn. It lacks some and has many of
// others, because a fault that takes three moves of one kind seldom shows when all kinds get their share.
func (w *world) deck() []func(*world) {
	deck := []func(*world){(*world).addObject}
	for _, m := range moves {
		deck = append(deck, slices.Repeat([]func(*world){m.play}, m.weight*pick(w, []int{0, 0, 1, 1, 4}))...)
	}
	return deck
}

// someBundle returns a bundle that is in git. The name is empty if it finds none.
func (w *world) someBundle() (*repo, string) {
	r := pick(w, w.repos)
	if len(r.head.tree) == 0 {
		r = w.otherRepo(r)
	}
	return r, pick(w, sorted(r.head.tree))
}

func (w *world) editBundle(what string, edit func(t tree, name string)) {
	if r, name := w.someBundle(); name != "" {
		w.push(r, what, func(t tree) { edit(t, name) })
	}
}

func (t tree) open(bundle string) *folder {
	if t[bundle] == nil {
		t[bundle] = &folder{objects: map[string]int{}}
	}
	return t[bundle]
}

func (t tree) place(bundle, name string, version int) {
	t.drop(name)
	t.open(bundle).objects[name] = version
}

// homeOf returns the repository that has an object, or else any. So two seldom define one.
func (w *world) homeOf(name string) *repo {
	for _, r := range w.repos {
		if r.head.tree.holder(name) != "" && w.rand.IntN(10) > 0 {
			return r
		}
	}
	return pick(w, w.repos)
}

func (w *world) addObject() {
	name := pick(w, objects)
	r, names := w.homeOf(name), []string{name}
	if name == widget {
		names = append(names, operator)
	}
	w.push(r, "sets "+name, func(t tree) {
		for _, name := range names {
			bundle := t.holder(name)
			if bundle == "" {
				bundle = pick(w, bundlesOf(r))
			}
			t.place(bundle, name, 1+w.rand.IntN(3))
		}
	})
}

// fill gives a repository most of the objects that none has.
func (w *world) fill() {
	r := pick(w, w.repos)
	w.push(r, "adds objects", func(t tree) {
		for _, name := range objects {
			taken := slices.ContainsFunc(w.repos, func(r *repo) bool { return r.head.tree.holder(name) != "" })
			if !taken && w.rand.IntN(3) > 0 {
				t.place(pick(w, bundlesOf(r)), name, 1)
			}
		}
	})
}

func (w *world) dropObject() {
	w.editBundle("drops an object", func(t tree, bundle string) {
		name := pick(w, sorted(t[bundle].objects))
		if t.drop(name); name == widget {
			t.drop(operator)
		}
	})
}

func (w *world) moveObject() {
	if r, from := w.someBundle(); from != "" && len(r.head.tree[from].objects) > 0 {
		name := pick(w, sorted(r.head.tree[from].objects))
		w.push(r, "moves "+name, func(t tree) { t.place(pick(w, bundlesOf(r)), name, t[from].objects[name]) })
	}
}

func (w *world) otherRepo(r *repo) *repo {
	return w.repos[(slices.Index(w.repos, r)+1+w.rand.IntN(len(w.repos)-1))%len(w.repos)]
}

func (w *world) moveToOtherRepo() {
	if r, from := w.someBundle(); from != "" && len(r.head.tree[from].objects) > 0 {
		name, to := pick(w, sorted(r.head.tree[from].objects)), w.otherRepo(r)
		w.push(to, "takes "+name, func(t tree) { t.place(pick(w, bundlesOf(to)), name, r.head.tree[from].objects[name]) })
		w.run(w.rand.IntN(2)*w.rand.IntN(200), 20*time.Second)
		w.push(r, "gives up "+name, func(t tree) { t.drop(name) })
	}
}

func (w *world) renameBundle() {
	r, from := w.someBundle()
	if to := pick(w, bundlesOf(r)); from != "" && r.head.tree[to] == nil {
		w.push(r, "renames "+from, func(t tree) {
			t[to] = t[from]
			t[to].dependsOn = ""
			delete(t, from)
		})
	}
}

func (w *world) removeBundle() {
	w.editBundle("removes a bundle", func(t tree, name string) { delete(t, name) })
}

func (w *world) addHook() {
	name := pick(w, hooks)
	r := w.homeOf(name)
	w.push(r, "makes "+name+" a hook", func(t tree) {
		t.drop(name)
		f := t.open(pick(w, bundlesOf(r)))
		f.hook, f.event = name, pick(w, []string{"pre", "post"})
		if kindOf(name) == "Job" && w.rand.IntN(4) == 0 {
			f.event += "-delete"
		}
	})
}

func (w *world) retarget() {
	w.editBundle("changes targets", func(t tree, name string) { t[name].target = pick(w, append([]string{""}, labels...)) })
}

// makeTwin gives a bundle's objects to the blue clusters, and has another repository give them to the green ones.
func (w *world) makeTwin() {
	r, name := w.someBundle()
	if name == "" {
		return
	}
	to := w.otherRepo(r)
	w.push(to, "adds a twin of "+name, func(t tree) {
		twin := pick(w, bundlesOf(to))
		t.open(twin).target = labels[1]
		for object, version := range r.head.tree[name].objects {
			t.place(twin, object, version)
		}
	})
	w.push(r, "narrows "+name, func(t tree) { t[name].target = labels[0] })
}

func (w *world) breakBundle() {
	w.editBundle("breaks a bundle", func(t tree, name string) {
		f := t[name]
		f.defect = pick(w, []defect{invalid, unrenderable, rejected})
		if f.hook != "" && w.rand.IntN(3) > 0 {
			f.defect, f.atomic = failing, w.rand.IntN(2) == 0
		}
	})
}

func (w *world) setOption() {
	w.editBundle("changes an option", func(t tree, name string) {
		switch f, other := t[name], pick(w, sorted(t)); {
		case other < name: // So there is no cycle.
			f.dependsOn = other
		case other == name:
			f.corrects = !f.corrects
		default:
			f.atomic = !f.atomic
		}
	})
}

func (w *world) revert() {
	if r, _ := w.someBundle(); r.head.parent != nil {
		w.push(r, "reverts "+r.head.id, func(t tree) {
			clear(t)
			for name, f := range r.head.parent.tree {
				t[name] = f
			}
		})
	}
}

func (w *world) relabel() {
	c := pick(w, w.clusters)
	c.label = labels[1-slices.Index(labels, c.label)]
	w.tell("%s is relabelled %s", c.name, c.label)
	if w.changedSettings(); w.hub == nil { // Its labels are flags.
		c.restart()
	}
}

func (w *world) changedSettings() {
	w.oracle.review()
	if w.hub != nil {
		w.hub.changed()
	}
}

func (w *world) setPaused(r *repo, paused bool) {
	r.paused = paused
	w.tell("GitRepo %s: paused=%t", r.name, paused)
	if w.changedSettings(); w.hub == nil {
		for _, c := range w.clusters {
			c.agent.pause(r)
		}
	}
}

func (w *world) pause() {
	r, name := w.someBundle()
	switch c, what := pick(w, w.clusters), w.rand.IntN(3); {
	case w.hub == nil || what == 0:
		w.setPaused(r, !r.paused)
	case what == 1:
		c.paused = !c.paused
		w.tell("Cluster %s: paused=%t", c.name, c.paused)
	case w.hub.bundles[name] != nil:
		b := w.hub.bundles[name]
		b.paused = !b.paused
		w.tell("Bundle %s: paused=%t", name, b.paused)
	}
	w.changedSettings()
}

func (w *world) rollBack() {
	if _, name := w.someBundle(); w.hub != nil && w.hub.bundles[name] != nil && len(w.hub.bundles[name].revisions) > 1 {
		b := w.hub.bundles[name]
		b.rollback = pick(w, b.revisions[1:min(3, len(b.revisions))])
		w.tell("%s is rolled back to %s", name, b.rollback.id)
		w.changedSettings()
	}
}

func (w *world) cutGit() {
	r := pick(w, w.repos)
	r.down = true
	w.tell("the git server of %s stops answering", r.name)
	w.oracle.review()
}

func (c *cluster) restart() {
	c.agent.dead = true
	c.startAgent()
}

func (w *world) crash() {
	if c := pick(w, w.clusters); w.hub == nil || w.rand.IntN(3) > 0 {
		w.tell("the agent of %s crashes", c.name)
		c.restart()
	} else {
		w.tell("the hub crashes")
		w.hub.restart()
	}
}

// stall freezes a leader. One that outlasts its Lease wakes up beside its successor, and runs on until it notices.
func (w *world) stall() {
	c, short := pick(w, w.clusters), time.Duration(1+w.rand.IntN(8))*time.Second
	switch old, what := c.agent, w.rand.IntN(3); {
	case what == 0 && w.hub != nil:
		w.tell("the hub stalls for %s", short)
		w.hub.frozenUntil = w.now.Add(short)
	case what == 1:
		w.tell("the agent of %s stalls for %s", c.name, short)
		old.frozenUntil = w.now.Add(short)
	default:
		w.tell("the agent of %s stalls past its Lease", c.name)
		old.frozenUntil, old.deposed = w.now.Add(15*time.Second+short), true
		c.startAgent()
		c.agent.frozenUntil = w.now.Add(15 * time.Second)
		w.after(40*time.Second, nil, func() { old.dead = true })
	}
}

func (w *world) failWrites() {
	c := pick(w, w.clusters)
	c.failures = 1 + w.rand.IntN(2)
	w.tell("the next %d writes on %s get no answer", c.failures, c.name)
}

// meddle is what other people and tools do on a cluster.
func (w *world) meddle() {
	c := pick(w, w.clusters)
	name, config := pick(w, sorted(c.things)), pick(w, configMaps)
	t := c.things[config]
	switch what := w.rand.IntN(8); {
	case what == 0 && slices.Contains(objects, name) && c.things[name].run == "":
		w.tell("somebody deletes %s on %s", name, c.name)
		c.delete(name, false)
		c.tampered[name] = true
	case what == 1 && t != nil:
		w.tell("somebody edits %s on %s", config, c.name)
		c.edit(config, func(t *thing) { t.content = 0 })
		c.tampered[config] = true
	case what == 2 && t != nil && t.run == "":
		w.tell("somebody replaces %s on %s", config, c.name)
		replacement := c.create(config)
		replacement.replaced = true
		c.put(replacement)
		c.tampered[config] = true
	case what == 3 && t != nil:
		w.tell("Argo CD claims %s on %s", config, c.name)
		c.edit(config, func(t *thing) { t.claimed = true })
	case what == 4 && !w.hasNamed(config) && t == nil:
		w.tell("somebody creates %s on %s", config, c.name)
		created := c.create(config)
		created.foreign = true
		c.put(created)
	case what == 5 && c.things[scratch] != nil && c.things[scratchClaim] == nil:
		w.tell("somebody creates %s in %s on %s", scratchClaim, scratch, c.name)
		c.put(c.create(scratchClaim))
	case what > 5 && name != "" && (slices.Contains(data, name) || c.things[name].foreign):
		w.tell("somebody allows pruning %s on %s", name, c.name)
		c.edit(name, func(t *thing) { t.allowed = true })
	}
}

// mend ends every pause, outage, defect, rollback and clash.
func (w *world) mend() {
	for _, c := range w.clusters {
		if c.paused {
			w.tell("Cluster %s: paused=false", c.name)
		}
		c.paused, c.failures = false, 0
		if c.things[widget].terminating() && c.things[operator] == nil {
			w.tell("somebody takes the finalizer off %s on %s", widget, c.name)
			c.erase(widget)
		}
	}
	for i, r := range w.repos {
		if r.paused {
			w.setPaused(r, false)
		}
		if r.down {
			w.tell("the git server of %s is back", r.name)
			r.down = false
			w.pollSoon(r)
		}
		w.push(r, "mends it", func(t tree) {
			for _, f := range t {
				f.defect = ""
				if other := t[f.dependsOn]; other == nil || other.target != "" {
					f.dependsOn = ""
				}
			}
			for _, earlier := range w.repos[:i] {
				t.yieldTo(earlier.head.tree)
			}
		})
	}
	if w.hub != nil {
		for _, name := range sorted(w.hub.bundles) {
			if b := w.hub.bundles[name]; b.paused || b.rollback != nil {
				w.tell("%s is no longer paused or rolled back", name)
				b.paused, b.rollback = false, nil
			}
		}
	}
	w.changedSettings()
}

// yieldTo drops the objects that another repository can give to the same cluster.
func (t tree) yieldTo(other tree) {
	for _, name := range slices.Concat(objects, hooks) {
		ours, theirs := t[t.holder(name)], other[other.holder(name)]
		if ours != nil && theirs != nil && (ours.target == "" || theirs.target == "" || ours.target == theirs.target) {
			t.drop(name)
		}
	}
}
