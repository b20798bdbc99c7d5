package hub

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/pruning"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// hour returns a time on the day of noon.
func hour(h int) metav1.MicroTime {
	return metav1.NewMicroTime(noon.Add(time.Duration(h-12) * time.Hour))
}

// revisions returns a history whose commits the hub saw at these hours.
func revisions(hours ...int) (history []api.Revision) {
	for _, h := range hours {
		history = append(history, api.Revision{Seen: hour(h)})
	}
	return history
}

// answered returns a deployment whose agent has reported on a grant of some content, which was issued at some hour.
func answered(content string, issued int, edits ...func(*api.BundleDeployment)) *api.BundleDeployment {
	g := &api.Grant{Version: grant.Offer{Content: content}.Version(api.GitRepoSpec{}, 0), Issued: hour(issued)}
	d := &api.BundleDeployment{Spec: api.BundleDeploymentSpec{Grant: g}, Status: api.BundleDeploymentStatus{State: api.Ready, Issued: new(g.Issued)}}
	for _, edit := range edits {
		edit(d)
	}
	return d
}

func unanswered(d *api.BundleDeployment) { d.Status.Issued = nil }
func removing(d *api.BundleDeployment)   { d.Spec.Grant.Remove = true }
func failing(d *api.BundleDeployment)    { d.Status.State = api.ErrApplied }
func amended(d *api.BundleDeployment)    { d.Generation++ }

func missedAt(h int) func(*api.BundleDeployment) {
	return func(d *api.BundleDeployment) {
		d.Annotations = map[string]string{api.MissedAnnotation: hour(h).Format(time.RFC3339Nano)}
	}
}

func TestDeletionWaitsUntilItsSiblingsAreCurrent(t *testing.T) {
	wanted := grant.Offer{Content: "new"}
	for name, c := range map[string]struct {
		offer      grant.Offer
		deployment *api.BundleDeployment
		holds      bool
	}{
		"it has reported on the head's version":    {wanted, answered("new", 1), false},
		"it has failed on that version":            {wanted, answered("new", 1, failing), false},
		"its grant was only paused or raised":      {wanted, answered("new", 1, amended), false},
		"it has not reported yet":                  {wanted, answered("new", 1, unanswered), true},
		"it has an earlier version":                {wanted, answered("old", 1), true},
		"it has no deployment yet":                 {wanted, nil, true},
		"it is being removed, and wanted again":    {wanted, answered("new", 1, removing), true},
		"it is not for this cluster":               {grant.Offer{}, nil, false},
		"it is about to be removed":                {grant.Offer{}, answered("old", 1), false},
		"it is being removed":                      {grant.Offer{}, answered("old", 1, removing, unanswered), false},
		"it is unknown which values it gets":       {grant.Offer{Doubt: "?", Targeted: true}, nil, true},
		"it is unknown whether it stays":           {grant.Offer{Doubt: "?"}, answered("old", 1), true},
		"it is only unknown whether it would come": {grant.Offer{Doubt: "?"}, nil, false},
	} {
		current := pruning.Peer{Name: "current", Offer: wanted, Deployment: answered("new", 1)}
		scope, waits := pruning.Deletion{Siblings: []pruning.Peer{current, {Name: "other", Offer: c.offer, Deployment: c.deployment}}}.Scope()
		wantScope, wantBundle := api.PruneAll, ""
		if c.holds {
			wantScope, wantBundle = api.PruneNothing, "other"
		}
		if scope != wantScope || waits.Bundle != wantBundle {
			t.Errorf("%s: the scope is %q, and it waits for %+v", name, scope, waits)
		}
	}
	if scope, _ := (pruning.Deletion{Outdated: true}).Scope(); scope != api.PruneNothing {
		t.Errorf("a bundle that is about to get another grant may prune %q", scope)
	}
}

// The bundle's revision of 5 o'clock is undone.
func TestRollbackPrunesOnlyIfTheClusterSawWhatCameBefore(t *testing.T) {
	there := grant.Offer{Content: "old"}
	for name, c := range map[string]struct {
		sibling pruning.Peer
		known   bool
	}{
		"the sibling has not changed since":              {pruning.Peer{Offer: there, History: revisions(3, 2, 1), Deployment: answered("old", 1)}, true},
		"it changed too, and the cluster followed":       {pruning.Peer{Offer: there, History: revisions(5, 3), Deployment: answered("new", 6)}, true},
		"it changed too, and is held back":               {pruning.Peer{Offer: there, History: revisions(5, 3), Deployment: answered("old", 4)}, true},
		"it changed twice, and back to what it had":      {pruning.Peer{Offer: there, History: revisions(5, 3, 1), Deployment: answered("old", 2)}, false},
		"the cluster skipped its revision before":        {pruning.Peer{Offer: there, History: revisions(5, 3, 1), Deployment: answered("new", 6, missedAt(3))}, false},
		"the cluster skipped only a much earlier one":    {pruning.Peer{Offer: there, History: revisions(5, 3, 1), Deployment: answered("new", 6, missedAt(1))}, true},
		"it came with the undone commit":                 {pruning.Peer{History: revisions(5), Deployment: answered("new", 6)}, true},
		"it came with it, and the cluster skipped that":  {pruning.Peer{History: revisions(7, 5), Deployment: answered("new", 8, missedAt(5))}, false},
		"the earlier commit has it, and the cluster not": {pruning.Peer{Offer: there}, false},
		"it was never for this cluster":                  {pruning.Peer{History: revisions(5, 3)}, true},
	} {
		scope, _ := pruning.Deletion{Undone: revisions(5), Siblings: []pruning.Peer{c.sibling}}.Scope()
		if want := map[bool]api.PruneScope{true: api.PruneUndoneOnly}[c.known]; scope != want {
			t.Errorf("%s: the scope is %q, want %q", name, scope, want)
		}
	}
}

func TestOtherGitReposHoldADeletionForALimitedTime(t *testing.T) {
	wanted := grant.Offer{Content: "new"}
	coming := []pruning.Peer{{Name: "twin", Offer: wanted}}
	for name, c := range map[string]struct {
		repo     pruning.OtherRepo
		waited   time.Duration
		waitsFor string
	}{
		"it has nothing for the cluster":  {repo: pruning.OtherRepo{Bundles: []pruning.Peer{{Name: "twin"}}}},
		"it has not been polled since":    {repo: pruning.OtherRepo{Name: "b", Stale: true}, waitsFor: "a poll of GitRepo b"},
		"it has never been polled":        {repo: pruning.OtherRepo{Name: "b", Unread: true}, waitsFor: "a poll of GitRepo b"},
		"its server never answers":        {repo: pruning.OtherRepo{Name: "b", Stale: true}, waited: pruning.OtherRepoPatience},
		"its bundle is about to come":     {repo: pruning.OtherRepo{Bundles: coming}, waited: pruning.OtherRepoPatience - time.Second, waitsFor: "bundle twin"},
		"its bundle has not reported":     {repo: pruning.OtherRepo{Bundles: []pruning.Peer{{Name: "twin", Offer: wanted, Deployment: answered("new", 1, unanswered)}}}, waitsFor: "bundle twin"},
		"its bundle has reported":         {repo: pruning.OtherRepo{Bundles: []pruning.Peer{{Name: "twin", Offer: wanted, Deployment: answered("new", 1, failing)}}}},
		"its bundle never comes":          {repo: pruning.OtherRepo{Bundles: coming}, waited: pruning.OtherRepoPatience},
		"its bundle is paused or broken":  {repo: pruning.OtherRepo{Bundles: []pruning.Peer{{Name: "twin", Offer: wanted, Stopped: true}}}},
		"another shard serves it":         {repo: pruning.OtherRepo{Name: "b", Foreign: true}, waitsFor: "GitRepo b of another shard"},
		"that shard has had time for its": {repo: pruning.OtherRepo{Name: "b", Foreign: true}, waited: pruning.OtherShardPatience},
	} {
		now := noon.Add(c.waited)
		got := pruning.AwaitOtherRepos([]pruning.OtherRepo{{Name: "idle"}, c.repo}, noon, now)
		if got.WaitsFor != c.waitsFor || got.Until.After(now) != (c.waitsFor != "") {
			t.Errorf("%s: it waits for %q until %s, want %q", name, got.WaitsFor, got.Until, c.waitsFor)
		}
	}
}
