package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Progress says how far a rollout has come.
type Progress struct {
	// Phase is the worst of the steps' phases.
	Phase api.RolloutPhase
	// Commit is the repository's. It is empty until that is the commit that was asked for.
	Commit string
	// Steps has one entry for each bundle, or one for the repository while that is in the way.
	Steps []Step
	// Untargeted is set if the rollout is complete only because no cluster is to get anything.
	Untargeted bool
}

// Step is the progress of one bundle or repository.
type Step struct {
	Target Target
	Phase  api.RolloutPhase
	// Detail can quote git and clusters. It changes only when the status does.
	Detail string
	// Untargeted is set for a bundle that is in git, and that no cluster is to have.
	Untargeted bool
}

// phases runs from best to worst.
var phases = []api.RolloutPhase{api.Complete, api.Held, api.Progressing, api.RollingBack, api.RolledBack, api.Stalled, api.Failed}

// Failed reports whether the rollout has ended, or stopped, short of its commit.
func (p Progress) Failed() bool {
	return p.Phase == api.Failed || p.Phase == api.Stalled || p.Phase == api.RolledBack
}

// ReadProgress reads the target's rollout. A status that is about an older spec, or about another commit
// than the one given, counts as Progressing. The commit may be abbreviated, or empty for any.
// c must not be a cache, which can hold a newer GitRepo beside older bundles.
func ReadProgress(ctx context.Context, c client.Reader, t Target, commit string) (p Progress, err error) {
	if commit, err = parseCommit(commit); err != nil {
		return p, err
	}
	s, err := load(ctx, c, t)
	if err != nil {
		return p, err
	}
	if strings.HasPrefix(s.repo.Status.Commit, commit) {
		p.Commit = s.repo.Status.Commit
	}
	step := Step{Target: Target{Kind: Repo, Namespace: t.Namespace, Name: s.repo.Name}}
	if step.Phase, step.Detail = repoProgress(s.repo, commit); step.Phase == api.Complete {
		if p.Steps, err = s.steps(ctx, c); err != nil {
			return p, err
		}
		desired := s.repo.Status.Summary.DesiredReady
		if len(p.Steps) == 0 && desired > 0 || s.standalone() && len(p.Steps) < desired {
			step.Phase, step.Detail = api.Progressing, "waiting for its bundles to report"
		} else if left, waits := awaitedRemoval(s.repo.Status); waits && t.Kind == Repo && s.standalone() {
			step.Phase, step.Detail = api.Held, left
		}
	}
	if step.Phase != api.Complete || len(p.Steps) == 0 {
		step.Untargeted = step.Phase == api.Complete
		p.Steps = append(p.Steps, step)
	}
	p.Phase = slices.MaxFunc(p.Steps, func(a, b Step) int { return slices.Index(phases, a.Phase) - slices.Index(phases, b.Phase) }).Phase
	p.Untargeted = !slices.ContainsFunc(p.Steps, func(s Step) bool { return !s.Untargeted })
	return p.withAge(ctx, c, s.repo)
}

// repoProgress is Complete once the repository's bundles are about the wanted commit and spec.
func repoProgress(repo *api.GitRepo, commit string) (api.RolloutPhase, string) {
	s := repo.Status
	switch {
	case repo.DeletionTimestamp != nil:
		return api.Failed, "it is being deleted"
	case s.ObservedGeneration != repo.Generation:
		return api.Progressing, "waiting for a hub or an agent to read its spec"
	case s.Error != "" && strings.HasPrefix(s.Commit, commit):
		return api.Failed, s.Error
	case s.Error != "":
		return api.Progressing, fmt.Sprintf("waiting for commit %s; the last fetch failed: %s", status.Abbreviate(commit), s.Error)
	case s.Commit == "":
		return api.Progressing, "waiting for the first fetch"
	case !strings.HasPrefix(s.Commit, commit):
		return api.Progressing, fmt.Sprintf("waiting for commit %s; it is at %s", status.Abbreviate(commit), status.Abbreviate(s.Commit))
	}
	return api.Complete, "it has no bundles at " + status.Abbreviate(s.Commit)
}

// awaitedRemoval names what a bundle that has left git has yet to delete. Without a hub, only the repository still tells of it.
func awaitedRemoval(s api.GitRepoStatus) (message string, waits bool) {
	return status.AwaitedRemoval(api.BundleDeploymentStatus{RetainedStatus: s.RetainedStatus})
}

func (s subject) steps(ctx context.Context, c client.Reader) (steps []Step, err error) {
	if s.standalone() {
		deployments, err := s.deployments(ctx, c)
		for _, d := range deployments {
			phase, detail := deploymentProgress(d)
			steps = append(steps, Step{Target: Target{Kind: Bundle, Namespace: s.Namespace, Name: d.Spec.Bundle}, Phase: phase, Detail: detail})
		}
		return steps, err
	}
	bundles, err := s.bundles(ctx, c)
	for _, b := range bundles {
		phase, detail := bundleProgress(b)
		revision, _ := current(b)
		untargeted := phase == api.Complete && b.Status.Rollout.Clusters == 0 && !revision.Removed
		if untargeted {
			detail = "no cluster is targeted"
		}
		steps = append(steps, Step{Target: Target{Kind: Bundle, Namespace: s.Namespace, Name: b.Name}, Phase: phase, Detail: detail, Untargeted: untargeted})
	}
	return steps, err
}

func bundleProgress(b api.Bundle) (api.RolloutPhase, string) {
	s, r := b.Status, b.Status.Rollout
	revision, _ := current(b)
	back := r.Phase == api.RollingBack || r.Phase == api.RolledBack ||
		r.Phase != api.Complete && (revision.Failure != "" || b.Spec.Rollback != nil && b.Spec.Rollback.From == s.Commit)
	switch {
	case s.ObservedGeneration != b.Generation || !slices.Contains(phases, r.Phase):
		return api.Progressing, "waiting for the hub to read its spec"
	case r.Phase == api.Failed:
		return api.Failed, cmp.Or(s.Error, r.WaitingFor)
	case r.Commit != s.Commit && !back:
		return api.Progressing, "waiting for the hub to start on commit " + status.Abbreviate(s.Commit)
	}
	detail := status.Progress(r)
	if revision.Removed && !back {
		detail = "removed from git by " + status.Abbreviate(s.Commit)
	}
	if revision.Failure != "" && !strings.Contains(r.WaitingFor, revision.Failure) {
		detail += fmt.Sprintf("; %s failed: %s", status.Abbreviate(s.Commit), revision.Failure)
	}
	if r.WaitingFor != "" {
		detail += "; waiting for " + r.WaitingFor
	}
	if r.Phase == api.Held && slices.ContainsFunc(request.Rollbacks(&b, s.Commit), func(r api.ActionRequest) bool { return r.Cluster != "" }) {
		return api.RolledBack, detail // It will not reach that cluster, however long one waits.
	}
	return r.Phase, detail
}

func deploymentProgress(d api.BundleDeployment) (api.RolloutPhase, string) {
	s := d.Status
	detail := string(cmp.Or(s.State, api.Pending))
	if s.Commit != "" {
		detail += " at " + status.Abbreviate(s.Commit)
	}
	if s.Message != "" {
		detail += ": " + s.Message
	}
	if difference := status.Difference(status.StandingOf(&d, nil)); difference != "" {
		detail += "; it " + difference
	}
	switch {
	case status.HasFailed(s):
		return api.Failed, detail
	case isHeld(d):
		return api.Held, detail
	case s.State == api.Ready || s.State == api.Modified:
		return api.Complete, detail
	}
	return api.Progressing, detail
}
