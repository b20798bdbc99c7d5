// Package health says whether a live object is ready.
package health

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Health is the zero value for a ready object.
type Health struct {
	Transitioning bool
	Error         bool
	Messages      []string
}

// Ready reports whether nothing is wrong or under way.
func (h Health) Ready() bool { return !h.Transitioning && !h.Error }

// Of combines kstatus with Fleet's reading of conditions by name. Neither sees a condition that
// has all the pairs of an entry in ignore.
func Of(object *kube.Object, ignore []map[string]string) (h Health) {
	conditions := conditionsOf(object)
	kept := slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return slices.ContainsFunc(ignore, c.matches) })
	switch result, err := status.Compute(withConditions(object, conditions, kept)); {
	case err != nil:
		// kstatus fails on a status that does not follow the conventions, and then has no opinion.
	case result.Status == status.FailedStatus:
		h = Health{Error: true, Messages: []string{result.Message}}
	case result.Status != status.CurrentStatus:
		h = Health{Transitioning: true, Messages: []string{result.Message}}
	}
	if kube.RefOf(object).Is(kube.Pod) && kube.Text(object.Object, "status", "phase") == "Succeeded" {
		return h // A pod that has done its work is no longer Ready.
	}
	for _, c := range kept {
		switch name, value := c.text("type"), c.text("status"); {
		case (name == "Ready" || name == "Available") && value != "True":
			h.Transitioning = true
		case (name == "Failed" || name == "Stalled") && value == "True":
			h.Error = true
		default:
			continue
		}
		if message := cmp.Or(c.text("message"), c.text("reason"), c.text("type")+" is "+c.text("status")); !slices.Contains(h.Messages, message) {
			h.Messages = append(h.Messages, message)
		}
	}
	return h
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

func conditionsOf(object *kube.Object) (conditions []condition) {
	list, _ := kube.At(object.Object, "status", "conditions").([]any)
	for _, item := range list {
		if c, ok := item.(map[string]any); ok {
			conditions = append(conditions, c)
		}
	}
	return conditions
}

// withConditions returns the object as kstatus should see it. kstatus takes the absence of a
// condition such as Available as bad news, so an ignored one is shown as healthy instead.
func withConditions(object *kube.Object, all, kept []condition) *kube.Object {
	if len(all) == len(kept) {
		return object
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
	content := maps.Clone(object.Object)
	objectStatus := maps.Clone(content["status"].(map[string]any))
	objectStatus["conditions"], content["status"] = list, objectStatus
	return &kube.Object{Object: content}
}

// Holds reports whether the object has a true condition of the given type.
func Holds(object *kube.Object, name string) bool {
	return slices.ContainsFunc(conditionsOf(object), func(c condition) bool { return c.text("type") == name && c.text("status") == "True" })
}

// The ways in which a Job finishes.
const (
	Complete = "Complete"
	Failed   = "Failed"
)

// Outcome returns Complete or Failed for a Job that has finished, and "" for anything else.
func Outcome(object *kube.Object) string {
	if object != nil && kube.RefOf(object).Is(kube.Job) {
		for _, name := range []string{Complete, Failed} {
			if Holds(object, name) {
				return name
			}
		}
	}
	return ""
}

// RolledOut reports whether a workload runs only pods of its current template.
func RolledOut(object *kube.Object) bool {
	if Outcome(object) != "" {
		return true
	}
	// kstatus calls a partitioned or OnDelete StatefulSet, and a CronJob with a running Job, current.
	active, _ := kube.At(object.Object, "status", "active").([]any)
	if len(active) > 0 || kube.Text(object.Object, "status", "currentRevision") != kube.Text(object.Object, "status", "updateRevision") &&
		!reflect.DeepEqual(kube.At(object.Object, "status", "updatedReplicas"), kube.At(object.Object, "status", "replicas")) {
		return false
	}
	result, err := status.Compute(object)
	return err == nil && result.Status == status.CurrentStatus
}
