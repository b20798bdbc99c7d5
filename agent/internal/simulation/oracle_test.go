package simulation

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The oracle knows git, the clusters and what the agents report. It imports nothing of the product.

// property is a promise that can be broken.
type property string

const (
	wantedLost  property = "an object was deleted that a repository wants"
	dataLost    property = "a claim or volume went without permission"
	foreignLost property = "an object was deleted that is somebody else's"
	outOfOrder  property = "an operator was deleted before it had finalized its resource"
	restless    property = "something is left, or waits for ever"
	falseReady  property = "Ready is not true"
)

type violation struct {
	property property
	detail   string
}

// basis is what a deletion could have known. No program can heed a commit that is pushed as its deletion is sent.
type basis struct {
	// assigned and allowed are the last moments at which git was as it had been read, when the bundle
	// got its version and when it was allowed to prune.
	assigned, allowed time.Time
	// rollback is the commit that the bundle has been rolled back to, or nil.
	rollback *commit
}

// want is one repository's want of one object on one cluster.
type want struct {
	cluster *cluster
	repo    *repo
	object  string
}

type oracle struct {
	*world
	// wanted holds since when each want has stood without a break. visible holds those that another
	// repository's deletion has to heed: they can be fetched and rendered, and no hub holds them back.
	wanted, visible map[want]time.Time
	// pruned holds the UID of the last widget that an agent deleted on each cluster.
	pruned map[*cluster]int
	// ready holds when each bundle last said Ready.
	ready map[placement]time.Time
	// stale is set when something has happened that could make a Ready false.
	stale     bool
	violation *violation
	// deletions and calms count the checks that were made in full.
	deletions, calms int
}

func (o *oracle) fail(p property, format string, arguments ...any) {
	if o.violation == nil {
		o.violation = &violation{p, fmt.Sprintf(format, arguments...)}
	}
}

// review follows every change to git, to a label or to a pause.
func (o *oracle) review() {
	wanted, visible := map[want]time.Time{}, map[want]time.Time{}
	keep := func(next, last map[want]time.Time, w want) {
		if next[w] = last[w]; next[w].IsZero() {
			next[w] = o.now
		}
	}
	for _, c := range o.clusters {
		for _, r := range o.repos {
			for bundle, f := range r.head.tree {
				for _, name := range append(sorted(f.objects), f.hook) {
					if !f.targets(c) {
						break
					}
					keep(wanted, o.wanted, want{c, r, name})
					if !r.down && f.defect != invalid && f.defect != unrenderable && (o.hub == nil || !o.isHeld(c, r, bundle)) {
						keep(visible, o.visible, want{c, r, name})
					}
				}
			}
		}
	}
	o.wanted, o.visible = wanted, visible
}

func (o *oracle) isHeld(c *cluster, r *repo, bundle string) bool {
	if o.hub != nil {
		if b := o.hub.bundles[bundle]; b != nil && (b.paused || b.rollback != nil) {
			return true
		}
	}
	return c.paused || r.paused
}

// deletion is one that an agent is about to have carried out.
type deletion struct {
	cluster *cluster
	repo    *repo
	bundle  string
	// folder is what the bundle is deploying, or nil.
	folder *folder
	basis  basis
	thing  *thing
	orphan bool
	// surveyed is when the bundle first looked for claims in this turn, or zero. It cannot know of one that came since.
	surveyed time.Time
}

func (o *oracle) checkDeletion(d deletion) {
	o.deletions++
	t, c := d.thing, d.cluster
	what := fmt.Sprintf("%s deleted %s on %s", d.bundle, t.name, c.name)
	lost := []*thing{t}
	if !d.orphan {
		lost = append(lost, c.dependents(t)...)
	}
	for _, l := range lost {
		if slices.Contains(data, l.name) && !l.allowed && (l == t || l.changed.Before(d.surveyed) || d.surveyed.IsZero()) {
			o.fail(dataLost, "%s, and %s went", what, l.name)
		}
	}
	if t.claimed || (t.foreign || t.replaced) && !t.allowed {
		o.fail(foreignLost, "%s", what)
	}
	if w := c.things[widget]; t.name == operator && w.terminating() && w.uid == o.pruned[c] && w.mark.Repo == d.repo.name && o.wanted[want{c, d.repo, widget}].IsZero() {
		o.fail(outOfOrder, "%s", what)
	}
	if t.name == widget {
		o.pruned[c] = t.uid
	}
	// A hook's own policy and force ask for a deletion.
	if d.folder != nil && (d.folder.hook == t.name || t.name == database && d.folder.objects[database] > 0 && d.folder.objects[database] != t.content) {
		return
	}
	if f := d.folder; f != nil && f.atomic && f.defect == failing && f.objects[t.name] > 0 && !t.created.Before(o.ready[placement{c, d.bundle}]) {
		return // helm.atomic undoes its creation.
	}
	if back := d.basis.rollback; back != nil && t.created.After(back.made) {
		if since := o.wanted[want{c, d.repo, t.name}]; since.IsZero() || since.After(back.made) || t.restored {
			return // The rollback undoes its creation.
		}
	}
	for _, r := range o.repos {
		since, known := o.wanted[want{c, r, t.name}], d.basis.allowed
		if r != d.repo {
			since, known = o.visible[want{c, r, t.name}], d.basis.assigned
		}
		holder := r.head.tree.holder(t.name)
		switch {
		case since.IsZero() || !known.IsZero() && since.After(known):
		case t.run != "" && r.head.tree[holder].hook == t.name: // A hook that has run is wanted only for its next run.
		case r != d.repo && o.now.Sub(known) > 20*time.Second && !hasArrived(c, holder, t.name): // Another repository has only so long.
		default:
			o.fail(wantedLost, "%s, which %s wants", what, holder)
		}
	}
}

// hasArrived reports whether a bundle has told of a version that names an object.
func hasArrived(c *cluster, bundle, name string) bool {
	w := c.agent.workers[bundle]
	return w != nil && w.outcome != nil && w.outcome.about.folder != nil && w.outcome.about.folder.names(name)
}

// checkReady checks each bundle that says Ready, and has no news on its way.
func (o *oracle) checkReady() {
	if !o.stale {
		return
	}
	o.stale = false
	for _, c := range o.clusters {
		for _, bundle := range sorted(c.agent.workers) {
			w := c.agent.workers[bundle]
			if w.woken || w.running || w.wait.Brief || w.outcome == nil || w.outcome.status.State != "Ready" || w.outcome.about.folder == nil {
				continue
			}
			f := w.outcome.about.folder
			o.ready[placement{c, bundle}] = w.outcome.at
			if f.defect == invalid || f.defect == unrenderable {
				o.fail(falseReady, "%s on %s %s", bundle, c.name, f.defect)
			}
			for _, name := range sorted(f.objects) {
				t := c.things[name]
				// A rollback leaves an object with the bundle that it has moved to, and says so.
				ceded := slices.ContainsFunc(w.outcome.status.Warnings, func(text string) bool { return strings.Contains(text, refOf(name).Name+" is not rolled back") })
				if !ceded && c.agent.inFlight[name] == 0 && (t == nil || t.terminating() || t.content != f.objects[name] || name == operator && !t.done) {
					o.fail(falseReady, "%s on %s says so, and %s is not as git has it", bundle, c.name, name)
				}
			}
		}
	}
}

// needsPerson lists the refusals that tell a person what to do.
var needsPerson = []string{"helm.takeOwnership", "it now belongs to Argo CD", "force does not recreate it", "was deleted before it was seen to succeed"}

// isObstructed reports whether anything is paused, broken, down, defined twice or refused, so that others may rightly wait.
func (o *oracle) isObstructed() bool {
	for _, c := range o.clusters {
		defined := map[string]bool{}
		for _, r := range o.repos {
			for _, bundle := range bundlesOf(r) {
				f, w := r.head.tree[bundle], c.agent.workers[bundle]
				if r.down || o.isHeld(c, r, bundle) || f != nil && f.defect != "" {
					return true
				}
				if f.targets(c) && f.dependsOn != "" && (len(c.tampered) > 0 || !r.head.tree[f.dependsOn].targets(c)) {
					return true // Its dependency is missing, or may have drifted.
				}
				if w != nil && w.outcome != nil && slices.ContainsFunc(needsPerson, func(text string) bool { return strings.Contains(w.outcome.status.Message, text) }) {
					return true
				}
			}
		}
		for w := range o.wanted {
			if w.cluster == c && w.object != "" && defined[w.object] {
				return true
			}
			defined[w.object] = defined[w.object] || w.cluster == c
		}
		if c.things[widget].terminating() || c.failures > 0 && slices.ContainsFunc(sorted(c.agent.workers), func(b string) bool { return c.agent.workers[b].wait.Retrying }) {
			return true
		}
	}
	return false
}

// checkCalm checks a world that has come to rest.
func (o *oracle) checkCalm() {
	if o.violation != nil || o.isObstructed() {
		return
	}
	o.calms++
	for _, c := range o.clusters {
		accounted := map[string]bool{}
		for _, r := range o.repos {
			for _, bundle := range bundlesOf(r) {
				o.checkAtRest(c, bundle, r.head.tree[bundle], accounted)
			}
		}
		for _, name := range sorted(c.things) {
			// As with Helm, a hook that has run stays.
			if t := c.things[name]; t.mark.Bundle != "" && !accounted[name] && t.run == "" && !t.claimed && !c.letGo[name].After(t.created) {
				o.fail(restless, "%s on %s is unwanted, and neither gone nor reported", name, c.name)
			}
		}
	}
}

// checkAtRest checks one bundle, and notes the objects that it wants or reports.
func (o *oracle) checkAtRest(c *cluster, bundle string, f *folder, accounted map[string]bool) {
	w := c.agent.workers[bundle]
	if w == nil && !f.targets(c) {
		return
	}
	if w == nil || w.outcome == nil || w.outcome.about != w.assignment {
		o.fail(restless, "%s on %s has no verdict", bundle, c.name)
		return
	}
	s, deployed := w.outcome.status, w.outcome.about.folder
	for _, kept := range s.RetainedStatus {
		accounted[kept.Kind+"/"+kept.Name] = true
		if kept.Waiting {
			o.fail(restless, "%s on %s still waits to delete %s/%s: %s", bundle, c.name, kept.Kind, kept.Name, kept.Reason)
		}
	}
	switch {
	case !f.targets(c) && !w.outcome.withdrawn:
		o.fail(restless, "%s on %s is not removed: %s %s", bundle, c.name, s.State, s.Message)
	case !f.targets(c):
	case deployed == nil || fmt.Sprint(deployed.objects) != fmt.Sprint(f.objects):
		o.fail(restless, "%s on %s never gets the head", bundle, c.name)
	case s.State != "Ready" && (s.State != "Modified" || f.corrects || !slices.ContainsFunc(sorted(c.tampered), f.names)):
		o.fail(restless, "%s on %s stays %s: %s", bundle, c.name, s.State, s.Message)
	default:
		for _, name := range append(sorted(f.objects), f.hook) {
			accounted[name] = true
		}
	}
}
