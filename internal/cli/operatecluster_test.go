package cli_test

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

func oneClusterIsOperated(d desk) {
	d.addRepo(api.HubFinalizer, 3)
	d.addBundle("web", 3, 2, 1)
	edge := &api.Cluster{ObjectMeta: d.meta("edge")}
	d.must(d.client.Create(d.Context(), edge))
	edge.Status.Namespace = d.namespace
	d.must(d.client.Status().Update(d.Context(), edge))
	d.must(d.client.Create(d.Context(), &api.Cluster{ObjectMeta: d.meta("idle")}))
	d.must(d.client.Create(d.Context(), &api.BundleDeployment{ObjectMeta: d.meta("web"), Spec: api.BundleDeploymentSpec{Repo: "shop", Bundle: "web", Cluster: "edge"}}))

	for command, refusal := range map[string]string{
		"pause web --cluster=":                           "--cluster is empty",
		"pause web --cluster typo":                       `no cluster "typo"`,
		"pause --cluster typo":                           `no cluster "typo"`,
		"sync web --cluster idle":                        "not deployed on idle",
		"rollback shop --cluster idle":                   "not deployed on idle",
		"rollback --cluster edge":                        "name one",
		"pause cluster/edge":                             "give a cluster with --cluster",
		"pause web --for=-1d":                            "at least 1s",
		"pause web --until 9999-12-31T23:59:59-10:00":    "is not a time",
		"pause web --for 0s":                             "at least 1s",
		"pause web --for 1h --until tomorrow":            "give one of them",
		"pause web --until tomorrow":                     "is not a time",
		"pause web --until 2001-01-01T00:00:00Z":         "has passed",
		"pause web --reason " + strings.Repeat("x", 257): "shorten it",
	} {
		d.run(1, command, refusal)
	}

	d.run(0, "pause web --cluster edge --reason hotfix --until 2099-01-01T02:00:00+02:00", "bundle/web on edge is paused until 2099-01-01 00:00:00 UTC")
	d.run(0, "pause --cluster edge --reason freeze", "cluster/edge is paused")
	d.run(0, "rollback shop --cluster edge --reason slow", "bundle/web on edge goes back from 3333333333 to 2222222222", "note: cluster/edge is paused")
	d.run(0, "status", "bundle/web is paused on edge by ", "UTC: hotfix", "cluster/edge is paused by ", "rolled back from 3333333333 to 2222222222 on edge")
	d.setBundle("web", func(s *api.BundleStatus) { s.Rollout.Updated = 2 })
	d.run(0, "rollback web --cluster edge", "to 2222222222", "!other clusters may still get")
	d.setBundle("web", func(s *api.BundleStatus) { s.Rollout.Updated = 1 })
	d.run(0, "rollback web --cluster edge", "other clusters may still get 3333333333")
	d.run(0, "status --cluster idle", "!paused", "!rolled back")
	if spec := d.bundle("web").Spec; spec.Paused || spec.Rollback != nil {
		d.Fatalf("other clusters are affected: %+v", spec)
	}
	d.run(0, "resume web", "was not paused", "note: bundle/web is paused on edge")
	d.run(0, "resume web --cluster edge", "is resumed", "note: cluster/edge is paused")
	d.run(0, "resume --cluster edge", "cluster/edge is resumed")
	d.run(0, "rollback web --cluster idle --undo", "no manual rollback")
	d.run(0, "rollback web --cluster edge --undo", "is undone")
	d.run(0, "status", "!paused", "!rolled back")

	// Each sync must raise the sum of the cluster that it is for, and only of that.
	var edgeSyncs, idleSyncs int64
	for _, command := range []string{"sync web --cluster edge", "sync web --cluster edge", "sync shop --cluster edge", "sync web", "sync shop"} {
		d.run(0, command)
		repo, web := d.repo("shop"), d.bundle("web")
		onEdge := repo.Spec.ForceSyncGeneration + request.Syncs(repo, web, "edge")
		onIdle := repo.Spec.ForceSyncGeneration + request.Syncs(repo, web, "idle")
		if onEdge <= edgeSyncs || (onIdle == idleSyncs) != strings.Contains(command, "--cluster") {
			d.Fatalf("%s: the sums go from %d and %d to %d and %d", command, edgeSyncs, idleSyncs, onEdge, onIdle)
		}
		edgeSyncs, idleSyncs = onEdge, onIdle
	}

	// No hub runs here, so the outdated request is still stored.
	d.run(0, "pause web --reason first")
	for _, paused := range []string{"false", "true"} {
		d.must(d.client.Patch(d.Context(), d.bundle("web"), client.RawPatch(types.MergePatchType, []byte(`{"spec": {"paused": `+paused+`}}`))))
	}
	d.run(0, "status", "bundle/web is paused by a direct edit", "!first")
	d.run(0, "pause web --reason second")
	d.run(0, "status", "UTC: second")
	d.run(0, "pause web --for 3d", "is paused until")
	d.run(0, "status", ", until ", "UTC: second")
	d.run(0, "resume web")

	// Holds can be ended after their cluster has gone.
	d.run(0, "pause shop --cluster edge --until 2099-01-01T06:00", "is paused until")
	d.run(0, "rollback web --cluster edge", "goes back")
	d.must(d.client.Delete(d.Context(), edge))
	d.run(1, "sync shop --cluster edge", "not deployed on edge")
	d.run(0, "resume shop --cluster edge", "is resumed")
	d.run(0, "rollback shop --cluster edge --undo", "is undone")
	d.run(0, "status", "!paused", "!rolled back")
	d.run(1, "resume shop --cluster edge", `no cluster "edge"`)
}
