package upstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func TestOnlyAnObjectionToTheContentIsARefusal(t *testing.T) {
	var resource schema.GroupResource
	for name, c := range map[string]struct {
		err     error
		refusal bool
	}{
		"invalid":            {apierrors.NewInvalid(schema.GroupKind{}, "a", nil), true},
		"unknown field":      {fmt.Errorf("writing: %w", apierrors.NewBadRequest("")), true},
		"too large":          {apierrors.NewRequestEntityTooLargeError(""), true},
		"too large for etcd": {apierrors.NewInternalError(errors.New("")), true},
		"admission":          {apierrors.NewForbidden(resource, "a", errors.New("")), true},
		"accepted":           {nil, false},
		"conflict":           {apierrors.NewConflict(resource, "a", errors.New("")), false},
		"busy":               {apierrors.NewTooManyRequests("", 1), false},
		"no answer":          {context.DeadlineExceeded, false},
	} {
		if got := isRefusal(c.err); got != c.refusal {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAVerdictHasOnlyFieldsThatEveryHubKnows(t *testing.T) {
	full := status.Bundle{Commit: "c1", Pins: []api.Pin{{ID: "app"}}, History: []api.Revision{{Commit: "c1"}}, Failure: errors.New("broken")}.Status()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(new(verdictOf(full)))
	if got, want := slices.Sorted(maps.Keys(fields)), []string{"commit", "conditions", "message", "state"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, want %q: %v", got, want, err)
	}
}

func TestUnknownFieldsOfAGrantAreNamed(t *testing.T) {
	for text, want := range map[string][]string{
		"{spec: {}}": nil,
		"{spec: {grant: {commit: a, labels: {any: b}, cluster: {values: {any: c}}}}, status: {new: d}}": nil,
		"{spec: {grant: {signer: a, source: {repo: b, pinned: true}}}}":                                 {"signer", "source.pinned"},
	} {
		deployment := &object.Object{}
		if err := yaml.Unmarshal([]byte(text), &deployment.Object); err != nil {
			t.Fatal(err)
		}
		if got := unknownFields(deployment); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
