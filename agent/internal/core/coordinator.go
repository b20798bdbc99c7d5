package core

import (
	"maps"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/depend"
)

// Coordinator knows which of an agent's bundles hold and want each object, across repositories.
// The methods in this file change it, and return the bundles that need another turn for that.
// It is not safe for concurrent use.
type Coordinator struct {
	repos map[string]*repository
	// stakes leaves out the API group, because one object can have a name in several. Each list is in the order of arrival.
	stakes map[groupless][]stake
	// expectant and dependents hold the bundles whose peers have those fields set.
	expectant, dependents map[object.Owner]bool
}

type groupless struct{ kind, namespace, name string }

func keyOf(id object.ID) groupless { return groupless{id.Kind, id.Namespace, id.Name} }

type stake struct {
	group string
	*member
}

type repository struct {
	members map[string]*member
	// pending, unknown, busy and finalizing hold the names of the bundles that are so.
	pending, unknown, busy, finalizing map[string]bool
	// progress counts the applies that succeeded.
	progress int
	// loaded is set once its records are known. polled is when its last finished poll began.
	loaded        bool
	polled        time.Time
	runsAsDefault bool
}

type member struct {
	*Peer
	// assigned is the version of its newest assignment, and namesAccount says that this has a ServiceAccount.
	assigned     string
	namesAccount bool
	// shared holds the objects that another bundle has a stake in too. nudges counts the changes to those stakes.
	shared map[object.ID]bool
	nudges int
}

// NewCoordinator returns a coordinator without repositories.
func NewCoordinator() *Coordinator {
	return &Coordinator{
		repos: map[string]*repository{}, stakes: map[groupless][]stake{},
		expectant: map[object.Owner]bool{}, dependents: map[object.Owner]bool{},
	}
}

// Expect announces a repository. From now on a deletion in another waits for its first poll.
func (c *Coordinator) Expect(name string) {
	if c.repos[name] == nil {
		c.repos[name] = &repository{
			members: map[string]*member{},
			pending: map[string]bool{}, unknown: map[string]bool{}, busy: map[string]bool{}, finalizing: map[string]bool{},
		}
	}
}

// Loaded says that all of a repository's recorded bundles have been entered.
func (c *Coordinator) Loaded(name string) {
	c.Expect(name)
	c.repos[name].loaded = true
}

// Polled says that a poll which began at a time has ended, and that its assignments have been made.
func (c *Coordinator) Polled(name string, began time.Time) []object.Owner {
	c.Expect(name)
	c.repos[name].polled = began
	var woken []object.Owner
	for owner := range c.expectant {
		if owner.Repo != name && c.member(owner).awaitsPolls {
			woken = append(woken, owner)
		}
	}
	return woken
}

// Forget drops a repository that is no longer served, with its bundles.
func (c *Coordinator) Forget(name string) (woken []object.Owner) {
	if repo := c.repos[name]; repo != nil {
		for _, m := range repo.members {
			woken = append(woken, c.Remove(m.Owner)...)
		}
		delete(c.repos, name)
	}
	return slices.AppendSeq(woken, maps.Keys(c.expectant))
}

// Assign says that a bundle has a new assignment. If that has another version, what the bundle wants
// is not known until it has looked at it. All bundles of one commit must be assigned before any takes a turn.
func (c *Coordinator) Assign(owner object.Owner, a Assignment) []object.Owner {
	m := c.member(owner)
	m.assigned = a.Version
	m.namesAccount = a.Account != nil && *a.Account != ""
	p := *m.Peer
	if a.Options != nil {
		p.labels = a.Options.Labels
	}
	p.leaving = a.Goal == Remove && a.Hold == nil
	p.behind = a.Behind
	return c.Update(&p)
}

// Update enters what a bundle has to tell.
func (c *Coordinator) Update(p *Peer) (woken []object.Owner) {
	c.Expect(p.Owner.Repo)
	repo, name := c.repos[p.Owner.Repo], p.Owner.Bundle
	m := repo.members[name]
	if m == nil {
		m = &member{Peer: &Peer{Owner: p.Owner}, shared: map[object.ID]bool{}}
		repo.members[name] = m
	}
	if p.Version != m.assigned {
		p = p.unrendered()
	}
	before := m.Peer
	m.Peer = p
	mark(repo.pending, name, p.Certainty == Pending)
	mark(repo.unknown, name, p.Certainty == Unknown)
	mark(repo.busy, name, p.busy())
	mark(repo.finalizing, name, len(p.Finalizing) > 0)
	mark(c.expectant, p.Owner, p.expectant)
	mark(c.dependents, p.Owner, len(p.dependsOn) > 0)
	repo.progress += max(0, p.applies-before.applies)
	repo.runsAsDefault = !m.namesAccount && (repo.runsAsDefault || p.runsAsDefault)

	woken = slices.Concat(c.restake(m, before), c.dependentsOf(before, p), c.waitersFor(repo, before, p))
	return slices.DeleteFunc(woken, func(owner object.Owner) bool { return owner == p.Owner })
}

// Remove drops a bundle of which nothing is left.
func (c *Coordinator) Remove(owner object.Owner) []object.Owner {
	gone := &Peer{Owner: owner, Version: c.member(owner).assigned, leaving: true}
	gone.Certainty = Known
	gone.Attempted = true
	woken := c.Update(gone)
	delete(c.repos[owner.Repo].members, owner.Bundle)
	return woken
}

func mark[K comparable](set map[K]bool, key K, member bool) {
	if member {
		set[key] = true
	} else {
		delete(set, key)
	}
}

// restake brings the index up to date with a member's peer. It returns the bundles that share an object whose claims have changed.
func (c *Coordinator) restake(m *member, before *Peer) (woken []object.Owner) {
	sameStakes := m.sameStakes(before)
	if sameStakes && m.sameStanding(before) {
		return nil
	}
	if !sameStakes {
		for id := range m.stakes() {
			if !before.hasStake(id) {
				c.addStake(m, id)
			}
		}
	}
	for id := range m.shared {
		changed := before.wants(id) != m.wants(id) || before.holds(id) != m.holds(id) || before.lists(id) != m.lists(id) || before.Certainty != m.Certainty
		if !changed && m.sameStanding(before) {
			continue
		}
		for _, other := range c.on(id) {
			woken = append(woken, other.Owner)
			if changed && other != m {
				other.nudges++
			}
		}
	}
	if !sameStakes {
		for id := range before.stakes() {
			if !m.hasStake(id) {
				c.dropStake(m, id)
			}
		}
	}
	return woken
}

func (c *Coordinator) addStake(m *member, id object.ID) {
	if own := (stake{id.Group, m}); !slices.Contains(c.stakes[keyOf(id)], own) {
		c.stakes[keyOf(id)] = append(c.stakes[keyOf(id)], own)
		c.noteSharing(id)
	}
}

func (c *Coordinator) dropStake(m *member, id object.ID) {
	key := keyOf(id)
	c.stakes[key] = slices.DeleteFunc(c.stakes[key], func(s stake) bool { return s == stake{id.Group, m} })
	if len(c.stakes[key]) == 0 {
		delete(c.stakes, key)
	}
	delete(m.shared, id)
	c.noteSharing(id)
}

func (c *Coordinator) noteSharing(id object.ID) {
	members := c.on(id)
	for _, m := range members {
		mark(m.shared, id, len(members) > 1)
	}
}

// dependentsOf returns the bundles that may be waiting for one whose state has changed.
func (c *Coordinator) dependentsOf(before, after *Peer) (woken []object.Owner) {
	if before.verdict() == after.verdict() && before.leaving == after.leaving && maps.Equal(before.labels, after.labels) {
		return nil
	}
	selects := func(d bundle.Dependency) bool {
		return depend.Selects(d, after.Owner.Bundle, after.labels) || depend.Selects(d, before.Owner.Bundle, before.labels)
	}
	for owner := range c.dependents {
		if slices.ContainsFunc(c.member(owner).dependsOn, selects) {
			woken = append(woken, owner)
		}
	}
	return woken
}

// waitersFor returns the bundles that may be waiting for a repository. They are woken when its last
// render or its last apply ends, and after that for each change, so that a commit wakes each only twice.
func (c *Coordinator) waitersFor(repo *repository, before, after *Peer) (woken []object.Owner) {
	changed := !before.sameStakes(after) || !before.sameStanding(after)
	rendered := before.Certainty == Pending && after.Certainty != Pending && len(repo.pending) == 0
	if !rendered && (!changed || len(repo.busy) > 0) {
		return nil
	}
	for owner := range c.expectant {
		if owner.Repo == after.Owner.Repo || c.member(owner).prunes {
			woken = append(woken, owner)
		}
	}
	return woken
}
