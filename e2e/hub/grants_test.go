package hub

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// scripted is a workspace with one cluster, whose agent the test plays. So the test decides when each report arrives.
type scripted struct {
	*fleet
	workspace, namespace string
}

func (f *fleet) script(t *testing.T, name string) *scripted {
	t.Helper()
	f.kubectl(t, "create", "namespace", name)
	f.hub.Cluster.Apply(t, "{apiVersion: plumbline.dev/v1alpha1, kind: Cluster, metadata: {name: edge, labels: {ring: a}}}", "-n", name)
	cluster := await(t, f.objects, name, "edge", func(c *api.Cluster) bool { return c.Status.Namespace != "" })
	lease := await(t, f.objects, cluster.Status.Namespace, join.Agent, func(*coordinationv1.Lease) bool { return true })
	beat := fmt.Appendf(nil, `{"spec":{"leaseDurationSeconds":900,"renewTime":%q}}`, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
	must(t, f.objects.Patch(t.Context(), lease, client.RawPatch(types.MergePatchType, beat)))
	await(t, f.objects, name, "edge", online)
	return &scripted{fleet: f, workspace: name, namespace: cluster.Status.Namespace}
}

func (s *scripted) end(t *testing.T) {
	t.Helper()
	s.kubectl(t, "delete", "clusters,gitrepos", "--all", "-n", s.workspace)
}

func (s *scripted) addRepo(t *testing.T, name, ring string, files map[string]string, spec ...string) *harness.Repo {
	t.Helper()
	repo := harness.NewRepo(s.owner)
	repo.Commit(t, files)
	spec = append(spec, "targets: [{clusterSelector: {matchLabels: {ring: "+ring+"}}}]")
	s.hub.Cluster.Apply(t, gitRepo(name, repo.URL(), spec...), "-n", s.workspace)
	await(t, s.objects, s.workspace, name, func(r *api.GitRepo) bool { return r.Status.Commit == repo.Head })
	return repo
}

func (s *scripted) awaitGrant(t *testing.T, bundle string, accept func(*api.Grant) bool) *api.BundleDeployment {
	t.Helper()
	return await(t, s.objects, s.namespace, bundle, func(d *api.BundleDeployment) bool { return accept(d.Spec.Grant) })
}

func (s *scripted) grant(t *testing.T, bundle string) *api.Grant {
	t.Helper()
	return get[api.BundleDeployment](t, s.objects, s.namespace, bundle).Spec.Grant
}

// report waits for the grant of a commit, and answers it.
func (s *scripted) report(t *testing.T, bundle, commit string, verdict status.Bundle) {
	t.Helper()
	harness.Eventually(t, func() error {
		d := s.awaitGrant(t, bundle, func(g *api.Grant) bool { return g.Commit == commit })
		d.Status = verdict.Status()
		d.Status.Issued, d.Status.ObservedGeneration = &d.Spec.Grant.Issued, d.Generation
		d.Status.Conditions = status.Stamp(d.Status.Conditions, nil, d.Generation)
		return s.objects.Status().Update(t.Context(), d)
	})
}

func (s *scripted) awaitWait(t *testing.T, bundle, words string) {
	t.Helper()
	await(t, s.objects, s.workspace, bundle, func(b *api.Bundle) bool { return strings.Contains(b.Status.Rollout.WaitingFor, words) })
}

func mayPrune(scope api.PruneScope) func(*api.Grant) bool {
	return func(g *api.Grant) bool { return g.MayPrune == scope }
}

func (f *fleet) scopesOfPruning(t *testing.T) {
	s := f.script(t, "scopes")
	defer s.end(t)
	repo := s.addRepo(t, "a", "a", folders("from", "to"))
	twin := s.addRepo(t, "b", "b", folders("from"), "pollingInterval: 1h")
	ready, waiting := status.Bundle{}, status.Bundle{Departures: []status.Departure{{Fate: status.Waiting, Reason: "the hub"}}}
	s.report(t, "a-from", repo.Head, ready)
	s.report(t, "a-to", repo.Head, ready)
	await(t, f.objects, s.workspace, "a", readyAt(repo.Head))
	first := repo.Head

	t.Log("A deletion waits for the report of the other bundle that the commit changes.")
	repo.Commit(t, map[string]string{"from/map.yaml": configMap("from", "2"), "to/map.yaml": configMap("to", "2")})
	s.report(t, "a-from", repo.Head, waiting)
	s.awaitWait(t, "a-from", "bundle a-to")
	before := s.grant(t, "a-from")
	equal(t, "scope", before.MayPrune, api.PruneNothing)
	s.report(t, "a-to", repo.Head, ready)
	raised := s.awaitGrant(t, "a-from", mayPrune(api.PruneAll)).Spec.Grant
	equal(t, "issued", raised.Issued, before.Issued)
	equal(t, "scope where nothing waits", s.grant(t, "a-to").MayPrune, api.PruneNothing)

	t.Log("The next commit takes the permission back until it has arrived too.")
	repo.Commit(t, map[string]string{"to/map.yaml": configMap("to", "3")})
	s.awaitGrant(t, "a-from", mayPrune(api.PruneNothing))
	s.report(t, "a-to", repo.Head, ready)
	s.awaitGrant(t, "a-from", mayPrune(api.PruneAll))

	t.Log("A rollback deletes only what it undoes.")
	equal(t, "exit status", f.hub.Run(t, "rollback", "bundle/a-from", "-n", s.workspace).ExitCode, 0)
	s.report(t, "a-from", first, waiting)
	s.awaitGrant(t, "a-from", mayPrune(api.PruneUndoneOnly))

	t.Log("The commit that ends the rollback frees the deletion, though it gives the cluster what it has.")
	repo.Commit(t, map[string]string{"from/map.yaml": configMap("from", "1")})
	s.awaitGrant(t, "a-from", func(g *api.Grant) bool { return g.MayPrune == api.PruneAll && g.Commit == first })

	t.Log("A relabelled cluster keeps its objects until the other GitRepo has arrived.")
	twin.Commit(t, map[string]string{"from/map.yaml": configMap("from", "2")}) // Only the deletion has it polled.
	f.kubectl(t, "label", "cluster", "edge", "ring=b", "--overwrite", "-n", s.workspace)
	s.awaitWait(t, "a-to", "bundle b-from")
	equal(t, "scope", s.awaitGrant(t, "a-to", func(g *api.Grant) bool { return g.Remove }).Spec.Grant.MayPrune, api.PruneNothing)
	s.report(t, "b-from", twin.Head, ready)
	s.awaitGrant(t, "a-to", mayPrune(api.PruneAll))

	t.Log("A grant of an older hub gets this hub's level, even while it is paused.")
	equal(t, "exit status", f.hub.Run(t, "pause", "b", "-n", s.workspace).ExitCode, 0)
	d := s.awaitGrant(t, "b-from", func(g *api.Grant) bool { return g.Paused })
	must(t, f.objects.Patch(t.Context(), d, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"grant":{"hubLevel":null}}}`))))
	s.awaitGrant(t, "b-from", func(g *api.Grant) bool { return g.HubLevel == grant.Level && g.Issued.Equal(&d.Spec.Grant.Issued) })
}

func (f *fleet) dependent(t *testing.T) {
	files := map[string]string{"db/fleet.yaml": "{}\n", "db/web.yaml": web("web:1"), "app/map.yaml": configMap("app", "1")}
	files["app/fleet.yaml"] = "dependsOn: [{name: ordered-db}]\n"
	a := f.deploy(t, "ordered", files, "targets: [{clusterName: dev}]")
	first := a.Head

	a.Commit(t, map[string]string{"db/web.yaml": web(brokenImage), "app/map.yaml": configMap("app", "2")})
	await(t, f.objects, workspace, "ordered-app", func(b *api.Bundle) bool {
		return b.Status.Rollout.Phase == api.Held && b.Status.Rollout.WaitingFor == "its dependency ordered-db, which is NotReady, on dev"
	})
	equal(t, "commit", a.deployment(t, f.dev, "app").Spec.Grant.Commit, first)

	a.Commit(t, map[string]string{"db/web.yaml": web("web:2")})
	a.awaitValue(t, f.dev, "app", "2")
	f.kubectl(t, "delete", "gitrepo", a.name)
}

const refuseDrift = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-drift}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [plumbline.dev], apiVersions: ["*"], operations: [UPDATE], resources: [bundledeployments/status], resourceNames: [refused-a]}]
  validations: [{expression: "object.status.?state.orValue('') != 'Modified'", message: drift is not welcome}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-drift}
spec: {policyName: no-drift, validationActions: [Deny]}
`

func (f *fleet) refusedReport(t *testing.T) {
	equal(t, "the agent's level", get[api.Cluster](t, f.objects, workspace, "dev").Status.Agent.Level, grant.Level)
	a := f.deploy(t, "refused", folders("a"), "targets: [{clusterName: dev}]")
	f.hub.Cluster.Apply(t, refuseDrift)
	harness.Eventually(t, func() error {
		d := a.deployment(t, f.dev, "a")
		d.Status.State = api.Modified
		if err := f.objects.Status().Update(t.Context(), d, client.DryRunAll); !apierrors.IsInvalid(err) {
			return errors.Join(errors.New("the policy is not in force"), err)
		}
		return nil
	})

	a.edit(t, f.dev, "a", "value", "by hand")
	d := await(t, f.objects, f.namespaceOf(t, f.dev), "refused-a", func(d *api.BundleDeployment) bool { return d.Status.State == api.ErrApplied })
	contains(t, d.Status.Message, "the hub refuses the agent's report", "drift is not welcome")
	a.edit(t, f.dev, "a", "value", "1")
	await(t, f.objects, d.Namespace, d.Name, func(d *api.BundleDeployment) bool { return d.Status.State == api.Ready })
	f.kubectl(t, "delete", "gitrepo", a.name)
}
