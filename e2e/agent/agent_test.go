// Package agent tests the agent as a daemon and as an operator meets it. The verdict on single
// objects is the subject of package verdict.
package agent

import (
	"sync"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// TestAlone has a control plane to itself, and takes its steps in order: they start from an empty
// cluster, count every request, and end by deleting a definition.
func TestAlone(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, controlplane.Options{})
	for _, step := range []story{
		{"agents start together on an empty cluster", agentsStartTogether},
		{"idle with flags", idleWithFlags},
		{"idle with GitRepos", idleWithGitRepos},
		{"deleting the definition deletes nothing", definitionDeleted},
	} {
		t.Run(step.name, func(t *testing.T) { step.tell(newSite(t, cluster)) })
	}
}

// TestShared gives each story its own namespaces on one control plane with a simulated node.
func TestShared(t *testing.T) {
	t.Parallel()
	cluster, node := harness.StartClusterWithNode(t)
	first := newSite(t, cluster)
	first.run("agent", "--once") // It installs the definitions.

	// The stories mostly wait, so more of them run at once than t.Parallel would allow.
	var running sync.WaitGroup
	places := make(chan struct{}, 6)
	for _, s := range []story{
		{"a standby takes over", standbyTakesOver},
		{"a chart server that never answers", silentChartServer},
		{"a webhook that never answers", silentWebhook},
		{"correction backs off", correctionBacksOff},
		{"a busy field under a rule", busyIgnoredField},
		{"a preview of a commit that lifts an objection", previewOfLiftedObjection},
		{"restarts are not healthy", restartsAreNotHealthy},
		{"each failure has its cause", causesAreNamed},
		{"a namespace that may not be watched", namespaceWithoutWatch},
		{"dependsOn waits for health", dependsOnHealth},
		{"dependsOn across repositories", dependsOnOtherRepository},
		{"dependsOn names a cycle", dependsOnCycle},
		{"ignore.conditions", ignoredConditions},
		{"old config outlives the rollout", configOutlivesRollout},
		{"a definition and its instance in one pass", definitionAndInstance},
		{"force keeps a StatefulSet's claims", forceKeepsClaims},
		{"an owned claim keeps its owner and its definition", ownedClaim},
		{"a claim keeps its namespace", claimKeepsNamespace},
		{"no field is cleared for a policy", policyClearsNothing},
		{"a move between GitRepos", moveBetweenGitRepos},
		{"the agent does not prune itself", agentKeepsItself},
		{"signatures are required", signaturesAreRequired},
		{"a signed tag, with flags", signedTagWithFlags},
		{"a GitRepo from creation to deletion", gitRepoLifecycle},
		{"a GitRepo with keepResources", gitRepoKeepsResources},
		{"a GitRepo takes the place of flags", gitRepoReplacesFlags},
		{"flags yield to a GitRepo", flagsYieldToGitRepo},
		{"dropped flags are not Ready", droppedFlagsAreNotReady},
		{"a GitRepo with rotated credentials", gitRepoCredentials},
		{"GitRepos of one URL share a download", gitReposOfOneURL},
		{"a private remote base", privateRemoteBase},
		{"downstreamResources", downstreamResources},
		{"downstreamResources shared and from Fleet", sharedCopies},
		{"a GitRepo deployed from git", gitRepoFromGit},
		{"a hand edit shows with its writer", handEdit},
		{"events and metrics", eventsAndMetrics},
		{"objects, hidden fields and history", objectsAndHistory},
		{"confined to a namespace", confined},
		{"status is bounded", boundedStatus},
		{"an emptied repository", emptiedRepository},
		{"a mistyped path", mistypedPath},
		{"a folder that cannot be read", unreadableFolder},
		{"targets without a hub", targetsWithoutHub},
		{"paused", paused},
		{"paused while git is away", pausedWithoutGit},
		{"another's mark while git is away", markedWithoutGit},
		{"flags, variables and the config file", settings},
		{"bad settings", badSettings},
	} {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			t.Run(s.name, func(t *testing.T) {
				site := newSite(t, cluster)
				site.node = node
				s.tell(site)
			})
		})
	}
	running.Wait()
}

type story struct {
	name string
	tell func(*site)
}
