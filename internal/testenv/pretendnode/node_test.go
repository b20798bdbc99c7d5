package pretendnode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func server(kind, name, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %[1]s, metadata: {name: %[2]s}, spec: {selector: {matchLabels: {app: %[2]s}},
		template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: app, image: %[3]q}]}}}}`, kind, name, image)
}

func job(name, image string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s}, spec: {backoffLimit: 0,
		template: {spec: {restartPolicy: Never, containers: [{name: app, image: %q}]}}}}`, name, image)
}

func TestWorkloadsGetTheirStatusFromTheRealControllers(t *testing.T) {
	cluster, node := harness.StartClusterWithNode(t)
	node.FailImage("broken:1")
	cluster.Apply(t, "---\n"+strings.Join([]string{
		server("Deployment", "web", "app:1"), server("StatefulSet", "db", "app:1"), server("DaemonSet", "logs", "app:1"),
		server("Deployment", "crashing", "broken:1"), job("good", "app:1"), job("bad", "broken:1"),
	}, "\n---\n"))
	await := func(line string) {
		t.Helper()
		cluster.MustKubectl(t, append(strings.Fields(line), "--timeout=2m")...)
	}

	await("rollout status deployment/web")
	await("rollout status statefulset/db")
	await("wait daemonset/logs --for=jsonpath={.status.numberReady}=1")
	await("wait job/good --for=condition=Complete")
	await("wait job/bad --for=condition=Failed")
	await("wait deployment/crashing --for=jsonpath={.status.replicas}=1")
	await("wait pod -l app=crashing --for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=CrashLoopBackOff")
	await("wait deployment/crashing --for=condition=Available=false")

	node.RestoreImage("broken:1")
	await("rollout status deployment/crashing")

	// A StatefulSet's new Pod starts only once the old one is gone.
	cluster.MustKubectl(t, "set", "image", "statefulset/db", "app=app:2")
	await("rollout status statefulset/db")

	node.FailImage("app:1")
	await("wait deployment/web --for=condition=Available=false")
}
