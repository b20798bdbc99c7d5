package metrics

import (
	"maps"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestAPauseIsOneSeriesOfPrintableText(t *testing.T) {
	pause := api.Hold{Kind: "GitRepo", Name: "shop", ActionRequest: api.ActionRequest{
		Action: api.ActionPause, Cluster: "edge", Request: api.Request{By: "alice", Reason: "hot\x1b[31mfix"},
	}}
	set, registry := New(), prometheus.NewRegistry()
	set.ShowHolds("shop", func() []api.Hold { return []api.Hold{pause, pause} })
	registry.MustRegister(&set.holds)
	families, err := registry.Gather()
	if err != nil || len(families) != 1 || len(families[0].GetMetric()) != 1 {
		t.Fatalf("got %v, %v", families, err)
	}
	labels := map[string]string{}
	for _, label := range families[0].GetMetric()[0].GetLabel() {
		labels[label.GetName()] = label.GetValue()
	}
	if want := map[string]string{"kind": "GitRepo", "name": "shop", "cluster": "edge", "by": "alice", "reason": `hot\x1b[31mfix`}; !maps.Equal(labels, want) {
		t.Errorf("got %q, want %q", labels, want)
	}
}
