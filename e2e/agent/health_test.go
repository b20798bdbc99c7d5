package agent

import (
	"fmt"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// restartsAreNotHealthy has an image without a probe, which is ready for two seconds after each start.
func restartsAreNotHealthy(s *site) {
	brief := s.ns + ":brief"
	s.node.CrashImage(brief, 2*time.Second)
	s.commit(files{
		"plain/fleet.yaml": noOptions, "plain/web.yaml": deployment("plain", brief, "none"),
		"atomic/fleet.yaml": "defaultNamespace: $NS\nhelm: {atomic: true, timeoutSeconds: 7}\n",
		"atomic/Chart.yaml": "{apiVersion: v2, name: demo, version: 1.0.0}", "atomic/templates/web.yaml": deployment("atomic", "web:1", "none"),
	})
	s.start()
	s.awaitBundle("shop-atomic", api.Ready)
	s.commit(files{"atomic/templates/web.yaml": deployment("atomic", brief, "none")})
	s.awaitBundle("shop-plain", api.NotReady, "container app of pod plain-", "is restarting")
	version := s.get(s.bundle("shop-plain")).GetResourceVersion()
	s.awaitBundle("shop-atomic", api.ErrApplied, "timed out after 7s", "container app of pod atomic-", "exit code 1", "returned to the last good render")
	s.must(same(s.kubectl("get deployment atomic -o jsonpath={..image}"), "web:1"))
	// The other container has restarted meanwhile, and that has cost no write.
	s.must(same(s.get(s.bundle("shop-plain")).GetResourceVersion(), version))
}

// namespaceWithoutWatch has an account whose Role lets it read and label the namespace, but not watch it.
func namespaceWithoutWatch(s *site) {
	s.must(s.person.EnsureNamespace(s.Context(), s.ns))
	s.kubectl("create serviceaccount tenant")
	s.kubectl("create role tenant --verb=* --resource=configmaps,namespaces")
	s.kubectl("create rolebinding tenant --role=tenant --serviceaccount=$NS:tenant")
	const options = "{defaultNamespace: $NS, serviceAccount: tenant, namespaceLabels: {tier: gold}, correctDrift: {enabled: %t}}"
	s.commit(files{"a/fleet.yaml": fmt.Sprintf(options, false), "a/a.yaml": configMap("a", "git")})
	s.once()
	s.awaitBundle("shop-a", api.Ready)
	s.kubectl("label namespace $NS tier=lead --overwrite")
	s.start()
	s.awaitBundle("shop-a", api.Modified, "namespace.v1 "+s.ns+" modified", "gold")
	s.commit(files{"a/fleet.yaml": fmt.Sprintf(options, true)})
	harness.Eventually(s, func() error { return same(s.get(object.NamespaceRef(s.ns)).GetLabels()["tier"], "gold") })
	s.awaitBundle("shop-a", api.Ready)
}
