package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// report is what `status -o json` prints.
type report struct {
	Repos   []repoReport   `json:"repos"`
	Bundles []bundleReport `json:"bundles"`
	// Clusters is set on a hub.
	Clusters []clusterReport `json:"clusters,omitempty"`
}

type clusterReport struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels,omitempty"`
	LastContact *metav1.Time      `json:"lastContact,omitempty"`
	api.ClusterStatus
}

// The fields of the command-line contract are repeated here, so that they show even when empty.
type repoReport struct {
	Name   string `json:"name"`
	URL    string `json:"url"`
	Commit string `json:"commit"`
	Error  string `json:"error"`
	api.GitRepoStatus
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
	api.BundleDeploymentStatus
}

func newStatusCommand() *cobra.Command {
	var (
		c            connection
		name, output string
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each bundle's state, and who changed what",
		Example: `  plumbline status
  plumbline status --name shop -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "table" && output != "json" {
				return fmt.Errorf("--output: %q is not table or json", output)
			}
			r, err := readReport(cmd.Context(), c, name)
			if err != nil {
				return err
			}
			if output == "table" {
				return r.print(cmd.OutOrStdout(), c.namespace)
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			return encoder.Encode(r)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "show only this repository")
	cmd.Flags().StringVarP(&output, "output", "o", "table", "table or json")
	c.addFlags(cmd.Flags())
	return cmd
}

// readReport reads the repositories first. An agent names a commit there only after it has written
// the bundles, so no bundle in the report is older than its repository's commit.
func readReport(ctx context.Context, c connection, name string) (report, error) {
	r := report{Repos: []repoReport{}, Bundles: []bundleReport{}}
	config, err := c.config()
	if err != nil {
		return r, err
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return r, err
	}
	repos, err := list[api.GitRepo](ctx, client, status.Ref("GitRepo", c.namespace, ""), "")
	if err != nil {
		return r, err
	}
	for _, repo := range repos {
		if name == "" || repo.Name == name {
			r.Repos = append(r.Repos, repoReport{repo.Name, gitsource.SafeURL(repo.Spec.Repo), repo.Status.Commit, repo.Status.Error, repo.Status})
		}
	}
	var selector string
	if name != "" {
		selector = kube.RepoLabel + "=" + kube.LabelValue(name)
		if len(r.Repos) == 0 {
			return r, fmt.Errorf("there is no repository %q in namespace %s", name, c.namespace)
		}
	}
	clusters, err := readClusters(ctx, client, c.namespace)
	if err != nil {
		return r, err
	}
	r.Clusters = clusters
	// An agent's own deployments are in its namespace. A hub's are in one namespace for each cluster.
	for _, cluster := range append([]clusterReport{{ClusterStatus: api.ClusterStatus{Namespace: c.namespace}}}, clusters...) {
		if cluster.Namespace == "" {
			continue
		}
		deployments, err := list[api.BundleDeployment](ctx, client, status.Ref(status.DeploymentKind, cluster.Namespace, ""), selector)
		if err != nil {
			return r, err
		}
		for _, d := range deployments {
			r.Bundles = append(r.Bundles, reportOf(d, cluster))
		}
	}
	slices.SortFunc(r.Bundles, func(a, b bundleReport) int {
		return cmp.Or(cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
	})
	return r, nil
}

func reportOf(d *api.BundleDeployment, cluster clusterReport) bundleReport {
	s := d.Status
	b := bundleReport{
		Repo: d.Spec.Repo, Name: d.Spec.Bundle, Cluster: d.Spec.Cluster, Commit: s.Commit, State: cmp.Or(s.State, api.Pending), Message: s.Message,
		ModifiedStatus: append([]api.ModifiedStatus{}, s.ModifiedStatus...), LastContact: cluster.LastContact, BundleDeploymentStatus: s,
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
	leases, err := list[coordinationv1.Lease](ctx, client, kube.Ref{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"}, api.WorkspaceLabel+"="+namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	for _, c := range clusters {
		report := clusterReport{Name: c.Name, Labels: c.Labels, LastContact: c.Status.Agent.LastSeen, ClusterStatus: c.Status}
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
func list[T any](ctx context.Context, client *kube.Client, ref kube.Ref, selector string) ([]*T, error) {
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
