package health_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

func TestStartOfJob(t *testing.T) {
	const (
		template = "template: {spec: {initContainers: [{name: init}, {name: native, restartPolicy: Always}], containers: [{name: a}, {name: b}]}}"
		job      = "spec: {" + template + "}"
		mistyped = "{name: a, state: {waiting: {reason: ImagePullBackOff}}}"
		pulling  = "{name: a, state: {waiting: {reason: ContainerCreating}}}"
		prepared = "initContainerStatuses: [{name: init, state: {terminated: {}}}], "
		stuck    = "phase: Pending, containerStatuses: [" + mistyped + "]"
	)
	parse := func(text string) *object.Object {
		obj := &object.Object{}
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &obj.Object); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	for name, c := range map[string]struct {
		job  string
		pods []string
		want health.Start
	}{
		"no pod":                       {job, nil, health.NotStarted},
		"unscheduled":                  {job, []string{"phase: Pending"}, health.NotStarted},
		"pulling":                      {job, []string{"containerStatuses: [" + pulling + "]"}, health.NotStarted},
		"mistyped":                     {job, []string{stuck}, health.CannotStart},
		"mistyped init container":      {job, []string{"initContainerStatuses: [{name: init, state: {waiting: {reason: InvalidImageName}}}]"}, health.CannotStart},
		"mistyped after init":          {job, []string{prepared + stuck}, health.CannotStart},
		"mistyped beside a sidecar":    {job, []string{"initContainerStatuses: [{name: native, state: {running: {}}}], " + stuck}, health.CannotStart},
		"mistyped beside an injection": {job, []string{"containerStatuses: [{name: proxy, state: {running: {}}}, " + mistyped + "]"}, health.CannotStart},
		"mistyped beside a migration":  {job, []string{"containerStatuses: [" + mistyped + ", {name: b, state: {running: {}}}]"}, health.Started},
		"init container runs":          {job, []string{"phase: Pending, initContainerStatuses: [{name: init, state: {running: {}}}]"}, health.Started},
		"pulling after init":           {job, []string{prepared + "containerStatuses: [" + pulling + "]"}, health.Started},
		"one of two pods runs":         {job, []string{stuck, "phase: Running"}, health.Started},
		"between two tries":            {job + ", status: {failed: 1}", nil, health.Started},
		"stuck again after a deletion": {job + ", status: {failed: 1}", []string{stuck}, health.CannotStart},
		"stuck beside an evicted pod":  {job, []string{"phase: Failed", stuck}, health.CannotStart},
		"pulling for a second try":     {job + ", status: {failed: 1}", []string{"containerStatuses: [" + pulling + "]"}, health.Started},
		"about to be complete":         {job, []string{"phase: Succeeded"}, health.Started},
		"suspended":                    {"spec: {suspend: true, " + template + "}", nil, health.Started},
	} {
		var pods []*object.Object
		for _, status := range c.pods {
			pods = append(pods, parse("status: {"+status+"}"))
		}
		if got := health.StartOfJob(parse(c.job), pods); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
