package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// auditPolicy logs each write of the hub and of the agents as it arrives, whether or not it succeeds.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
  - {level: None, users: [system:apiserver]}
  - {level: None, users: [` + controlplane.Person + `], namespaces: [` + workspace + `]}
  - {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}
`

// writes sorts a stretch of the audit log.
type writes struct {
	// heartbeats are the agents' Leases and the hub's write a minute, and elections the hub's own Lease.
	heartbeats, elections int
	// grants and reports concern the changed bundle's deployments, and others any other bundle.
	grants, reports, others int
	// rest is the sums and the events.
	rest int
	// end is where the stretch ends.
	end int
}

// total leaves out the Leases, which are renewed whatever happens.
func (w writes) total() int { return w.grants + w.reports + w.others + w.rest }

func (f *fleet) mark() (int, error) {
	requests, err := f.plane.Requests()
	return len(requests), err
}

func (f *fleet) writesSince(mark int) (w writes, err error) {
	requests, err := f.plane.Requests()
	if err != nil {
		return w, err
	}
	w.end = len(requests)
	for _, r := range requests[mark:] {
		switch deployment := r.Resource == "bundledeployments"; {
		case r.Resource == "leases" && r.Verb == "patch", r.Heartbeat():
			w.heartbeats++
		case r.Resource == "leases":
			w.elections++
		case (deployment || r.Resource == "bundles") && r.Name != changedBundle:
			w.others++
		case deployment && r.Subresource == "":
			w.grants++
		case deployment:
			w.reports++
		default:
			w.rest++
		}
	}
	return w, nil
}

const changedBundle = repoName + "-" + changedFolder

// copies returns, for each cluster, a copy of the changed bundle's deployment that no hub or agent watches.
func (f *fleet) copies(ctx context.Context) ([]*api.BundleDeployment, error) {
	const namespace = "bare-writes"
	if err := f.objects.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return nil, err
	}
	cluster, model := &api.Cluster{}, &api.BundleDeployment{}
	if err := f.objects.Get(ctx, client.ObjectKey{Namespace: workspace, Name: clusterName(0)}, cluster); err != nil {
		return nil, err
	}
	if err := f.objects.Get(ctx, client.ObjectKey{Namespace: cluster.Status.Namespace, Name: changedBundle}, model); err != nil {
		return nil, err
	}
	delete(model.Labels, api.WorkspaceLabel)
	all := make([]*api.BundleDeployment, len(f.agents))
	return all, inParallel(len(all), func(i int) error {
		all[i] = model.DeepCopy()
		all[i].ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("copy-", i), Labels: all[i].Labels}
		if err := f.objects.Create(ctx, all[i]); err != nil {
			return err
		}
		all[i].Status = *model.Status.DeepCopy()
		return f.objects.Status().Update(ctx, all[i])
	})
}

// writeBare sends count updates from one client, in turn to the spec and to the status of each copy.
func (f *fleet) writeBare(ctx context.Context, copies []*api.BundleDeployment, count int) error {
	return inParallel(len(copies), func(i int) (err error) {
		d := copies[i]
		for n := i; n < count && err == nil; n += len(copies) {
			if d.ManagedFields = nil; n/len(copies)%2 == 0 {
				d.Spec.Grant.Issued = metav1.NewMicroTime(time.Now())
				err = f.objects.Update(ctx, d)
			} else {
				d.Status.ObservedGeneration, d.Status.Issued = d.Generation, new(d.Spec.Grant.Issued)
				err = f.objects.Status().Update(ctx, d)
			}
		}
		return err
	})
}

func inParallel(count int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
