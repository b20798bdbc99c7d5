package hub

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/history"
)

func TestClustersShareAPageAndKeepIt(t *testing.T) {
	var deployments []*api.BundleDeployment
	for i := range 2*history.PageSize + 1 {
		deployments = append(deployments, &api.BundleDeployment{Spec: api.BundleDeploymentSpec{Cluster: fmt.Sprint("edge-", i)}})
	}
	third := history.Key{Part: "2"}
	stored := metav1.ObjectMeta{Name: third.Name(), Labels: map[string]string{history.ClusterLabel("edge-0"): ""}}
	pages := paginate(history.Key{}, []metav1.PartialObjectMetadata{{ObjectMeta: stored}}, deployments)
	if len(pages) != 3 || len(pages[third]) != 1 || pages[third][0] != deployments[0] {
		t.Errorf("%d pages, and %d clusters on the stored one", len(pages), len(pages[third]))
	}
}

func TestNoNameInTheHistoryIsAnAgentsWord(t *testing.T) {
	now := time.Now()
	d := &api.BundleDeployment{Spec: api.BundleDeploymentSpec{Cluster: "edge", Grant: &api.Grant{}}}
	for i, commit := range []string{"known", "unknown"} {
		at := metav1.NewMicroTime(now.Add(time.Duration(i) * time.Second))
		d.Status.Log.Entries = append(d.Status.Log.Entries, api.LogEntry{Time: at, Event: api.EventDeployed, Commit: commit, By: "admin", Author: "admin"})
	}
	h := &api.History{Logs: []api.ClusterLog{{Cluster: "left-long-ago"}}}
	copyInto(h, []*api.BundleDeployment{d}, map[string]api.Revision{"known": {CommitInfo: api.CommitInfo{Author: "from git"}}}, map[string]bool{"edge": true}, now)
	if got := h.Logs[0].Entries; len(h.Logs) != 1 || len(got) != 2 || got[0].By+got[0].Author != "from git" || got[1].By+got[1].Author != "" {
		t.Errorf("got %+v", h.Logs)
	}
}
