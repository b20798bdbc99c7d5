package agent

import (
	"fmt"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/pretendnode"
)

// probedWorkload has probes, a claim and a Secret, so that the node can fail it in any way.
func probedWorkload(kind, name, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: $NS}, spec: {selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {
    volumes: [{name: tls, secret: {secretName: api-tls}}, {name: data, persistentVolumeClaim: {claimName: data}}],
    containers: [{name: app, image: %q, envFrom: [{secretRef: {name: db}}], readinessProbe: {httpGet: {port: 80}}, livenessProbe: {httpGet: {port: 80}}}]}}}}`,
		kind, name, image)
}

func causesAreNamed(s *site) {
	causes := map[pretendnode.Failure]string{
		pretendnode.Unpullable:          "(ImagePullBackOff): not found",
		pretendnode.OutOfMemory:         "exit code 137 (OOMKilled)",
		pretendnode.FailsReadiness:      "fails its readiness probe: HTTP probe failed with statuscode: 503",
		pretendnode.FailsLiveness:       "because it fails its liveness probe",
		pretendnode.Unschedulable:       "1 Insufficient memory",
		pretendnode.UnboundClaim:        "it claims data",
		pretendnode.MissingSecret:       `secret "db" not found`,
		pretendnode.MissingSecretVolume: `secret "api-tls" not found`,
	}
	image := func(how pretendnode.Failure) string {
		s.node.BreakImage(s.ns+":"+string(how), how)
		return s.ns + ":" + string(how)
	}
	run := fmt.Sprintf("{backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: app, image: %q}]}}}", image(pretendnode.Exits))
	withInit := fmt.Sprintf("initContainers: [{name: prepare, image: %q}], containers:", image(pretendnode.Exits))
	cronJob := "{apiVersion: batch/v1, kind: CronJob, metadata: {name: backup, namespace: $NS}, spec: {schedule: '@daily', jobTemplate: {spec: " + run + "}}}"
	repo := files{
		"init/fleet.yaml": noOptions, "init/web.yaml": strings.Replace(probedWorkload("DaemonSet", "init", "web:1"), "containers:", withInit, 1),
		"refused/fleet.yaml": noOptions, "refused/db.yaml": strings.Replace(probedWorkload("StatefulSet", "refused", "web:1"), "containers:", "priorityClassName: absent, containers:", 1),
		"db/fleet.yaml": noOptions, "db/db.yaml": probedWorkload("StatefulSet", "db", image(pretendnode.Unpullable)),
		"confined/fleet.yaml": "{defaultNamespace: $NS, serviceAccount: tenant}", "confined/web.yaml": probedWorkload("Deployment", "confined", image(pretendnode.Unpullable)),
		"cron/fleet.yaml": noOptions, "cron/cron.yaml": cronJob,
		"hook/fleet.yaml": "defaultNamespace: $NS", "hook/Chart.yaml": "{apiVersion: v2, name: demo, version: 1.0.0}", "hook/templates/map.yaml": configMap("hook", "a"),
		"hook/templates/job.yaml": "apiVersion: batch/v1\nkind: Job\nmetadata: {name: migrate, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed}}\nspec: " + run,
	}
	for how := range causes {
		repo[string(how)+"/fleet.yaml"] = noOptions
		repo[string(how)+"/web.yaml"] = probedWorkload("Deployment", string(how), image(how))
	}
	s.must(s.person.EnsureNamespace(s.Context(), s.ns))
	s.kubectl("create serviceaccount tenant")
	s.kubectl("create role tenant --verb=* --resource=deployments,namespaces")
	s.kubectl("create rolebinding tenant --role=tenant --serviceaccount=$NS:tenant")
	s.commit(repo)
	s.start()
	for how, cause := range causes {
		s.awaitBundle("shop-"+string(how), api.NotReady, "pod "+string(how)+"-", cause)
	}
	s.awaitBundle("shop-init", api.NotReady, "init container prepare of pod init-", "exit code 1")
	s.awaitBundle("shop-refused", api.NotReady, "its pods cannot be created: no PriorityClass with name absent")
	s.awaitBundle("shop-hook", api.ErrApplied, "container app of pod migrate-", "exit code 1")
	s.must(contains(s.run("explain", "-n", s.ns, "deployment/out-of-memory"), "OOMKilled"))
	harness.Eventually(s, func() error { return contains(s.kubectl("get events --field-selector reason=Unhealthy"), "OOMKilled") })
	confined := s.awaitBundle("shop-confined", api.NotReady, "without the right to list pods")
	s.must(same(strings.Contains(confined.Message, "ImagePullBackOff"), false))

	// This control plane schedules no CronJobs, so the test does what that controller would.
	s.awaitBundle("shop-cron", api.Ready)
	s.kubectl("create job backup-1 --from=cronjob/backup")
	s.kubectl(`patch cronjob backup --subresource=status -p {"status":{"lastScheduleTime":"2026-01-01T00:00:00Z"}}`)
	s.awaitBundle("shop-cron", api.NotReady, "its last run, Job backup-1, failed: container app of pod backup-1-", "exit code 1")

	s.awaitBundle("shop-db", api.NotReady, "container app of pod db-0 cannot pull image")
	s.commit(files{"db/db.yaml": probedWorkload("StatefulSet", "db", "db:1"), "cron/cron.yaml": strings.Replace(cronJob, image(pretendnode.Exits), "backup:2", 1)})
	s.awaitBundle("shop-cron", api.Ready)
	s.awaitBundle("shop-db", api.NotReady, "delete pod db-0, which keeps an earlier template")
	s.kubectl("delete pod db-0")
	s.awaitBundle("shop-db", api.Ready)
}
