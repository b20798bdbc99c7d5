package cli

import (
	"reflect"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// describedCluster returns the cluster that the agent of a repository goes by, or nil if that is the default one.
// A repository that no agent has seen yet gets the cluster of the others, if they agree.
func describedCluster(all []record.Description, repo *api.GitRepo) (_ *api.ClusterDescription, warnings []string) {
	if i := slices.IndexFunc(all, func(d record.Description) bool { return d.Repo == repo.Name }); i >= 0 {
		return &all[i].Cluster, nil
	}
	if len(all) == 0 || repo.Status.ObservedGeneration != 0 {
		return nil, nil
	}
	if slices.ContainsFunc(all, func(d record.Description) bool { return !reflect.DeepEqual(d.Cluster, all[0].Cluster) }) {
		return nil, []string{"the agents here describe the cluster in different ways, so only the --cluster flags count"}
	}
	return &all[0].Cluster, []string{"the cluster is taken to be as the agent of " + all[0].Repo + " describes it"}
}
