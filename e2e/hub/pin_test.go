package hub

import (
	"fmt"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

func (f *fleet) pinnedChart(t *testing.T) {
	server := charttest.NewRepository(t, charttest.Options{})
	publish := func(version, value string) {
		server.Publish(charttest.Package(t, "app", version, map[string]string{"templates/a.yaml": configMap("a", value)}))
	}
	files := func(n int) map[string]string {
		return map[string]string{"a/fleet.yaml": fmt.Sprintf("helm: {repo: %q, chart: app, version: ^1, values: {count: %d}}\nrolloutStrategy: {minReadySeconds: 0}", server.URL, n)}
	}
	publish("1.0.0", "first")
	a := f.deploy(t, "pinned", files(1))
	a.awaitPhase(t, "a", api.Complete)
	publish("1.1.0", "second")
	a.Commit(t, files(2))
	a.awaitPhase(t, "a", api.Complete)
	publish("1.2.0", "third")
	f.hub.Daemon.Kill()
	f.hub.Start(f.owner)

	f.run(t, 0, "sync", "pinned-a")
	a.awaitValue(t, f.prod, "a", "third")
	a.awaitPhase(t, "a", api.Complete)
	contains(t, f.run(t, 0, "rollback", "pinned-a"), "before its last sync")
	for _, s := range f.sites {
		a.awaitValue(t, s, "a", "second")
	}
	a.awaitPhase(t, "a", api.Held)
	contains(t, f.run(t, 0, "status", "--name", a.name), "rolled back to the charts from before its last sync")

	f.run(t, 0, "rollback", "pinned-a", "--cluster", f.prod.name)
	a.awaitValue(t, f.prod, "a", "first")
	equal(t, "another cluster's chart", a.value(t, f.dev, "a"), "second")
	f.run(t, 0, "rollback", "pinned-a")
	a.awaitPhase(t, "a", api.RolledBack)
	for _, s := range f.sites {
		equal(t, "the chart on "+s.name, a.value(t, s, "a"), "first")
	}
	table, history := f.run(t, 0, "status", "--name", a.name), f.run(t, 0, "history", "pinned-a")
	contains(t, table, "VERSION", "app 1.0.0")
	contains(t, history, "app 1.1.0", "as a rollback, app 1.0.0")
	t.Log(table, history)
	f.kubectl(t, "delete", "gitrepo", a.name)
}
