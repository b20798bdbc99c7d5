package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// sumReport is a hub's count of one bundle over all its clusters. It includes those that have no
// deployment yet, and those whose deployments the user may not read.
type sumReport struct {
	Repo       string           `json:"repo"`
	Name       string           `json:"name"`
	Commit     string           `json:"commit"`
	State      api.State        `json:"state"`
	Summary    api.Summary      `json:"summary"`
	Undeployed []api.Undeployed `json:"undeployed,omitempty"`
	aged
}

// readSums adds a hub's sums to a report that has its clusters and deployments.
func (r *report) readSums(ctx context.Context, client *kube.Client, selector string) error {
	if len(r.Clusters) == 0 {
		r.addStandings(nil)
		return nil
	}
	bundles, err := list[api.Bundle](ctx, client, status.Ref("Bundle", r.namespace, ""), selector)
	if err != nil && (!apierrors.IsForbidden(err) || len(r.UnreadableClusters) > 0) {
		return err
	}
	r.addStandings(bundles)
	r.addSums(bundles)
	return nil
}

// addSums also adds what the sums of bundles and clusters say about deployments that cannot be read.
func (r *report) addSums(bundles []*api.Bundle) {
	type place struct{ bundle, cluster string }
	var examples []api.NonReadyResource
	repos, covered := map[string]string{}, map[place]bool{}
	for _, b := range bundles {
		s := b.Status
		r.Sums = append(r.Sums, sumReport{
			Repo: b.Spec.Repo, Name: b.Name, Commit: s.Rollout.Commit, State: api.State(s.Display.State), Summary: s.Summary, Undeployed: s.Undeployed,
		})
		r.addHolds(b.Spec.Repo, request.Holds(b))
		repos[b.Name] = b.Spec.Repo
		examples = append(examples, s.Summary.NonReadyResources...)
		for _, group := range s.Undeployed {
			for _, cluster := range group.Clusters {
				covered[place{b.Name, cluster}] = true
			}
		}
	}
	unreadable := map[string]*clusterReport{}
	for i := range r.Clusters {
		c := &r.Clusters[i]
		for _, b := range bundles {
			if covered[place{b.Name, c.Name}] {
				c.undeployed++
			}
		}
		if _, found := slices.BinarySearch(r.UnreadableClusters, c.Name); found {
			unreadable[c.Name] = c
			examples = append(examples, c.Summary.NonReadyResources...)
		}
	}
	for _, e := range examples {
		at, c := place{e.Name, e.Cluster}, unreadable[e.Cluster]
		if c != nil && repos[e.Name] != "" && !covered[at] {
			covered[at] = true
			r.Bundles = append(r.Bundles, reportOfExample(repos[e.Name], e, c))
		}
	}
}

func reportOfExample(repo string, e api.NonReadyResource, cluster *clusterReport) bundleReport {
	b := bundleReport{
		Repo: repo, Name: e.Name, Cluster: e.Cluster, Commit: e.Commit, State: e.BundleState, Message: e.Message,
		ModifiedStatus: []api.ModifiedStatus{}, LastContact: cluster.LastContact, FromSum: true, onHub: true,
	}
	b.Standing.Reason = e.Reason
	if e.BundleState != api.Offline {
		b.ModifiedStatus = append(b.ModifiedStatus, e.ModifiedStatus...)
		b.Omitted.Modified = e.MoreModified
		b.NonReadyStatus = e.NonReadyStatus
	}
	return b
}

// readyText counts the bundles that have yet to reach the cluster too.
func (c clusterReport) readyText() string {
	if c.Display.ReadyBundles == "" {
		return "-"
	}
	return status.Ratio(c.Summary.Ready, c.Summary.DesiredReady+c.undeployed)
}

// contactText has no time for a cluster that is online, unless the user may read its Lease.
func (c clusterReport) contactText() string {
	switch {
	case c.LastContact != nil || !meta.IsStatusConditionTrue(c.Conditions, api.ConditionOnline):
		return ago(c.LastContact)
	case c.age.IsStale():
		return "not known"
	}
	return "in touch"
}

func (b bundleReport) objectsText() string {
	if b.FromSum {
		return "-"
	}
	return status.Ratio(b.ResourceCounts.Ready, b.ResourceCounts.DesiredReady)
}

// countsText reads "40 Offline, 2 Ready".
func (s sumReport) countsText() string {
	var counts []string
	for _, state := range slices.Backward(stateNames) {
		if n := s.count(api.State(state)); n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", state))
		}
	}
	if s.Summary.Drifted > s.Summary.Modified {
		counts = append(counts, fmt.Sprint(s.Summary.Drifted, " with drift"))
	}
	return strings.Join(counts, ", ")
}

// neededSums returns those that say more than the report's deployments do.
func (r report) neededSums() []sumReport {
	return slices.DeleteFunc(slices.Clone(r.Sums), func(s sumReport) bool { return len(r.UnreadableClusters)+len(s.Undeployed) == 0 })
}

// applyToSums keeps the sums that match, and within them the clusters that do. The counts stay whole.
// Any sum may be about one of the unreadable clusters.
func (f statusFilter) applyToSums(sums []sumReport, unreadable []string) (kept []sumReport) {
	for _, s := range sums {
		if len(f.clusters) > 0 {
			s.Undeployed = undeployedOn(s.Undeployed, func(name string) bool { return matchesAny(f.clusters, name) })
		}
		s.Undeployed = slices.DeleteFunc(slices.Clone(s.Undeployed), func(group api.Undeployed) bool { return !f.allowsState(string(group.State)) })
		hasState := slices.ContainsFunc(stateNames, func(state string) bool {
			drifted := state == string(api.Modified) && s.Summary.Drifted > 0
			return f.allowsState(state) && (drifted || s.count(api.State(state)) > 0)
		})
		if matchesAny(f.bundles, s.Name) && (len(s.Undeployed) > 0 || hasState && (len(f.clusters) == 0 || len(unreadable) > 0)) {
			kept = append(kept, s)
		}
	}
	return kept
}

// undeployedOn narrows the groups to the chosen clusters.
func undeployedOn(groups []api.Undeployed, chosen func(cluster string) bool) (kept []api.Undeployed) {
	for _, group := range groups {
		group.Clusters = slices.DeleteFunc(slices.Clone(group.Clusters), func(name string) bool { return !chosen(name) })
		group.Count = len(group.Clusters)
		if group.Count > 0 {
			kept = append(kept, group)
		}
	}
	return kept
}

// undeployed adds one line for each reason why clusters lack bundles, however many of each there are.
func (p *page) undeployed(sums []sumReport) {
	type cause struct {
		api.Undeployed
		bundles []string
	}
	var causes []*cause
	for _, s := range sums {
		for _, group := range s.Undeployed {
			i := slices.IndexFunc(causes, func(c *cause) bool { return c.State == group.State && c.Message == group.Message })
			if i < 0 {
				i = len(causes)
				causes = append(causes, &cause{Undeployed: api.Undeployed{State: group.State, Message: group.Message}})
			}
			c := causes[i]
			c.Count += group.Count
			c.Clusters = append(c.Clusters, group.Clusters...)
			c.bundles = append(c.bundles, s.Name)
		}
	}
	for _, c := range causes {
		reason := cmp.Or(c.Message, "the rollout has not got there")
		if c.State == api.Offline {
			reason = "no agent is in touch there"
		}
		slices.Sort(c.Clusters)
		p.line("\n%s %s: %s not yet deployed on %s: %s", strconv.Itoa(c.Count), string(c.State), some(c.bundles), some(slices.Compact(c.Clusters)), reason)
	}
}

// unreadable says what is left out for want of rights.
func (p *page) unreadable(clusters []string) {
	if len(clusters) > 0 {
		p.line("\nYou may not list the bundledeployments of %s. For those you see the hub's sums, and the start of the worst cases.", some(clusters))
		p.line("The hub's web page shows them all.")
	}
}
