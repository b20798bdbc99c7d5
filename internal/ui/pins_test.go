package ui

import (
	"strings"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestABundlesPageShowsWhatRunsAndWhatEachRevisionPinned(t *testing.T) {
	s := readyFleet(1, 1)
	s.Deployments[0].Status.Pins = []api.Pin{{Name: "web", Version: "1.0.0", Source: "https://charts.example web <2"}}
	s.Bundles[0].Status.History = []api.Revision{{Pinning: &api.Pinning{Resolutions: []api.Resolution{{Pins: []api.Pin{{Name: "web", Version: "1.1.0"}}}}}}}
	f := arranged(s)
	b := bundleView{bundle: f.bundle("app-00"), fleet: f}
	b.all = b.sorted()
	b.cell = b.chosenCell()
	var html strings.Builder
	if err := bundleBody(b).Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"web 1.0.0", "from https://charts.example web &lt;2", "web 1.1.0"} {
		if !strings.Contains(html.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, &html)
		}
	}
}
