package operate

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestAPreviewNamesObstaclesAndNoticesChanges(t *testing.T) {
	preview := func(change func(*api.BundleDeployment, place)) Preview {
		d := &api.BundleDeployment{Spec: api.BundleDeploymentSpec{Bundle: "web", Cluster: "edge", Grant: &api.Grant{}}}
		d.Status.ModifiedStatus = []api.ModifiedStatus{{ObjectReference: api.ObjectReference{Kind: "ConfigMap", Namespace: "shop", Name: "a"}}}
		d.Status.Edits.All = "1"
		at := place{&api.GitRepo{}, &api.Bundle{}, &api.Cluster{}}
		change(d, at)
		return Preview{Reaches: []Reach{reachOf(d, at, "")}, specs: at.generations()}
	}
	before := preview(func(*api.BundleDeployment, place) {})
	for name, c := range map[string]struct {
		change func(*api.BundleDeployment, place)
		// obstacle is that to a correction. outdates lists the actions whose confirmation no longer holds.
		obstacle, outdates string
	}{
		"nothing":            {func(*api.BundleDeployment, place) {}, "", ""},
		"another edit":       {func(d *api.BundleDeployment, _ place) { d.Status.Edits.All = "2" }, "", "Correct Sync Rollback"},
		"another commit":     {func(_ *api.BundleDeployment, at place) { at.bundle.Status.Commit = "c2" }, "", "Correct Sync Rollback Pause"},
		"another cluster":    {func(d *api.BundleDeployment, _ place) { d.Spec.Cluster = "prod" }, "", "Correct Sync Rollback Pause"},
		"somebody has acted": {func(_ *api.BundleDeployment, at place) { at.bundle.Generation++ }, "", "Correct Sync Rollback Pause"},
		"another hook":       {func(d *api.BundleDeployment, _ place) { d.Status.Hooks = []string{"Job shop/migrate"} }, "", "Sync"},
		"an old agent":       {func(d *api.BundleDeployment, _ place) { d.Status.Edits.All = "" }, "upgrade the agent", "Correct Sync Rollback"},
		"a silent cluster":   {func(_ *api.BundleDeployment, at place) { at.cluster.Status.Agent.LastSeen = &metav1.Time{} }, "offline", "Correct Sync"},
		"a paused cluster":   {func(_ *api.BundleDeployment, at place) { at.cluster.Spec.Paused = true }, "paused", "Correct Sync"},
	} {
		after := preview(c.change)
		if got := after.Reaches[0].Obstacle(api.ActionCorrect); !strings.Contains(got, c.obstacle) || (got == "") != (c.obstacle == "") {
			t.Errorf("%s: the obstacle is %q, want %q", name, got, c.obstacle)
		}
		var outdated []string
		for _, action := range []api.Action{api.ActionCorrect, api.ActionSync, api.ActionRollback, api.ActionPause} {
			if after.Digest(action) != before.Digest(action) {
				outdated = append(outdated, string(action))
			}
		}
		if got := strings.Join(outdated, " "); got != c.outdates {
			t.Errorf("%s: outdates %q, want %q", name, got, c.outdates)
		}
	}
}

func TestAPreviewCountsTheEditsThatItLeavesOut(t *testing.T) {
	m := api.ModifiedStatus{ObjectReference: api.ObjectReference{Kind: "Node", Name: "n"}, MoreFields: 5}
	m.Fields = []api.FieldStatus{{Path: "/a"}, {Path: "/b"}, {Path: "/c"}, {Path: "/d"}}
	got := strings.Join(Reach{Drift: []api.ModifiedStatus{m, m}, Drifted: 9}.Edits(1), "\n")
	if want := "Node/n: /a, /b, /c, and 6 more\n8 more of its objects"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARollbackUndoesASyncOnlyIfThatIsTheNewestChange(t *testing.T) {
	at := func(second int64) metav1.MicroTime { return metav1.NewMicroTime(time.Unix(second, 0)) }
	web := &api.Bundle{Status: api.BundleStatus{Commit: "c2", History: []api.Revision{
		{Commit: "c2", Seen: at(2), Pinning: &api.Pinning{Resync: &api.Resync{Syncs: 1, Seen: at(3)}}}, {Commit: "c1", Good: true},
	}}}
	db := &api.Bundle{Status: api.BundleStatus{Commit: "c3", History: []api.Revision{{Commit: "c3", Seen: at(4)}, {Commit: "c1", Good: true}}}}
	web.Name, db.Name = "web", "db"
	want := func(line, cluster string, bundles ...*api.Bundle) {
		t.Helper()
		if got := DefaultReturns(bundles, cluster); len(got) != 1 || got[0] != line {
			t.Errorf("got %q, want %q", got, line)
		}
	}
	want("web"+backFromSync, "", web)
	want("web goes back from c2 to c1", "edge", web)
	want("db goes back from c3 to c1", "", web, db)
	web.Spec.Rollback = &api.Rollback{From: "c2", To: "c2", Syncs: 1}
	want("web goes back from c2 to c1", "", web)

	// Undoing the sync would give a cluster the commit that it was rolled back from.
	web.Spec = api.BundleSpec{Requests: []api.ActionRequest{{Action: api.ActionRollback, Cluster: "edge", Rollback: &api.Rollback{From: "c2", To: "c1"}}}}
	want("web goes back from c2 to c1", "", web)
}

func TestAPreviewDoesNotPromiseACommitThatWasRolledBack(t *testing.T) {
	d := &api.BundleDeployment{Spec: api.BundleDeploymentSpec{Bundle: "web", Cluster: "edge"}}
	d.Status.State, d.Status.Commit = api.Ready, "c1"
	b := &api.Bundle{Status: api.BundleStatus{Commit: "c2", History: []api.Revision{{Commit: "c2"}, {Commit: "c1"}}}}
	b.Spec.Requests = []api.ActionRequest{{Action: api.ActionRollback, Cluster: "edge", Rollback: &api.Rollback{From: "c2", To: "c1"}}}
	if got := reachOf(d, place{&api.GitRepo{}, b, &api.Cluster{}}, "").Commits(); got != "runs c1" {
		t.Errorf("the cluster %s", got)
	}
}
