package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// ownValues uses a GitRepo that was written for Fleet, with only its apiVersion changed.
func (f *fleet) ownValues(t *testing.T) {
	a := &app{fleet: f, Repo: harness.NewRepo(f.owner), name: "values"}
	a.Commit(t, map[string]string{
		"chart/Chart.yaml":         "{apiVersion: v2, name: chart, version: 1.0.0}\n",
		"chart/values.yaml":        "size: small\n",
		"chart/templates/map.yaml": configMap("chart", "{{ .Values.size }} on {{ .Values.where }}"),
		"chart/fleet.yaml": `defaultNamespace: values
helm:
  values:
    where: ${ .ClusterName }
targetCustomizations:
  - {name: test, clusterSelector: {matchLabels: {env: test}}, helm: {values: {size: medium}}}
  - {name: prod, clusterSelector: {matchLabels: {env: prod}}, helm: {values: {size: large}}}
`,
	})
	f.hub.Cluster.Apply(t, `apiVersion: plumbline.dev/v1alpha1
kind: GitRepo
metadata: {name: values, namespace: fleet-default}
spec:
  repo: `+a.URL()+`
  branch: main
  paths: [chart]
  pollingInterval: 1s
  imageScanInterval: 1h
  correctDrift: {enabled: false, keepFailHistory: true}
  targets:
    - {name: dev, clusterName: dev}
    - {name: test, clusterSelector: {matchLabels: {env: test}}}
    - {name: prod, clusterGroup: default, clusterSelector: {matchExpressions: [{key: env, operator: In, values: [prod]}]}}
`)
	repo := a.awaitReady(t)
	equal(t, "ready", repo.Status.Display.ReadyBundleDeployments, "3/3")
	contains(t, fmt.Sprint(repo.Status.Warnings), "imageScanInterval")
	for s, want := range map[*site]string{f.dev: "small on dev", f.test: "medium on test", f.prod: "large on prod"} {
		equal(t, s.name, a.value(t, s, "chart"), want)
	}
}

func (f *fleet) handEdit(t *testing.T) {
	files := folders("a")
	files["a/fleet.yaml"] = "diff: {comparePatches: [{kind: ConfigMap, name: a, jsonPointers: [/data/banner]}]}\n"
	a := f.deploy(t, "edits", files)
	namespace := f.namespaceOf(t, f.prod)

	a.edit(t, f.prod, "a", "banner", "by hand")
	edited := time.Now()
	patch := client.RawPatch(types.MergePatchType, []byte(`{"data":{"value":"by hand"}}`))
	must(t, f.prod.objects.Patch(t.Context(), get[corev1.ConfigMap](t, f.prod.objects, "edits", "a"), patch, client.FieldOwner("kubectl-edit")))
	var d *api.BundleDeployment
	var reported time.Duration
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, harness.Patience, true, func(context.Context) (bool, error) {
		if d = get[api.BundleDeployment](t, f.objects, namespace, "edits-a"); reported == 0 && d.Status.State == api.Modified {
			reported = time.Since(edited)
		}
		return reported > 0 && get[api.GitRepo](t, f.objects, workspace, "edits").Status.Summary.Modified > 0, nil
	}))
	t.Logf("the edit reached the BundleDeployment in %s, and the GitRepo in %s", reported, time.Since(edited))
	equal(t, "commit", d.Status.Commit, a.Head)
	equal(t, "has an age", d.Status.Since != nil, true)

	shows := func(s api.Summary) bool {
		return s.Modified > 0 && slices.ContainsFunc(s.NonReadyResources, func(r api.NonReadyResource) bool {
			if r.Name != "edits-a" || r.Cluster != "prod" || r.Commit != a.Head || len(r.ModifiedStatus) != 1 {
				return false
			}
			fields := r.ModifiedStatus[0].Fields
			return len(fields) == 1 && fields[0].Path == "/data/value" && fields[0].Writer == "kubectl-edit"
		})
	}
	await(t, f.objects, workspace, "edits-a", func(b *api.Bundle) bool { return shows(b.Status.Summary) && b.Status.Display.ReadyClusters == "2/3" })
	await(t, f.objects, workspace, "edits", func(r *api.GitRepo) bool { return shows(r.Status.Summary) })
	await(t, f.objects, workspace, "prod", func(c *api.Cluster) bool { return shows(c.Status.Summary) })
	await(t, f.objects, workspace, "default", func(g *api.ClusterGroup) bool { return shows(g.Status.Summary) && g.Status.ClusterCount == 3 })
	contains(t, f.hub.Run(t, "status", "-n", workspace, "--name", "edits").Stdout, "prod", "Modified", "kubectl-edit")

	a.edit(t, f.prod, "a", "value", "1")
	a.awaitReady(t)
	equal(t, "the ignored edit", get[corev1.ConfigMap](t, f.prod.objects, "edits", "a").Data["banner"], "by hand")
}

func (f *fleet) oneBundle(t *testing.T) {
	a := f.deploy(t, "two", folders("a", "b"))
	versions := func() (all string) {
		for _, s := range f.sites {
			all += a.deployment(t, s, "b").ResourceVersion + " " + get[corev1.ConfigMap](t, s.objects, "two", "b").ResourceVersion + " "
		}
		return all
	}
	before := versions()
	a.Commit(t, map[string]string{"a/map.yaml": configMap("a", "2")})
	a.awaitReady(t)
	for _, s := range f.sites {
		equal(t, s.name, a.value(t, s, "a"), "2")
	}
	equal(t, "versions of the other bundle", versions(), before)
}

// heartbeat waits for the next sign of life from a cluster.
func (f *fleet) heartbeat(t *testing.T, s *site) {
	t.Helper()
	last := get[coordinationv1.Lease](t, f.objects, f.namespaceOf(t, s), "agent")
	await(t, f.objects, last.Namespace, last.Name, func(l *coordinationv1.Lease) bool { return !l.Spec.RenewTime.Equal(last.Spec.RenewTime) })
}

// wholeBeat lets the time from one of dev's heartbeats to the next pass, and returns just after that.
func (f *fleet) wholeBeat(t *testing.T) {
	t.Helper()
	f.heartbeat(t, f.dev)
	f.heartbeat(t, f.dev)
}

// countDeployments leaves out those of removed bundles, which stay only to report a kept claim.
func (f *fleet) countDeployments(t *testing.T, namespace string) int {
	t.Helper()
	var all api.BundleDeploymentList
	must(t, f.objects.List(t.Context(), &all, client.InNamespace(namespace)))
	return len(slices.DeleteFunc(all.Items, func(d api.BundleDeployment) bool { return d.Status.Removed }))
}

// awaitRest waits until every sum counts all deployments as ready, and the events have had time to follow.
func (f *fleet) awaitRest(t *testing.T) {
	t.Helper()
	total := 0
	for _, s := range f.sites {
		total += await(t, f.objects, workspace, s.name, func(c *api.Cluster) bool {
			counted := f.countDeployments(t, c.Status.Namespace)
			return c.Status.Summary.Ready == counted && c.Status.Summary.DesiredReady == counted
		}).Status.Summary.Ready
	}
	await(t, f.objects, workspace, "default", func(g *api.ClusterGroup) bool {
		return g.Status.Display.ReadyClusters == "3/3" && g.Status.Summary.Ready == total
	})
	f.wholeBeat(t)
}

// idle needs a fleet at rest, and leaves it so.
func (f *fleet) idle(t *testing.T) {
	// The audit logs hold the hub's requests, and those of the agents to their own clusters. Versions show the rest.
	// Only the hub writes to GitRepos, whose versions its heartbeats change.
	traces := func() map[string]string {
		found := map[string]string{
			"versions": f.kubectl(t, "get", "bundles,bundledeployments,clusters.plumbline.dev,clustergroups,clusterregistrations,secrets", "-A", "-o", "jsonpath={range .items[*]}{.metadata.name}@{.metadata.resourceVersion} {end}"),
		}
		for name, cluster := range map[string]*harness.Cluster{"hub": f.hub.Cluster, "dev": f.dev.Cluster, "test": f.test.Cluster, "prod": f.prod.Cluster} {
			requests, err := cluster.Requests()
			must(t, err)
			for i, request := range requests {
				if request.Mutating() && !request.Heartbeat() {
					found[name] = fmt.Sprint("request ", i, ": ", request)
				}
			}
		}
		return found
	}
	before := traces()
	f.heartbeat(t, f.dev)
	if after := traces(); !maps.Equal(before, after) {
		t.Errorf("an idle fleet wrote:\nbefore %v\nafter  %v", before, after)
	}
}

func (f *fleet) silence(t *testing.T) {
	files := folders("a")
	files["a/fleet.yaml"] = "rolloutStrategy: {maxUnavailable: 1}\n"
	a := f.deploy(t, "silence", files)
	f.dev.Daemon.Kill()
	cluster := await(t, f.objects, workspace, "dev", func(c *api.Cluster) bool { return c.Status.Display.State == "Offline" })
	equal(t, "has a last contact", cluster.Status.Agent.LastSeen != nil, true)
	await(t, f.objects, cluster.Status.Namespace, "silence-a", func(d *api.BundleDeployment) bool {
		return d.Status.State == api.Offline && d.Status.LastState == api.Ready && d.Status.OfflineSince != nil
	})
	await(t, f.objects, workspace, "default", func(g *api.ClusterGroup) bool { return g.Status.Display.State == "Offline" })

	a.Commit(t, map[string]string{"a/map.yaml": configMap("a", "2")})
	await(t, f.objects, workspace, "silence", func(r *api.GitRepo) bool {
		return r.Status.Commit == a.Head && r.Status.Summary.Ready == 2 && r.Status.Summary.Offline == 1
	})
	equal(t, "prod", a.value(t, f.prod, "a"), "2")

	f.dev.Start(f.owner)
	a.awaitReady(t)
	equal(t, "dev", a.value(t, f.dev, "a"), "2")
	equal(t, "offline since", a.deployment(t, f.dev, "a").Status.OfflineSince, nil)
}
