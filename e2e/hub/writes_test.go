package hub

import (
	"fmt"
	"strings"
	"testing"
)

// fewWrites counts the hub's writes in its audit log. The agents' show in the deployments' versions.
func (f *fleet) fewWrites(t *testing.T) {
	a := f.deploy(t, "counted", folders("a", "b"))
	f.awaitRest(t)
	t.Run("idle-fleet-only-beats", f.idle)
	versions := func() (all string) {
		for _, s := range f.sites {
			all += a.deployment(t, s, "b").ResourceVersion + " "
		}
		return all
	}
	before := versions()
	earlier, err := f.hub.Cluster.Requests()
	must(t, err)

	f.dev.Daemon.Stop(t)
	f.dev.Start(f.owner)
	f.wholeBeat(t)
	a.Commit(t, map[string]string{"a/map.yaml": configMap("a", "2")})
	a.awaitReady(t)
	requests, err := f.hub.Cluster.Requests()
	must(t, err)
	grants, sums := map[string]int{}, map[string]int{}
	for _, r := range requests[len(earlier):] {
		switch {
		case !r.Mutating():
		case r.Name == "counted-b":
			t.Errorf("the unchanged bundle cost %s", r)
		case r.Resource == "bundledeployments" && strings.HasPrefix(r.Name, "counted"):
			grants[r.Namespace]++
		case r.Resource == "clusters":
			sums[r.Name]++
		}
	}
	t.Logf("grants %v, writes of Clusters %v", grants, sums)
	equal(t, "versions of the other bundle, though an agent has restarted", versions(), before)
	equal(t, "clusters with a grant", len(grants), len(f.sites))
	for name, count := range grants {
		equal(t, fmt.Sprint("grants in ", name), count, 1)
	}
	for name, count := range sums {
		if count > 2 { // With the grant and the report, that makes four.
			t.Errorf("Cluster %s was written %d times", name, count)
		}
	}
}
