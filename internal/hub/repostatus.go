package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// repoSums sums up each GitRepo's bundles.
type repoSums struct {
	*Hub
	pace pace[api.GitRepoStatus]
}

func repoNews(s api.GitRepoStatus) api.GitRepoStatus {
	s.Summary, s.Conditions, s.Display = api.Summary{}, nil, api.GitRepoDisplay{State: s.Display.State, Held: s.Display.Held}
	s.RetainedStatus, s.Heartbeats = nil, nil
	return s
}

func (h *Hub) addRepoStatus(mgr manager.Manager) error {
	r := &repoSums{Hub: h, pace: pace[api.GitRepoStatus]{perCluster: sumRest, news: repoNews}}
	return newController(mgr, "repo-status", 2).For(&api.GitRepo{}).
		WatchesRawSource(h.looks.repos.source()).Watches(&api.Bundle{}, affects(repoOfBundle)).
		Watches(&api.BundleDeployment{}, affects(repoOfDeployment), builder.WithPredicates(leftoversChange())).
		Complete(reconciler(r.sumRepo))
}

// sumRepo names a commit only once every Bundle's status has caught up with it. Whoever reads the
// GitRepo first therefore never takes an older rollout for that commit's.
func (h *repoSums) sumRepo(ctx context.Context, k key) (time.Duration, error) {
	repo, err := h.hubRepo(ctx, k)
	l := h.looks.byRepo.get(k)
	switch {
	case repo != nil && shardOf(repo) != h.Shard:
		return 0, h.awaitShard(ctx, repo)
	case repo == nil || l == nil:
		h.pace.until.drop(k)
		return 0, err
	}
	bundles, err := h.bundlesOf(ctx, k)
	if err != nil {
		return 0, err
	}
	var sum status.Sum
	var holds []api.Hold
	caughtUp, found, unfinished := true, 0, map[string]string{}
	for _, b := range bundles {
		holds = append(holds, request.Holds(&b)...)
		current := b.Status
		handled := h.looks.handled.get(client.ObjectKeyFromObject(&b))
		if handled != nil {
			current = handled.status
		}
		if caughtUp = caughtUp && handled != nil && handled.head == l.head; l.head != nil && l.head.Bundles[b.Name] != nil {
			found++
		}
		if why := status.Unfinished(current); why != "" {
			unfinished[b.Name] = why
		}
		if sum.Merge(current.Summary); current.Error != "" {
			sum.Add(api.NonReadyResource{Name: b.Name, BundleState: api.ErrApplied, Reason: api.WaitFix, Message: current.Error})
		}
	}
	removals, err := h.deployments(ctx, client.MatchingFields{byLeftovers: k.String()})
	if err != nil {
		return 0, err
	}
	s := status.Repo{URL: repo.Spec.Repo, Generation: l.repo.Generation, Commit: l.commit, Summary: sum.Summary(), Retained: leftoversOf(removals)}
	s.Unfinished = unfinished
	if l.err != nil {
		s.Error = l.err.Error()
	}
	if l.head != nil {
		if s.Warnings = slices.Concat(ignoredFields(repo.Spec), l.head.Warnings); l.head.commit == l.commit {
			s.CommitInfo = l.head.info
		}
		if l.err == nil && (!caughtUp || found < len(l.head.Bundles)) {
			return 0, nil
		}
		if s.Summary.DesiredReady == 0 && found > 0 {
			s.Warnings = append(s.Warnings, noClusters(repo))
		}
	}
	slices.SortStableFunc(holds, func(a, b api.Hold) int { return strings.Compare(a.Name, b.Name) })
	s.Held = held(repo, holds...)
	wanted := s.Status()
	wanted.Shard, wanted.Conditions = h.Shard, status.Stamp(wanted.Conditions, repo.Status.Conditions, s.Generation)
	wanted.Heartbeats = heartbeat.OfShard(h.Shard).Stamp(wanted, repo.Status, time.Now())
	rest, err := h.pace.set(ctx, h.Hub, repo, &repo.Status, wanted)
	return rest, client.IgnoreNotFound(err)
}

func noClusters(repo *api.GitRepo) string {
	if len(repo.Spec.Targets) == 0 {
		return fmt.Sprintf("no cluster is targeted: without targets, the GitRepo goes to the ClusterGroup %s/default", repo.Namespace)
	}
	return fmt.Sprintf("no cluster is targeted: the targets match no Cluster in namespace %s", repo.Namespace)
}

func ignoredFields(spec api.GitRepoSpec) (warnings []string) {
	if spec.OCIRegistrySecret != "" {
		warnings = append(warnings, "ociRegistrySecret has no effect: the hub stores no manifests")
	}
	if spec.ImageScanInterval != "" || len(spec.ImageScanCommit) > 0 {
		warnings = append(warnings, "imageScanInterval and imageScanCommit have no effect: image scans are not supported")
	}
	return warnings
}
