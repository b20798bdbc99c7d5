package health

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

var (
	serviceKind               = schema.GroupKind{Kind: "Service"}
	replicationControllerKind = schema.GroupKind{Kind: "ReplicationController"}
	deploymentKind            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	statefulSetKind           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	daemonSetKind             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
)

// shortfall says what an object lacks although kstatus calls it current, or returns "".
func shortfall(obj *object.Object) string {
	switch object.RefOf(obj).GVK().GroupKind() {
	case statefulSetKind, replicationControllerKind: // kstatus counts no pods under OnDelete, and does not know the other kind.
		wanted, _ := count(obj, "spec", "replicas")
		if ready, _ := count(obj, "status", "readyReplicas"); ready < wanted {
			return fmt.Sprintf("Ready: %d/%d", ready, wanted)
		}
	case object.Job:
		return shortfallOfJob(obj)
	case serviceKind:
		addresses, _ := object.At(obj.Object, "status", "loadBalancer", "ingress").([]any)
		if object.Text(obj.Object, "spec", "type") == "LoadBalancer" && len(addresses) == 0 {
			return "the load balancer has no address yet"
		}
	}
	return ""
}

// shortfallOfJob accepts a Job that has finished, is switched off, or whose pods run. kstatus accepts any that has a start time.
func shortfallOfJob(job *object.Object) string {
	parallelism, limited := count(job, "spec", "parallelism")
	if Outcome(job) != "" || object.At(job.Object, "spec", "suspend") == true || limited && parallelism == 0 {
		return ""
	}
	active, _ := count(job, "status", "active")
	switch ready, counted := count(job, "status", "ready"); {
	case active == 0:
		return "Job has no running pod"
	case counted && ready < active:
		return fmt.Sprintf("Job has pods that are not running. ready: %d/%d", ready, active)
	}
	return ""
}

func count(obj *object.Object, path ...string) (n int64, found bool) {
	n, found, _ = unstructured.NestedInt64(obj.Object, path...) // A value of another type is not found.
	return n, found
}
