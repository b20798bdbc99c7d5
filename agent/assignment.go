package agent

import (
	"crypto/rand"
	"reflect"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/depend"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

// assignment is what core decides from, together with what an executor renders from. It is never changed.
type assignment struct {
	core.Assignment
	source apply.Source
	// grant is the one that it comes from, under a hub.
	grant grantID
}

// terms are the parts of an assignment that git has no say in.
type terms struct {
	paused   bool
	account  *string
	mayPrune api.PruneScope
}

func (a *assignment) terms() terms {
	return terms{paused: a.Paused, account: a.Account, mayPrune: a.MayPrune}
}

// under returns a copy of the assignment with other terms. Its version stays.
func (a assignment) under(t terms) *assignment {
	a.Paused = t.paused
	a.Account = t.account
	a.MayPrune = t.mayPrune
	return &a
}

// enforcement returns an assignment to go by the record alone.
func enforcement(t terms) *assignment {
	return assignment{Assignment: core.Assignment{Version: "record"}}.under(t)
}

// removalAt returns an assignment of a new version, to remove a bundle that a commit does not have.
func removalAt(commit string, info api.CommitInfo, t terms) *assignment {
	return assignment{Assignment: core.Assignment{Goal: core.Remove, Version: rand.Text(), Commit: commit, Info: info}}.under(t)
}

// recipient is a cluster, with what else decides how it gets a repository's bundles.
type recipient struct {
	cluster   bundle.Cluster
	forceSync int64
	charts    bundle.ChartFetcher
	// copies is nil under a hub, where each grant brings its own.
	copies apply.CopySource
	// removal is what a bundle would get that the commit does not have.
	removal *assignment
}

// assignmentOf returns what a bundle asks of the cluster. One that is not meant for it is removed.
func (r recipient) assignmentOf(snapshot *poll.Snapshot, b *bundle.Bundle) *assignment {
	a := *r.removal
	deployment, err := snapshot.Deployment(b.Name, r.cluster, a.Paused, r.forceSync)
	if err == nil && deployment.Excluded {
		a.Deliberate = true
		return &a
	}
	a.Goal = core.Deploy
	a.Hold = nil
	a.Dir = b.Dir
	a.Warnings = b.Warnings
	a.Invalid = err
	if err == nil {
		a.Options = &deployment.Options
		a.Chart = deployment.Helm()
		a.source = apply.Source{Deployment: deployment, Copies: r.copies, Charts: r.charts}
	}
	return &a
}

// markCycles gives each bundle whose dependencies lead back to it an assignment that says so, and takes that from any other.
func markCycles(assignments map[string]*assignment) {
	dependent := map[string]bundle.Options{}
	for name, a := range assignments {
		if a.Options != nil && len(a.Options.DependsOn) > 0 {
			dependent[name] = *a.Options
		}
	}
	cycles := depend.Cycles(dependent)
	for name, a := range assignments {
		var cycle error
		if cycles[name] != nil {
			cycle = cycles[name]
		}
		if !reflect.DeepEqual(cycle, a.Cycle) {
			marked := *a
			marked.Cycle = cycle
			assignments[name] = &marked
		}
	}
}
