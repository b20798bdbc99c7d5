package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// seed gives the clusters that are not yet targeted copies of the first cluster's deployments. It
// writes them to etcd while the hub is stopped, as a restore would: the API server would take
// minutes. The new hub and the agents then have to accept every copy as it is.
func (f *fleet) seed(ctx context.Context, r *results) error {
	log.Print("stopping the hub, and copying the deployments")
	if err := f.hub.Terminate(time.Minute); err != nil {
		return fmt.Errorf("stopping the hub: %w", err)
	}
	f.hub = nil
	mark, err := f.mark()
	if err != nil {
		return err
	}
	var clusters api.ClusterList
	if err := f.objects.List(ctx, &clusters, client.InNamespace(workspace)); err != nil {
		return err
	}
	var models api.BundleDeploymentList
	if err := f.objects.List(ctx, &models, client.InNamespace(clusters.Items[0].Status.Namespace)); err != nil {
		return err
	}
	fresh := slices.DeleteFunc(clusters.Items, func(c api.Cluster) bool { return slices.Contains(f.waves, c.Labels["wave"]) })
	if err := inParallel(len(fresh), func(i int) error { return f.copyTo(ctx, &fresh[i], models.Items) }); err != nil {
		return err
	}
	if err := f.awaitAgents(ctx); err != nil {
		return err
	}
	if err := f.target(ctx); err != nil {
		return err
	}
	log.Print("starting the hub")
	started := time.Now()
	if err := f.startHub(ctx); err != nil {
		return err
	}
	if err := f.settle(ctx); err != nil {
		return err
	}
	r.catchUp = time.Since(started)
	requests, err := f.plane.Requests()
	for _, request := range requests[min(mark, len(requests)):] {
		if request.Resource == "bundledeployments" {
			return fmt.Errorf("a copied deployment was not accepted as it is: %s", request)
		}
	}
	return err
}

func (f *fleet) copyTo(ctx context.Context, cluster *api.Cluster, models []api.BundleDeployment) error {
	const mostInTransaction = 100
	for models := range slices.Chunk(models, mostInTransaction) {
		var puts []any
		for i := range models {
			d := models[i].DeepCopy()
			d.APIVersion, d.Kind = api.GroupVersion.String(), status.DeploymentKind
			d.Namespace, d.UID, d.ResourceVersion, d.Annotations = cluster.Status.Namespace, uuid.NewUUID(), "", nil
			d.Labels[api.ClusterLabel], d.Spec.Cluster = cluster.Name, cluster.Name
			d.Spec.Grant.Cluster.Name, d.Spec.Grant.Cluster.Labels = cluster.Name, cluster.Labels
			value, err := json.Marshal(d)
			if err != nil {
				return err
			}
			key := fmt.Appendf(nil, "/registry/%s/bundledeployments/%s/%s", api.GroupVersion.Group, d.Namespace, d.Name)
			puts = append(puts, map[string]map[string][]byte{"request_put": {"key": key, "value": value}})
		}
		body, err := json.Marshal(map[string][]any{"success": puts})
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.plane.EtcdURL()+"/v3/kv/txn", bytes.NewReader(body))
		if err != nil {
			return err
		}
		if _, err := text(http.DefaultClient.Do(request)); err != nil { //nolint:bodyclose // text closes it.
			return err
		}
	}
	return nil
}
