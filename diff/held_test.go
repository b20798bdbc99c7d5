package diff

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

func TestOnlyWhatTheLiveServiceHoldsLeavesTheDryRun(t *testing.T) {
	live := parse(t, "{clusterIPs: [10.0.0.9], healthCheckNodePort: 31000, ports: [{port: 80, nodePort: 30080}]}")
	for _, c := range []struct{ git, want string }{
		{"{type: NodePort, clusterIP: 10.0.0.9, ports: [{port: 81, nodePort: 30080}]}", "{type: NodePort, ports: [{port: 81}]}"},
		{"{type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 31000}", "{type: LoadBalancer, externalTrafficPolicy: Local}"},
		{"{type: NodePort, ports: [{port: 1, nodePort: 30080}, {port: 2, nodePort: 30080}]}", "{type: NodePort, ports: [{port: 1}, {port: 2, nodePort: 30080}]}"},
		{git: "{type: NodePort, clusterIP: 10.0.0.8, ports: [{port: 80, nodePort: 30081}]}"},
		{git: "{type: ClusterIP, healthCheckNodePort: 31000, ports: [{port: 80, nodePort: 30080}]}"},
		{git: "{type: ExternalName, clusterIP: 10.0.0.9}"},
	} {
		if c.want == "" {
			c.want = c.git
		}
		spec := parse(t, c.git)
		dropHeldAllocations(spec, live, nil)
		same(t, c.git, spec, parse(t, c.want))
	}
}

func TestReplacementFitsAQuota(t *testing.T) {
	read := func(text string) *object.Object { return &object.Object{Object: parse(t, text).fields()} }
	claim := func(size string) *object.Object {
		return read("{apiVersion: v1, kind: PersistentVolumeClaim, spec: {resources: {requests: {storage: " + size + "}}}}")
	}
	pod := func(phase string) *object.Object {
		return read("{apiVersion: v1, kind: Pod, spec: {containers: [{resources: {limits: {cpu: 1}}}]}, status: {phase: " + phase + "}}")
	}
	const storage = "status: {hard: {requests.storage: 3Gi, persistentvolumeclaims: 1}, used: {requests.storage: 2Gi, persistentvolumeclaims: 1}}"
	const cpu = "status: {hard: {requests.cpu: 1}, used: {requests.cpu: 1}}"
	for name, c := range map[string]struct {
		quota         string
		desired, live *object.Object
		want          bool
	}{
		"growth within the room":        {storage, claim("3Gi"), claim("2Gi"), true},
		"growth beyond it":              {storage, claim("4Gi"), claim("2Gi"), false},
		"a quota that is overdrawn":     {"status: {hard: {persistentvolumeclaims: 0}, used: {persistentvolumeclaims: 1}}", claim("1Gi"), claim("1Gi"), false},
		"a running Pod frees its share": {cpu, pod("Running"), pod("Running"), true},
		"one that has ended has none":   {cpu, pod("Running"), pod("Succeeded"), false},
		"a scope leaves doubt":          {"spec: {scopes: [Terminating]}, " + cpu, pod("Running"), pod("Running"), false},
	} {
		if got := fitInPlaceOf([]object.Object{*read("{" + c.quota + "}")}, c.desired, c.live); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
