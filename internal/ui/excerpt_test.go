package ui

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/history"
)

func TestARolloutIsOneRowOfAnExcerpt(t *testing.T) {
	var all timeline
	now := time.Now()
	earlier := func(by time.Duration, event api.LogEvent, cluster string, objects ...api.LogObject) {
		now = now.Add(-by)
		all.Entries = append(all.Entries, history.Entry{Bundle: "web", LogEntry: api.LogEntry{Time: metav1.NewMicroTime(now), Event: event, Cluster: cluster, Objects: objects}})
	}
	for range 20 {
		earlier(time.Second, api.EventDrifted, "busy")
	}
	for i := range 40 {
		earlier(10*time.Minute, api.EventDeployed, fmt.Sprintf("edge-%02d", i))
		earlier(time.Second, api.EventDeleted, fmt.Sprintf("edge-%02d", i), api.LogObject{Name: "ConfigMap web"})
	}
	earlier(time.Second, api.EventDeleted, "other", api.LogObject{Name: "Service web"})
	earlier(time.Second, api.EventPaused, "")
	earlier(2*time.Hour, api.EventDeployed, "canary")

	const fleet, busy = " web on edge-00, edge-01, edge-02 and 37 more", "Drifted web on busy"
	for deletions, want := range map[bool][]string{
		true:  {"Deleted" + fleet, "Deleted web on other"},
		false: {busy, busy, busy, busy, "Deployed" + fleet, "Paused web on all clusters", "Deployed web on canary"},
	} {
		var got []string
		for _, r := range all.excerpt(deletions) {
			got = append(got, string(r.Event)+" "+r.where())
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
