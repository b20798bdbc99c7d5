package health

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Start says whether a Job or a Pod that has not ended has any work to lose.
type Start int

// The answers, from the most to lose to the least.
const (
	// Started means that a container runs, or has run and more is to come.
	Started Start = iota
	// NotStarted means that no container has run yet, and one still may.
	NotStarted
	// CannotStart means that no container runs, and the kubelet has failed to start the next.
	CannotStart
)

// startFailures are the kubelet's reasons for a container that it could not create.
var startFailures = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"}

// StartOfPod tells how far a Pod has come.
func StartOfPod(pod *object.Object) Start {
	return startOfContainers(pod, object.At(pod.Object, "spec"))
}

// StartOfJob tells how far a Job has come, given all of its pods. A suspended one is held on purpose, and counts as started.
func StartOfJob(job *object.Object, pods []*object.Object) Start {
	counts := func(field string) bool {
		count, _ := object.At(job.Object, "status", field).(int64)
		return count > 0
	}
	if counts("ready") || object.At(job.Object, "spec", "suspend") == true {
		return Started
	}
	var starts []Start
	for _, pod := range pods {
		if phase := object.Text(pod.Object, "status", "phase"); phase != "Succeeded" && phase != "Failed" {
			starts = append(starts, startOfContainers(pod, object.At(job.Object, "spec", "template", "spec")))
		}
	}
	start := NotStarted
	if len(starts) > 0 {
		start = slices.Min(starts)
	}
	// A stuck pod that somebody deletes counts as failed. So ended pods say nothing for a Job whose others are stuck.
	if anyEnded := len(starts) < len(pods) || counts("succeeded") || counts("failed"); anyEnded && start != CannotStart {
		return Started
	}
	return start
}

// startOfContainers looks at one pod. Only the containers in spec do its work: a sidecar, injected or native, runs whether or not they can.
func startOfContainers(pod *object.Object, spec any) Start {
	if phase := object.Text(pod.Object, "status", "phase"); phase != "" && phase != "Pending" {
		return Started
	}
	working := map[string]bool{}
	for _, container := range entriesAt(spec, "initContainers", "containers") {
		working[object.Text(container, "name")] = container["restartPolicy"] != "Always"
	}
	var ran, stuck bool
	for _, container := range entriesAt(pod.Object["status"], "initContainerStatuses", "containerStatuses") {
		stuck = stuck || slices.Contains(startFailures, object.Text(container, "state", "waiting", "reason"))
		if !working[object.Text(container, "name")] {
			continue
		}
		if object.At(container, "state", "running") != nil {
			return Started
		}
		ran = ran || object.At(container, "state", "terminated") != nil || object.At(container, "lastState", "terminated") != nil
	}
	switch {
	case stuck:
		return CannotStart
	case ran:
		return Started
	}
	return NotStarted
}

// entriesAt returns the entries of some lists in one part of an object.
func entriesAt(part any, lists ...string) (entries []map[string]any) {
	fields, _ := part.(map[string]any)
	for _, name := range lists {
		list, _ := fields[name].([]any)
		for _, item := range list {
			entry, _ := item.(map[string]any)
			entries = append(entries, entry)
		}
	}
	return entries
}
