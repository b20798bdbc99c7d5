// Package health says whether a live object is ready.
package health

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Health is the zero value for a ready object.
type Health struct {
	Transitioning bool
	Error         bool
	Messages      []string
	// Explained is set if the first message is a root cause.
	Explained bool
}

// Ready reports whether nothing is wrong or under way.
func (h Health) Ready() bool { return !h.Transitioning && !h.Error }

// Of combines kstatus with Fleet's reading of conditions by name. Neither sees a condition that
// has all the pairs of an entry in ignore.
func Of(obj *object.Object, ignore []map[string]string) Health {
	return judge(obj, ignore, readiness, progress)
}

// ForUpgrade is Of for an upgrade that waits for its objects. Like Helm's wait it ignores the conditions of
// progress, so that an autoscaler without metrics undoes no upgrade.
func ForUpgrade(obj *object.Object, ignore []map[string]string) Health {
	return judge(obj, ignore, readiness)
}

func judge(obj *object.Object, ignore []map[string]string, readings ...reading) (h Health) {
	conditions := conditionsOf(obj)
	kept := slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return slices.ContainsFunc(ignore, c.matches) })
	switch result, err := status.Compute(withConditions(obj, conditions, kept)); {
	case err != nil:
		// kstatus fails on a status that does not follow the conventions, and then has no opinion.
	case result.Status == status.FailedStatus:
		h.add(failed, result.Message)
	case result.Status != status.CurrentStatus:
		h.add(underWay, result.Message)
	default:
		if lack := shortfall(obj); lack != "" {
			h.add(underWay, lack)
		}
	}
	if object.RefOf(obj).Is(object.Pod) && object.Text(obj.Object, "status", "phase") == "Succeeded" {
		return h // A pod that has done its work is no longer Ready.
	}
	for _, c := range kept {
		for _, read := range readings {
			h.add(read(c), cmp.Or(c.text("message"), c.text("reason"), c.text("type")+" is "+c.text("status")))
		}
	}
	return h
}

func (h *Health) add(m meaning, message string) {
	if m == fine {
		return
	}
	h.Transitioning = h.Transitioning || m == underWay
	h.Error = h.Error || m == failed
	if !slices.Contains(h.Messages, message) {
		h.Messages = append(slices.Clip(h.Messages), message)
	}
}

type condition map[string]any

func (c condition) text(key string) string {
	if c[key] == nil {
		return ""
	}
	return fmt.Sprint(c[key])
}

func (c condition) matches(pairs map[string]string) bool {
	for key, wanted := range pairs {
		if c.text(key) != wanted {
			return false
		}
	}
	return len(pairs) > 0
}

func conditionsOf(obj *object.Object) (conditions []condition) {
	list, _ := object.At(obj.Object, "status", "conditions").([]any)
	for _, item := range list {
		if c, ok := item.(map[string]any); ok {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// withConditions returns the object as kstatus should see it. kstatus takes the absence of a
// condition such as Available as bad news, so an ignored one is shown as healthy instead.
func withConditions(obj *object.Object, all, kept []condition) *object.Object {
	if len(all) == len(kept) {
		return obj
	}
	var list []any
	for _, c := range all {
		name := c.text("type")
		switch {
		case slices.ContainsFunc(kept, func(k condition) bool { return k.text("type") == name }):
			list = append(list, map[string]any(c))
		case slices.Contains([]string{"Ready", "Available", "Established", "Progressing"}, name):
			list = append(list, map[string]any{"type": name, "status": "True", "reason": "NewReplicaSetAvailable"})
		}
	}
	content := maps.Clone(obj.Object)
	objectStatus := maps.Clone(content["status"].(map[string]any))
	objectStatus["conditions"], content["status"] = list, objectStatus
	return &object.Object{Object: content}
}

// Holds reports whether the object has a true condition of the given type.
func Holds(obj *object.Object, name string) bool {
	return slices.ContainsFunc(conditionsOf(obj), func(c condition) bool { return c.text("type") == name && c.text("status") == "True" })
}

// The ways in which a Job finishes.
const (
	Complete = "Complete"
	Failed   = "Failed"
)

// Outcome returns Complete or Failed for a Job that has finished, and "" for anything else.
func Outcome(obj *object.Object) string {
	if obj != nil && object.RefOf(obj).Is(object.Job) {
		for _, name := range []string{Complete, Failed} {
			if Holds(obj, name) {
				return name
			}
		}
	}
	return ""
}

// OutcomeOfHook is Outcome for a hook's object. A Pod ends as a Job does, and any other kind is complete once it exists.
func OutcomeOfHook(obj *object.Object) string {
	switch ref := object.RefOf(obj); {
	case ref.Is(object.Job):
		return Outcome(obj)
	case ref.Is(object.Pod):
		return map[string]string{"Succeeded": Complete, "Failed": Failed}[object.Text(obj.Object, "status", "phase")]
	}
	return Complete
}

// RolledOut reports whether a workload runs only pods of its current template.
func RolledOut(obj *object.Object) bool {
	if Outcome(obj) != "" {
		return true
	}
	// kstatus calls a partitioned or OnDelete StatefulSet, and a CronJob with a running Job, current.
	active, _ := object.At(obj.Object, "status", "active").([]any)
	if len(active) > 0 || object.Text(obj.Object, "status", "currentRevision") != object.Text(obj.Object, "status", "updateRevision") &&
		!reflect.DeepEqual(object.At(obj.Object, "status", "updatedReplicas"), object.At(obj.Object, "status", "replicas")) {
		return false
	}
	result, err := status.Compute(obj)
	return err == nil && result.Status == status.CurrentStatus
}
