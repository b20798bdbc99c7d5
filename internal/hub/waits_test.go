package hub

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestChangeWakesOnlyThoseThatStillWaitForIt(t *testing.T) {
	var w waits
	a, b, c := key{Name: "a"}, key{Name: "b"}, key{Name: "c"}
	if !w.set(a, sets.New(b, c)) || w.set(a, sets.New(c)) {
		t.Error("only the first call adds something")
	}
	if len(w.of(b)) > 0 || !slices.Equal(w.of(c), []key{a}) {
		t.Errorf("b wakes %v, and c wakes %v", w.of(b), w.of(c))
	}
	w.set(a, nil)
	if len(w.awaited)+len(w.waiters) > 0 {
		t.Errorf("%v and %v are left", w.awaited, w.waiters)
	}
}
