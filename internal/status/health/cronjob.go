package health

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// CronJob is the kind whose health is that of its runs.
var CronJob = schema.GroupKind{Group: "batch", Kind: "CronJob"}

// UnprovenRun returns when a CronJob last started a run, if none has succeeded since, and else the zero time.
// A CronJob's status says no more about failures than that. One that is suspended is not judged by its runs.
func UnprovenRun(obj *object.Object) (scheduled time.Time) {
	if !object.RefOf(obj).Is(CronJob) || object.At(obj.Object, "spec", "suspend") == true {
		return time.Time{}
	}
	timeOf := func(field string) time.Time {
		t, _ := time.Parse(time.RFC3339, object.Text(obj.Object, "status", field)) // An absent one is the zero time.
		return t
	}
	if scheduled = timeOf("lastScheduleTime"); scheduled.After(timeOf("lastSuccessfulTime")) {
		return scheduled
	}
	return time.Time{}
}

// Running reports whether a CronJob has a run under way.
func Running(cronJob *object.Object) bool {
	active, _ := object.At(cronJob.Object, "status", "active").([]any)
	return len(active) > 0
}

// RunInQuestion returns the Job that may make a CronJob unhealthy, or nil: the last that ended if it failed, and else
// the oldest that has not ended. A run of an earlier template does not count, so a commit that mends the template is healthy at once.
func RunInQuestion(cronJob *object.Object, jobs []object.Object) (run *object.Object) {
	own := slices.DeleteFunc(slices.Clone(jobs), func(job object.Object) bool {
		return !metav1.IsControlledBy(&job, cronJob) || job.GetDeletionTimestamp() != nil || hasEarlierTemplate(&job, cronJob)
	})
	slices.SortFunc(own, func(a, b object.Object) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(b.GetName(), a.GetName()))
	})
	for i := range own {
		switch Outcome(&own[i]) {
		case Complete:
			return run
		case Failed:
			return &own[i]
		}
		run = &own[i]
	}
	return run
}

// hasEarlierTemplate asks for the time too, because admission may change a Job's template.
func hasEarlierTemplate(job, cronJob *object.Object) bool {
	editedSince := slices.ContainsFunc(cronJob.GetManagedFields(), func(write metav1.ManagedFieldsEntry) bool {
		return write.Subresource == "" && write.Time != nil && !write.Time.Time.Before(job.GetCreationTimestamp().Time)
	})
	return editedSince && !reflect.DeepEqual(object.At(job.Object, "spec", "template", "spec"), object.At(cronJob.Object, "spec", "jobTemplate", "spec", "template", "spec"))
}

// CauseOfRun returns what a run means for its CronJob, given the cause in its pods, if any.
func CauseOfRun(job *object.Object, inPods *Cause) *Cause {
	if Outcome(job) != Failed {
		return inPods
	}
	var detail string
	for _, c := range conditionsOf(job) {
		if c.text("type") == Failed {
			detail = cmp.Or(c.text("message"), c.text("reason"))
		}
	}
	if inPods != nil {
		detail = inPods.String()
	}
	return &Cause{Reason: detailed("its last run, Job "+job.GetName()+", failed", detail)}
}
