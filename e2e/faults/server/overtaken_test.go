package server

import (
	"strings"

	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// overtake commits a change to the Deployment web, and holds back the agent's write until meanwhile has run.
func (s *site) overtake(meanwhile func()) {
	arrived, release := s.proxy.Hold(func(r proxy.Request) bool { return r.Writes() && r.Resource == "deployments" })
	s.repo.Commit(s, map[string]string{"app/web.yaml": strings.Replace(deployment("web"), "  selector:", "  minReadySeconds: 7\n  selector:", 1)})
	harness.Eventually(s, arrived)
	meanwhile()
	release()
	harness.Eventually(s, func() error { return s.has(deployments, "web", 7, "spec", "minReadySeconds") })
}

// A rule hides nothing of a manager that has not written yet.
func overtakenByManager(s *site) {
	s.start(map[string]string{"app/fleet.yaml": s.options("diff: {comparePatches: [{managers: [tuner]}]}\n"), "app/web.yaml": deployment("web")})
	s.await("app", inSync)
	s.overtake(func() { s.patch(deployments, "web", "tuner", `{"spec":{"replicas":5}}`) })
	s.must(s.has(deployments, "web", 5, "spec", "replicas"))
}

// Nor are replicas hidden while an autoscaler has them where git does.
func overtakenByAutoscaler(s *site) {
	const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	s.start(map[string]string{"app/fleet.yaml": s.options(""), "app/web.yaml": deployment("web"), "app/autoscaler.yaml": autoscaler})
	s.await("app", inSync)
	scale := func(replicas string) {
		s.patch(deployments, "web", "kube-controller-manager", `{"spec":{"replicas":`+replicas+`}}`, "scale")
	}
	scale("3")
	scale("2")
	s.patch(deployments, "web", "kubectl-edit", `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"web:2"}]}}}}`)
	s.await("app", "web modified") // So the agent has seen the scaling too.
	s.overtake(func() { scale("5") })
	s.must(s.has(deployments, "web", 5, "spec", "replicas"))
}
