package helm

import (
	"fmt"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func routeDefinition(fields string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.$NS.example.test}
spec:
  group: $NS.example.test
  scope: Namespaced
  names: {kind: Route, plural: routes}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {` + fields + `}}}}}}
`
}

func keptDefinitions(s *story) {
	const (
		definition, route = "crd/routes.$NS.example.test", "routes.$NS.example.test/theirs"
		older, newer      = "host: {type: string}", "host: {type: string}, timeout: {type: string}"
		timeoutType       = "{..properties.timeout.type}"
	)
	warnings := func() string { return s.get("-n plumbline-system bundledeployment/$NS-app", "{.status.warnings}") }
	s.apply(routeDefinition(newer))
	s.kubectl("wait --for=condition=Established " + definition)
	s.commit(chart(), options(""), files{"app/crds/route.yaml": routeDefinition(older)})
	s.once()
	s.exists("configmap/web", true)
	s.has(definition, timeoutType, "string")
	s.contains(warnings(), "somebody else installed", "plumbline.dev/overwrite=true")

	// The chart takes the definition over, and a revert would then narrow its own.
	s.apply("{apiVersion: $NS.example.test/v1, kind: Route, metadata: {name: theirs, namespace: $NS}, spec: {timeout: 5s}}")
	s.commit(options("takeOwnership: true"), files{"app/crds/route.yaml": routeDefinition(newer + ", unused: {type: string}")})
	s.once()
	s.has(definition, "{..properties.unused.type}", "string")
	s.equal("warnings", warnings(), "")
	s.commit(options("values: {color: blue}"), files{"app/crds/route.yaml": routeDefinition(older)})
	s.once()
	s.has("configmap/web", "{.data.color}", "blue")
	s.has(route, "{.spec.timeout}", "5s")
	s.has(definition, timeoutType, "string")
	s.contains(warnings(), "$NS/theirs would lose spec.timeout")

	s.kubectl("annotate " + definition + " plumbline.dev/overwrite=true")
	s.commit(options("values: {color: blue}", "forceSyncGeneration: 1"))
	s.once()
	s.has(definition, timeoutType, "")
	s.equal("warnings", warnings(), "")
}

func forcedNamespace(s *story) {
	s.kubectl("create -n default configmap $NS-namesake")
	s.commit(chart(), files{"app/fleet.yaml": "namespace: $NS\nhelm: {releaseName: web}"},
		template("namesake", "{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS-namesake, namespace: default}}"))
	s.once()
	s.exists("configmap/$NS-namesake", true)
	s.helm("uninstall web")
	s.exists("configmap/$NS-namesake", false)
	s.exists("-n default configmap/$NS-namesake", true)
}

func takeoverAfterFailedRollback(s *story) {
	s.commit(chart(), options("values: {color: green}"), hook("install", "pre-install", 0, ""), hook("upgrade", "pre-upgrade", 0, ""))
	s.install("")
	s.helm("upgrade web ./app --set color=blue")
	// A failed rollback leaves these labels: superseded, superseded, failed.
	s.helm("rollback web 1")
	s.kubectl("label secret/sh.helm.release.v1.web.v3 status=failed --overwrite")
	s.once()
	s.ran("upgrade")
	s.has("configmap/web", "{.data.color}", "green")
}

// The first run's pod never starts, and a finalizer keeps it ending for as long as the test likes.
func hookStillEnding(s *story) {
	migration := func(metadata, spec string) files {
		return template("migrate", "apiVersion: batch/v1\nkind: Job\n"+hookMetadata("migrate", "pre-install", 0, "")+
			"spec:\n  template:\n    metadata: {"+metadata+"}\n    spec: {"+spec+"restartPolicy: Never, containers: [{name: hook, image: example.test/hook:1}]}\n")
	}
	s.commit(chart(), options("timeoutSeconds: 1"), migration("finalizers: [example.test/ending]", "schedulingGates: [{name: example.test/held}], "))
	daemon := s.agent.Start(s)
	s.await("ErrApplied", "timed out")
	s.gets("job/migrate", "{.status.active}", "1")
	pod := "pod/" + s.get("pods", "{.items[0].metadata.name}")

	s.commit(migration("", ""))
	harness.Eventually(s, func() error {
		if s.get(pod, "{.metadata.deletionTimestamp}") == "" {
			return fmt.Errorf("%s is not ending", pod)
		}
		return nil
	})
	daemon.AwaitIdle(s, s.name, 4)
	s.ran("migrate")
	s.kubectl("patch " + pod + ` --type=merge -p {"metadata":{"finalizers":null}}`)
	s.await("Ready")
	s.ran("migrate migrate")
}
