package health

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

const (
	widget     = "apiVersion: example.com/v1, kind: Widget, "
	job        = "apiVersion: batch/v1, kind: Job, "
	deployment = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1}, "
	database   = "apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 1, updateStrategy: {type: OnDelete}}, "
	balancer   = "apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 192.0.2.2}, "
	started    = `status: {startTime: "2026-01-01T00:00:00Z", `
	agents     = "apiVersion: apps/v1, kind: DaemonSet, metadata: {generation: 1}, spec: {updateStrategy: {type: OnDelete}}, " +
		"status: {observedGeneration: 1, desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1, "
	running = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, "
)

func parse(t *testing.T, text string) *object.Object {
	t.Helper()
	obj := &object.Object{}
	if err := yaml.Unmarshal([]byte("{"+text+"}"), obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestOf(t *testing.T) {
	const unavailable = deployment + `status: {` + running + `conditions: [{type: Available, status: "False", reason: Slow}]}`
	for _, c := range []struct {
		object               string
		ignore               map[string]string
		transitioning, fails bool
	}{
		{object: widget},
		{object: widget + `status: {conditions: text}`},
		{object: widget + `status: {conditions: [{type: Ready, status: Unknown}]}`, transitioning: true},
		{object: widget + `status: {conditions: [{type: Failed, status: "True"}]}`, fails: true},
		{object: job + `status: {conditions: [{type: Failed, status: "True"}]}`, fails: true},
		{object: `apiVersion: v1, kind: Pod, status: {phase: Succeeded, conditions: [{type: Ready, status: "False"}]}`},
		{object: widget + `status: {conditions: [{type: Installed, status: "False"}]}`, fails: true},
		{object: widget + `status: {conditions: [{type: Installed, status: "False"}]}`, ignore: map[string]string{"type": "Installed"}},
		{object: widget + `status: {conditions: [{type: Provisioned, status: Unknown}]}`, transitioning: true},
		{object: widget + `status: {conditions: [{type: Completed, status: "False"}]}`, transitioning: true},
		{object: widget + `status: {conditions: [{type: Synced, status: "False", reason: Error}]}`, fails: true},
		{object: widget + `status: {conditions: [{type: Synced, status: "False"}, {type: Deployed, status: "True"}]}`},
		{object: deployment + `status: {` + running + `conditions: [{type: Available, status: "True"}, {type: ReplicaFailure, status: "True"}]}`, fails: true},
		{object: balancer, transitioning: true},
		{object: balancer + `status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`},
		{object: database + `status: {replicas: 1}`, transitioning: true},
		{object: database + `status: {` + running + `currentRevision: a, updateRevision: b}`},
		{object: `apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 1, updateStrategy: {rollingUpdate: {partition: 1}}}, status: {replicas: 1}`, transitioning: true},
		{object: agents + `numberAvailable: 1, numberReady: 1}`},
		{object: agents + `numberReady: 0}`, transitioning: true},
		{object: `apiVersion: v1, kind: ReplicationController, spec: {replicas: 1}, status: {replicas: 1}`, transitioning: true},
		{object: job + started + `active: 1, ready: 1}`},
		{object: job + started + `active: 1, ready: 0}`, transitioning: true},
		{object: job + started + `ready: 0}`, transitioning: true},
		{object: job + `spec: {suspend: true}, ` + started + `ready: 0}`},
		{object: unavailable, transitioning: true},
		{object: unavailable, ignore: map[string]string{"type": "Available", "reason": "Slow"}},
		{object: unavailable, ignore: map[string]string{"type": "Available", "reason": "Other"}, transitioning: true},
	} {
		obj := parse(t, c.object)
		h := Of(obj, []map[string]string{c.ignore})
		if h.Transitioning != c.transitioning || h.Error != c.fails || h.Ready() != (len(h.Messages) == 0) {
			t.Errorf("%s, ignoring %v: got %+v", c.object, c.ignore, h)
		}
	}
}

func TestOnlyAJobHasAnOutcome(t *testing.T) {
	const complete = `status: {conditions: [{type: Failed, status: "False"}, {type: Complete, status: "True"}]}`
	for text, want := range map[string]string{job + complete: Complete, widget + complete: "", job: ""} {
		if got := Outcome(parse(t, text)); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestRolledOut(t *testing.T) {
	for text, want := range map[string]bool{
		deployment + `status: {` + running + `conditions: [{type: Available, status: "True"}]}`: true,
		deployment + `status: {replicas: 2, updatedReplicas: 1}`:                                false,
		database + `status: {replicas: 1, currentRevision: a, updateRevision: b}`:               false,
		database + `status: {` + running + `currentRevision: a, updateRevision: b}`:             true,
		`apiVersion: batch/v1, kind: CronJob, status: {active: [{name: run}]}`:                  false,
		widget + `status: {updateRevision: b, replicas: {east: 2}, updatedReplicas: {east: 1}}`: false,
	} {
		if got := RolledOut(parse(t, text)); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
