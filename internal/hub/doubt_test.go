package hub

import (
	"strings"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

// The cluster was in the group shops when it was granted the bundle, whose folder has been renamed since.
func TestRenamedBundleStaysWhereTheTargetsAreInDoubt(t *testing.T) {
	group := func(name string) []api.Target { return []api.Target{{ClusterGroup: name}} }
	for name, c := range map[string]struct {
		before, now []api.Target
		emptied     bool
		waitsFor    string
	}{
		"the group was deleted":         {before: group("shops"), now: group("shops"), waitsFor: "shops does not exist"},
		"the group's name is mistyped":  {before: group("shops"), now: group("shosp"), emptied: true, waitsFor: "shosp does not exist"},
		"the group has let it go":       {before: group("shops"), now: group("shops"), emptied: true},
		"another target matches":        {before: group("shops"), now: append(group("shops"), api.Target{ClusterName: "edge"})},
		"only overrideTargets chose it": {},
	} {
		t.Run(name, func(t *testing.T) {
			p := passOver("edge")
			p.repo = &api.GitRepo{Spec: api.GitRepoSpec{Targets: c.now}}
			p.bundle = &api.Bundle{ObjectMeta: metav1.ObjectMeta{Name: "shop-old"}}
			p.status.Path = "old"
			last := p.deployed["edge"].Spec.Grant
			last.Source.Targets = c.before
			last.Cluster = api.ClusterDescription{Name: "edge", Groups: []api.GroupDescription{{Name: "shops"}}}
			if c.emptied {
				p.fleet.groups = []api.ClusterGroup{{ObjectMeta: metav1.ObjectMeta{Name: "shops"}}}
				selectors, workspace := compileGroups(p.fleet.groups)
				p.fleet.members[0] = newMember(*p.fleet.members[0].Cluster, p.fleet.groups, selectors, workspace)
			}
			scan, err := poll.Scan(t.Context(), fstest.MapFS{"new/fleet.yaml": {}}, poll.Settings{Name: "shop", Spec: p.repo.Spec}, bundle.Limits{})
			if err != nil {
				t.Fatal(err)
			}
			p.look = &look{head: &view{Snapshot: scan, commit: "third"}}

			if err := p.rollRemoval(t.Context()); err != nil {
				t.Fatal(err)
			}
			removed := len(p.changes) == 1 && p.changes[0].grant.Remove
			if removed != (c.waitsFor == "") || !strings.Contains(p.status.Rollout.WaitingFor, c.waitsFor) {
				t.Errorf("removed is %t, and the rollout waits for %q", removed, p.status.Rollout.WaitingFor)
			}
		})
	}
}
