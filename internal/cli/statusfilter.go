package cli

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

var stateNames = []string{
	string(api.Ready), string(api.NotReady), string(api.Pending), string(api.OutOfSync),
	string(api.Modified), string(api.Offline), string(api.WaitApplied), string(api.ErrApplied), string(heartbeat.Stale),
}

// statusFilter chooses bundles. An empty list allows all.
type statusFilter struct {
	repo                      string
	states, bundles, clusters []string
}

func (f *statusFilter) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.repo, "name", "", "show only this repository")
	flags.StringSliceVar(&f.states, "state", nil, "show only bundles in these states; Modified finds drift in any state")
	flags.StringSliceVar(&f.bundles, "bundle", nil, "show only these bundles; names or globs")
	flags.StringSliceVar(&f.clusters, "cluster", nil, "show only these clusters; names or globs")
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(stateNames, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

func (f statusFilter) check() error {
	for _, state := range f.states {
		if !containsFold(stateNames, state) {
			return fmt.Errorf("--state: %q is not one of %s", state, strings.Join(stateNames, ", "))
		}
	}
	for _, glob := range slices.Concat(f.bundles, f.clusters) {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("%q is neither a name nor a glob such as 'shop-*'", glob)
		}
	}
	return nil
}

// apply keeps the bundles that match, and their repositories and clusters.
func (f statusFilter) apply(r report) report {
	if r.filtered = len(f.states)+len(f.bundles)+len(f.clusters) > 0; !r.filtered {
		return r
	}
	r.Bundles = slices.DeleteFunc(r.Bundles, func(b bundleReport) bool {
		drifted := b.hasDrift() && f.allowsState(string(api.Modified))
		return !drifted && !f.allowsState(string(b.State)) || !matchesAny(f.bundles, b.Name) || !matchesAny(f.clusters, b.Cluster)
	})
	repos, clusters := map[string]bool{}, map[string]bool{}
	for _, b := range r.Bundles {
		repos[b.Repo], clusters[b.Cluster] = true, true
	}
	r.UnreadableClusters = slices.DeleteFunc(r.UnreadableClusters, func(name string) bool { return !matchesAny(f.clusters, name) })
	r.Sums = f.applyToSums(r.Sums, r.UnreadableClusters)
	for _, s := range r.neededSums() {
		repos[s.Repo] = true
		for _, group := range s.Undeployed {
			for _, name := range group.Clusters {
				clusters[name] = true
			}
		}
	}
	for _, repo := range r.Repos {
		if len(repo.unfinished) > 0 && len(f.bundles)+len(f.clusters) == 0 && f.allowsState(repo.Display.State) {
			repos[repo.Name] = true
		}
	}
	// A repository that cannot be read, and a cluster that has never joined, have no bundle to speak for them.
	r.Repos = slices.DeleteFunc(r.Repos, func(repo repoReport) bool {
		return !repos[repo.Name] && (repo.Error == "" || len(f.bundles)+len(f.clusters) > 0 || !f.allowsState(string(api.ErrApplied)))
	})
	r.Clusters = slices.DeleteFunc(r.Clusters, func(c clusterReport) bool {
		return !clusters[c.Name] && (len(f.bundles) > 0 || !matchesAny(f.clusters, c.Name) || !f.allowsState(c.Display.State))
	})
	r.Holds = slices.DeleteFunc(r.Holds, func(h holdReport) bool { return !f.allowsHold(h, r) })
	return r
}

func (f statusFilter) allowsState(state string) bool {
	return len(f.states) == 0 || containsFold(f.states, state)
}

func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, text) })
}

func matchesAny(globs []string, name string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, name) // check has seen the glob.
		return matched
	})
}
