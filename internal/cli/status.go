package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// report is what `status -o json` prints.
type report struct {
	Repos   []repoReport   `json:"repos"`
	Bundles []bundleReport `json:"bundles"`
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
	deployments, err := list[api.BundleDeployment](ctx, client, status.Ref(status.DeploymentKind, c.namespace, ""), selector)
	for _, d := range deployments {
		s := d.Status
		modified := append([]api.ModifiedStatus{}, s.ModifiedStatus...)
		r.Bundles = append(r.Bundles, bundleReport{d.Spec.Repo, d.Spec.Bundle, d.Spec.Cluster, s.Commit, cmp.Or(s.State, api.Pending), s.Message, modified, s})
	}
	slices.SortFunc(r.Bundles, func(a, b bundleReport) int {
		return cmp.Or(cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
	})
	return r, err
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
