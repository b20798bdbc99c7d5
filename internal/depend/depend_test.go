package depend

import (
	"maps"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func selecting(key, value string) bundle.Dependency {
	return bundle.Dependency{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}}
}

func TestSelects(t *testing.T) {
	for _, c := range []struct {
		dependency bundle.Dependency
		want       bool
	}{
		{bundle.Dependency{}, false},
		{bundle.Dependency{Name: "db"}, true},
		{bundle.Dependency{Name: "web", Selector: selecting("tier", "data").Selector}, false},
		{selecting("tier", "data"), true},
		{selecting("tier", "front"), false},
		{selecting("fleet.cattle.io/bundle-name", "db"), true},
	} {
		if got := Selects(c.dependency, "db", map[string]string{"tier": "data"}); got != c.want {
			t.Errorf("%s: got %v", Describe(c.dependency), got)
		}
	}
}

func TestDriftHoldsNothingBack(t *testing.T) {
	for state, want := range map[string]bool{"Ready": true, "Modified": true, "NotReady": false, "ErrApplied": false} {
		if got := Accepts(bundle.Dependency{}, state); got != want {
			t.Errorf("%s by default: got %v", state, got)
		}
		if got := Accepts(bundle.Dependency{AcceptedStates: []string{"NotReady"}}, state); got != (state == "NotReady") {
			t.Errorf("%s where NotReady is accepted: got %v", state, got)
		}
	}
}

func TestCyclesNameOnlyTheirMembers(t *testing.T) {
	got := map[string]string{}
	for name, cycle := range Cycles(map[string]bundle.Options{
		"a":       {DependsOn: []bundle.Dependency{{Name: "b"}}},
		"b":       {DependsOn: []bundle.Dependency{{Name: "a"}, {Name: "c"}}},
		"c":       {DependsOn: []bundle.Dependency{{Name: "a"}}},
		"self":    {DependsOn: []bundle.Dependency{{Name: "self"}}},
		"outside": {DependsOn: []bundle.Dependency{{Name: "a"}, selecting("tier", "data")}, Labels: map[string]string{"tier": "data"}},
	}) {
		got[name] = strings.Join(cycle.Names, " ")
	}
	if want := (map[string]string{"a": "a b a", "b": "b a b", "c": "c a b c", "self": "self self"}); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
