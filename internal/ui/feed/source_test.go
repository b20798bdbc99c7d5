package feed

import (
	"io"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyRefusalsInARowLengthenThePause(t *testing.T) {
	down, refused := io.EOF, apierrors.NewForbidden(schema.GroupResource{}, "", io.EOF)
	pause := newPause()
	for i, step := range []struct {
		failures int
		err      error
		seconds  time.Duration
	}{
		{1, down, 2}, {2, down, 2}, {3, down, 2},
		{4, refused, 2}, {5, refused, 4}, {6, refused, 8}, {7, refused, 16}, {8, refused, 32}, {9, refused, 32},
		{1, refused, 2}, {2, refused, 4}, // A watch has worked in between.
		{3, down, 2}, {4, refused, 2},
	} {
		if got, want := pause(step.failures, step.err), step.seconds*time.Second; got != want {
			t.Errorf("step %d pauses for %s, want %s", i, got, want)
		}
	}
}
