package core

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// DrawnFields compares two renders of one object that drew different values. It returns the
// object's outline with true at each field that differs, or nil if none does.
func DrawnFields(one, other record.Manifest) json.RawMessage {
	var a, b any
	if json.Unmarshal(one, &a) != nil || json.Unmarshal(other, &b) != nil {
		return nil
	}
	outline := differing(a, b)
	if outline == nil {
		return nil
	}
	text, _ := json.Marshal(outline) // It is plain data.
	return text
}

func differing(a, b any) any {
	if b == nil || reflect.DeepEqual(a, b) {
		return nil
	}
	switch a := a.(type) {
	case map[string]any:
		others, _ := b.(map[string]any)
		outline := map[string]any{}
		for key, value := range a {
			if inner := differing(value, others[key]); inner != nil {
				outline[key] = inner
			}
		}
		return outline
	case []any:
		others, _ := b.([]any)
		outline := make([]any, min(len(a), len(others)))
		for i := range outline {
			outline[i] = differing(a[i], others[i])
		}
		return outline
	}
	return true
}

// KeepDrawn returns d's manifest with the values that an earlier one has in d's drawn fields.
func KeepDrawn(d record.Desired, earlier record.Manifest) (record.Manifest, error) {
	fresh, err := record.Decode(d.Manifest)
	if err != nil {
		return nil, err
	}
	old, err := record.Decode(earlier)
	if err != nil {
		return nil, err
	}
	reconcile(outlineOf(d), fresh.Object, old.Object, func(_, old any) any { return old })
	return record.Encode(fresh)
}

// ExcuseDraws writes desired's drawn values into its earlier versions. A rule lets a field keep its
// live value unless git changes it, and a new draw is no change in git.
func ExcuseDraws(d record.Desired, desired *object.Object, earlier []*object.Object) {
	for _, old := range earlier {
		reconcile(outlineOf(d), desired.Object, old.Object, func(fresh, _ any) any { return fresh })
	}
}

func outlineOf(d record.Desired) (outline any) {
	_ = json.Unmarshal(d.Drawn, &outline) // Without one, no field is drawn.
	return outline
}

// reconcile gives two versions of an object the chosen value in each drawn field that both have.
func reconcile(outline, fresh, old any, choose func(fresh, old any) any) (any, any) {
	if fresh == nil || old == nil {
		return fresh, old
	}
	switch outline := outline.(type) {
	case bool:
		chosen := choose(fresh, old)
		return chosen, chosen
	case map[string]any:
		a, _ := fresh.(map[string]any)
		b, _ := old.(map[string]any)
		for key, inner := range outline {
			if a[key] != nil && b[key] != nil {
				a[key], b[key] = reconcile(inner, a[key], b[key], choose)
			}
		}
	case []any:
		a, _ := fresh.([]any)
		b, _ := old.([]any)
		for i, inner := range outline[:min(len(outline), len(a))] {
			if j := counterpart(a, i, b); j >= 0 {
				a[i], b[j] = reconcile(inner, a[i], b[j], choose)
			}
		}
	}
	return fresh, old
}

// counterpart finds a list's entry in another version of the list: by its name if it has one, and else by its position.
func counterpart(list []any, i int, other []any) int {
	nameOf := func(entry any) string {
		fields, _ := entry.(map[string]any)
		return object.Text(fields, "name")
	}
	if name := nameOf(list[i]); name != "" {
		return slices.IndexFunc(other, func(entry any) bool { return nameOf(entry) == name })
	}
	if len(list) != len(other) {
		return -1
	}
	return i
}
