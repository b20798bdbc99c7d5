package ui

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// ageNote is one reason why verdicts are old, and the repositories that it concerns.
type ageNote struct {
	heartbeat.Age

	repos []string
}

// ageNotes has one entry for each hub or agent that is silent, and one for all single passes, with the time of the oldest.
func (f *fleet) ageNotes() []ageNote {
	notes := map[heartbeat.Sender]ageNote{}
	for _, repo := range slices.Sorted(maps.Keys(f.ages)) {
		age := f.ages[repo]
		note, known := notes[age.Sender]
		if !known || age.AsOf.Before(note.AsOf) {
			note.Age = age
		}
		note.repos = append(note.repos, repo)
		notes[age.Sender] = note
	}
	return slices.SortedFunc(maps.Values(notes), func(a, b ageNote) int { return cmp.Compare(a.Sender, b.Sender) })
}

func (n ageNote) reposText() string {
	const few = 3
	named := n.repos[:min(len(n.repos), few)]
	return strings.Join(named, ", ") + andMore(len(n.repos)-len(named), "repo")
}

// expire withdraws the verdict of a cell whose hub or agent is silent.
func (c *cell) expire() {
	if !c.bundle.age.IsStale() {
		return
	}
	c.state, c.message = heartbeat.Stale, "It was last known as "+string(c.state)+"."
	c.status = &api.BundleDeploymentStatus{Commit: c.status.Commit, Since: c.status.Since, History: c.status.History}
}

// asOf counts everything as Stale if the age is.
func (t tally) asOf(age heartbeat.Age) (shown tally) {
	if !age.IsStale() {
		return t
	}
	shown.add(heartbeat.Stale, t.total())
	return shown
}
