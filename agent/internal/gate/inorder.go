package gate

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// inOrder proves that nothing which is still running or leaving needs the object.
func inOrder(r Request) Verdict {
	o, abandonedHook := r.Order, r.Entry.DeletePolicies != nil
	switch finalizers := r.Live.GetFinalizers(); {
	case r.Live.GetDeletionTimestamp() != nil && len(finalizers) > 0:
		return refuse(Terminating, "it is being deleted, and waits for the finalizer %s", strings.Join(finalizers, ", "))
	case r.Live.GetDeletionTimestamp() != nil:
		return refuse(Terminating, "it is being deleted")
	case o.Applying:
		return refuse(Blocked, "pruning comes last")
	case abandonedHook && health.OutcomeOfHook(r.Live) == "":
		return refuse(Blocked, "it is a hook of an earlier commit, and still runs")
	case abandonedHook && o.HookRunning && !r.Entry.RunsToEnd():
		return refuse(Blocked, "a hook of an earlier commit may still need it")
	case o.UsedBy != "":
		return refuse(Blocked, "%s uses it until it has rolled out", o.UsedBy)
	case o.Finalizing != "" && !NeedsController(r.Live):
		return refuse(Blocked, "%s is not finalized yet, and its controller may need this", o.Finalizing)
	}
	return proven
}

// NeedsController reports whether an object goes only once a controller outside Kubernetes has
// finalized it. What holds data does not count: it goes after the pods that use it, so they cannot wait for it.
func NeedsController(live *object.Object) bool {
	return !object.RefOf(live).HoldsData() && slices.ContainsFunc(live.GetFinalizers(), func(name string) bool {
		builtIn := name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents ||
			strings.HasPrefix(name, "kubernetes.io/") || strings.HasPrefix(name, "batch.kubernetes.io/")
		return !builtIn
	})
}
