package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// report is what `status -o json` prints.
type report struct {
	Repos   []repoReport   `json:"repos"`
	Bundles []bundleReport `json:"bundles"`
	// Clusters is set on a hub.
	Clusters []clusterReport `json:"clusters,omitempty"`
	// Holds lists the pauses and rollbacks in force.
	Holds []holdReport `json:"holds,omitempty"`
	// Sums is set on a hub.
	Sums []sumReport `json:"sums,omitempty"`
	// UnreadableClusters names, in order, those whose deployments the user may not list.
	UnreadableClusters []string `json:"unreadableClusters,omitempty"`

	namespace string
	filtered  bool
}

type clusterReport struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	LastContact *metav1.Time      `json:"lastContact,omitempty"`
	// WindowError says what is wrong with its maintenance windows.
	WindowError string `json:"windowError,omitempty"`
	api.ClusterStatus
	aged

	// undeployed counts the bundles that target the cluster and have not reached it.
	undeployed int
	holds      []api.Hold
}

// The fields of the command-line contract are repeated here, so that they show even when empty.
type repoReport struct {
	Name   string `json:"name"`
	URL    string `json:"url"`
	Commit string `json:"commit"`
	Error  string `json:"error"`
	api.GitRepoStatus
	// unfinished says which bundles do not follow the commit, and why.
	unfinished []string
	aged
}

type bundleReport struct {
	Repo           string               `json:"repo"`
	Name           string               `json:"name"`
	Cluster        string               `json:"cluster"`
	Commit         string               `json:"commit"`
	State          api.State            `json:"state"`
	Message        string               `json:"message"`
	ModifiedStatus []api.ModifiedStatus `json:"modifiedStatus"`
	// LastContact is when a hub last heard from the cluster, and so how old the verdict is at most.
	LastContact *metav1.Time `json:"lastContact,omitempty"`
	// FromSum is set if the deployment cannot be read, and this is what a sum says of it.
	FromSum bool `json:"fromSum,omitempty"`
	api.BundleDeploymentStatus
	aged

	onHub bool
	// source is kept until the standing is complete.
	source *api.BundleDeployment
}

func newStatusCommand() *cobra.Command {
	var (
		c      connection
		filter statusFilter
		output format
		watch  bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each bundle's state, and who changed what",
		Example: `  plumbline status
  plumbline status --watch
  plumbline status --state Modified,ErrApplied --cluster 'edge-*'
  plumbline status --name shop -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := filter.check(); err != nil {
				return err
			}
			client, err := c.client()
			if err != nil {
				return err
			}
			read := func() (report, error) {
				r, err := readReport(cmd.Context(), client, c.namespace, filter.repo)
				return filter.apply(r), err
			}
			if watch {
				return watchStatus(cmd.Context(), read, output, cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			r, err := read()
			if err != nil {
				return err
			}
			return r.write(cmd.OutOrStdout(), output)
		},
	}
	filter.addFlags(cmd)
	output.addFlag(cmd, "table")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "keep running, and show each change")
	c.addFlags(cmd.Flags())
	return cmd
}

func (r report) write(out io.Writer, output format) error {
	if output.forPrograms() {
		return output.encode(out, r)
	}
	return r.print(out)
}

// readReport reads the repositories first. An agent names a commit there only after it has written
// the bundles, so no bundle in the report is older than its repository's commit.
func readReport(ctx context.Context, client *kube.Client, namespace, name string) (report, error) {
	r := report{Repos: []repoReport{}, Bundles: []bundleReport{}, namespace: namespace}
	repos, err := list[api.GitRepo](ctx, client, status.Ref("GitRepo", namespace, ""), "")
	if err != nil {
		return r, err
	}
	for _, repo := range repos {
		if name == "" || repo.Name == name {
			r.addHolds(repo.Name, request.Holds(repo))
			r.Repos = append(r.Repos, repoReport{
				Name: repo.Name, URL: gitsource.SafeURL(repo.Spec.Repo), Commit: repo.Status.Commit, Error: repo.Status.Error,
				GitRepoStatus: repo.Status,
			})
		}
	}
	var selector string
	if name != "" {
		selector = object.RepoLabel + "=" + object.LabelValue(name)
		if len(r.Repos) == 0 {
			return r, fmt.Errorf("there is no repository %q in namespace %s; check --name, -n and --context", name, namespace)
		}
	}
	clusters, err := readClusters(ctx, client, namespace)
	if err != nil {
		return r, err
	}
	r.Clusters = clusters
	for _, c := range clusters {
		r.addHolds("", c.holds)
	}
	if r.Bundles, r.UnreadableClusters, err = readBundles(ctx, client, namespace, selector, clusters); err != nil {
		return r, err
	}
	if err := r.readSums(ctx, client, selector); err != nil {
		return r, err
	}
	slices.SortFunc(r.Bundles, func(a, b bundleReport) int {
		return cmp.Or(cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
	})
	return r.withAges(heartbeat.Read(repos, time.Now())), nil
}

// readBundles reads an agent's own deployments, which are in its namespace, and a hub's, which are in
// one namespace for each cluster. Those take one request, if the user may list them across namespaces.
func readBundles(ctx context.Context, client *kube.Client, namespace, selector string, clusters []clusterReport) (bundles []bundleReport, unreadable []string, err error) {
	in := func(namespace, selector string) ([]*api.BundleDeployment, error) {
		return list[api.BundleDeployment](ctx, client, status.Ref(status.DeploymentKind, namespace, ""), selector)
	}
	deployments, err := in(namespace, selector)
	if err != nil {
		return nil, nil, err
	}
	homes := map[string]clusterReport{}
	for _, cluster := range clusters {
		if cluster.Namespace != "" {
			homes[cluster.Namespace] = cluster
		}
	}
	if len(homes) > 0 {
		all, err := in("", strings.TrimSuffix(api.WorkspaceLabel+"="+namespace+","+selector, ","))
		if apierrors.IsForbidden(err) {
			for home, cluster := range homes {
				own, err := in(home, selector)
				if apierrors.IsForbidden(err) {
					unreadable = append(unreadable, cluster.Name)
				} else if err != nil {
					return nil, nil, err
				}
				all = append(all, own...)
			}
		} else if err != nil {
			return nil, nil, err
		}
		deployments = append(deployments, slices.DeleteFunc(all, func(d *api.BundleDeployment) bool { return homes[d.Namespace].Name == "" || status.HasLeft(d) })...)
	}
	slices.Sort(unreadable)
	bundles = []bundleReport{}
	for _, d := range deployments {
		bundles = append(bundles, reportOf(d, homes[d.Namespace]))
	}
	return bundles, unreadable, nil
}

func reportOf(d *api.BundleDeployment, cluster clusterReport) bundleReport {
	s := status.Of(d)
	s.Log = api.Log{} // 'plumbline history' shows what may be believed of it.
	b := bundleReport{
		Repo: d.Spec.Repo, Name: d.Spec.Bundle, Cluster: d.Spec.Cluster, Commit: s.Commit, State: cmp.Or(s.State, api.Pending), Message: s.Message,
		ModifiedStatus: append([]api.ModifiedStatus{}, s.ModifiedStatus...), LastContact: cluster.LastContact, BundleDeploymentStatus: s,
		onHub: cluster.Name != "", source: d,
	}
	if g := d.Spec.Grant; g != nil && s.State != api.Offline && s.ObservedGeneration != d.Generation {
		b.State, b.Message = api.WaitApplied, "the agent has not yet reported on commit "+status.Abbreviate(g.Commit)
	}
	return b
}

// readClusters returns a hub's clusters with their last heartbeats, and nothing where there is no hub.
func readClusters(ctx context.Context, client *kube.Client, namespace string) (reports []clusterReport, err error) {
	clusters, err := list[api.Cluster](ctx, client, status.Ref("Cluster", namespace, ""), "")
	if err != nil || len(clusters) == 0 {
		return nil, err
	}
	leases, err := list[coordinationv1.Lease](ctx, client, object.Ref{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}, api.WorkspaceLabel+"="+namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	for _, c := range clusters {
		report := clusterReport{Name: c.Name, Labels: c.Labels, LastContact: c.Status.Agent.LastSeen, ClusterStatus: c.Status, WindowError: windowError(c), holds: request.Holds(c)}
		for _, lease := range leases {
			if lease.Namespace == c.Status.Namespace && lease.Spec.RenewTime != nil {
				report.LastContact = &metav1.Time{Time: lease.Spec.RenewTime.Time}
			}
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// list returns nothing while no agent has installed the kind.
func list[T any](ctx context.Context, client *kube.Client, ref object.Ref, selector string) ([]*T, error) {
	objects, err := client.List(ctx, ref, selector)
	if err != nil && !kube.IsNotServed(err) {
		return nil, err
	}
	typed := make([]*T, len(objects))
	for i := range objects {
		if typed[i], err = kube.Decode[T](&objects[i]); err != nil {
			return nil, err
		}
	}
	return typed, nil
}
