//go:build samples

package hub

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func TestFleetExampleGivesEachClusterItsValues(t *testing.T) {
	dir := os.Getenv("PLUMBLINE_TEST_SAMPLES")
	if !filepath.IsAbs(dir) {
		t.Fatal("set PLUMBLINE_TEST_SAMPLES to the absolute path of the samples folder")
	}
	f, repo := startFleet(t), harness.NewRepo(t)
	repo.CopyFrom(t, filepath.Join(dir, "fleet-examples"))
	repo.Commit(t, nil)
	f.hub.Cluster.Apply(t, "{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: helm}, spec: {repo: '"+repo.URL()+"', paths: [multi-cluster/helm]}}", "-n", workspace)
	// No load balancer ever comes, so prod may stay NotReady.
	await(t, f.objects, workspace, "helm", func(r *api.GitRepo) bool { return r.Status.Summary.Ready+r.Status.Summary.NotReady == 3 })

	const namespace = "fleet-mc-helm-example"
	for s, want := range map[*site]string{f.dev: "1 NodePort 2", f.test: "3 NodePort 3", f.prod: "3 LoadBalancer 3"} {
		var all appsv1.DeploymentList
		must(t, s.objects.List(t.Context(), &all))
		replicas := *get[appsv1.Deployment](t, s.objects, namespace, "frontend").Spec.Replicas
		service := get[corev1.Service](t, s.objects, namespace, "frontend").Spec.Type
		equal(t, s.name+": replicas, service and number of Deployments", fmt.Sprint(replicas, " ", service, " ", len(all.Items)), want)
	}
}
