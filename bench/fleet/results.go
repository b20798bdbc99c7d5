package main

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/plumbline-gitops/plumbline/bench/figures"
)

type results struct {
	options
	unvisitedMiB, hubMiB, visitedMiB    float64
	apiServerMiB, etcdMiB               float64
	deploymentBytes                     int
	commits                             []commit
	idle, reconnect                     writes
	firstDeploy, catchUp, reconnectTime time.Duration
	smallPage, page                     pageTimes
}

// commit is one rollout, and what it and as many bare writes cost.
type commit struct {
	writes
	// inTime counts the writes until the GitRepo was Ready.
	inTime        int
	rollout, bare cost
}

func (r results) each(figure func(commit) float64) (s figures.Sample) {
	for _, c := range r.commits {
		s = append(s, figure(c))
	}
	return s
}

func seconds(d time.Duration) string {
	if d == 0 {
		return "not measured"
	}
	return fmt.Sprintf("%.0f s", d.Seconds())
}

func (r results) print(w io.Writer) error {
	perCluster := func(count func(commit) int) string {
		return r.each(func(c commit) float64 { return float64(count(c)) / float64(r.clusters) }).Format("%.2f", "")
	}
	page := func(name string, small, full figures.Sample, target string) []string {
		return []string{name, small.Format("%.0f", "ms"), full.Format("%.0f", "ms"), fmt.Sprintf("%.1fx", full.Median()/small.Median()), target}
	}
	header := []string{"", "Measured", "Target"}
	return errors.Join(
		figures.Table(w, fmt.Sprintf("%d bundles on %d simulated clusters, on %d cores: peak memory", r.bundles, r.clusters, runtime.NumCPU()), header,
			[]string{"Hub", fmt.Sprintf("%.0f MiB", r.unvisitedMiB), "under 1024 MiB"},
			[]string{"Hub, with one visitor of its page", fmt.Sprintf("%.0f MiB", r.hubMiB), "under 1024 MiB"},
			[]string{fmt.Sprintf("Hub, after %d visitors in a row", r.runs), fmt.Sprintf("%.0f MiB", r.visitedMiB), "under 1024 MiB"},
			[]string{"API server", fmt.Sprintf("%.0f MiB", r.apiServerMiB), ""},
			[]string{"etcd", fmt.Sprintf("%.0f MiB", r.etcdMiB), ""},
			[]string{"One BundleDeployment, as JSON", fmt.Sprintf("%.1f kB", float64(r.deploymentBytes)/1000), ""}),
		figures.Table(w, "Writes to the hub's API server", header,
			[]string{"One bundle changed, per cluster", perCluster(commit.total), "4 or fewer"},
			[]string{"of these, grants", perCluster(func(c commit) int { return c.grants }), ""},
			[]string{"of these, agents' reports", perCluster(func(c commit) int { return c.reports }), ""},
			[]string{"of these, sums and events", perCluster(func(c commit) int { return c.rest }), ""},
			[]string{fmt.Sprintf("For the other %d bundles, in all", r.bundles-1), r.each(func(c commit) float64 { return float64(c.others) }).Format("%.0f", ""), "0"},
			[]string{fmt.Sprintf("Idle for %s: heartbeats, and renewals of the hub's Lease", idleTime), fmt.Sprintf("%d and %d", r.idle.heartbeats, r.idle.elections), ""},
			[]string{fmt.Sprintf("Idle for %s: anything else", idleTime), fmt.Sprint(r.idle.total()), "0"},
			[]string{"All agents reconnect at once: anything but heartbeats", fmt.Sprint(r.reconnect.total()), "0"}),
		figures.Table(w, "Time", header,
			[]string{"Rollout, from the commit until the GitRepo is Ready", r.each(func(c commit) float64 { return c.rollout.wall }).Format("%.2f", "s"), ""},
			[]string{"As many bare writes", r.each(func(c commit) float64 { return c.bare.wall }).Format("%.2f", "s"), ""},
			[]string{"Rollout against bare writes", r.each(func(c commit) float64 { return c.rollout.wall / c.bare.wall }).Format("%.2fx", ""), "2x or less"},
			[]string{"The hub's processor time in a rollout", r.each(func(c commit) float64 { return c.rollout.hub }).Format("%.2f", "s"), ""},
			[]string{"The API server's and etcd's, for each write", r.each(func(c commit) float64 { return 1000 * (c.rollout.apiServer + c.rollout.etcd) / float64(c.inTime) }).Format("%.1f", "ms"), ""},
			[]string{"All agents reconnect and compare their statuses", seconds(r.reconnectTime), ""},
			[]string{"A new hub reads the fleet and sums it up", seconds(r.catchUp), ""},
			[]string{fmt.Sprintf("The first %d clusters get every bundle", r.clusters/10), seconds(r.firstDeploy), ""}),
		figures.Table(w, "The overview page",
			[]string{"", fmt.Sprintf("%d clusters", r.clusters/10), fmt.Sprintf("%d clusters", r.clusters), "Ratio", "Target"},
			page("Nothing has changed", r.smallPage.unchanged, r.page.unchanged, "3x or less"),
			page("A deployment has changed", r.smallPage.changed, r.page.changed, "3x or less"),
			page("A new visitor's first answer", r.smallPage.first, r.page.first, "3x or less"),
			page("A bare list of the Clusters, which that answer needs", r.smallPage.list, r.page.list, ""),
			page("A new visitor's wait for the grid", r.smallPage.complete, r.page.complete, "")),
	)
}
