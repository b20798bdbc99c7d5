package status

import (
	"encoding/json"
	"maps"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// Edits holds a digest of each drifted object's drift.
type Edits map[object.ID]string

// EditsOf digests the findings. The values may be secret, so salt must be unknown to the readers of a status.
func EditsOf(findings Findings, salt string) Edits {
	edits := Edits{}
	for id, f := range findings {
		if !f.Modified() {
			continue
		}
		parts := []string{salt, id.String()}
		if f.Live != nil {
			parts = append(parts, string(f.Live.GetUID()))
		}
		for _, field := range f.Drift.Fields {
			parts = append(parts, field.Path, field.Live, field.Desired, concealedValue(f, field.Path))
		}
		edits[id] = digestOf(parts)
	}
	return edits
}

// concealedValue returns the live value of a Secret's field, which reads the same in a report whatever it is.
func concealedValue(f Finding, path string) string {
	if f.Live == nil || !f.Ref.Is(object.Secret) {
		return ""
	}
	var value any = f.Live.Object
	pointer, _ := rule.ParsePointer(path) // Without one, the whole Secret counts.
	for _, segment := range pointer {
		if fields, isMap := value.(map[string]any); isMap {
			value = fields[segment.Text]
		}
	}
	text, _ := json.Marshal(value) // It came from JSON.
	return string(text)
}

func digestOf(parts []string) string {
	text, _ := json.Marshal(parts) // Strings cannot fail.
	return object.Digest(text)[:12]
}

// All returns one digest for all edits, or "" if there are none.
func (e Edits) All() string {
	if len(e) == 0 {
		return ""
	}
	return digestOf(slices.Sorted(maps.Values(e)))
}

// Listed returns the digests for a status that lists the given objects.
func (e Edits) Listed(modified []api.ModifiedStatus) api.Edits {
	listed := api.Edits{All: e.All()}
	for _, m := range modified {
		if digest := e[object.Ref(m.ObjectReference).ID()]; digest != "" {
			if listed.Objects == nil {
				listed.Objects = map[string]string{}
			}
			listed.Objects[ObjectKey(m.ObjectReference)] = digest
		}
	}
	return listed
}

// ObjectKey returns KIND/NAMESPACE/NAME, or KIND/NAME for an object without a namespace.
func ObjectKey(ref api.ObjectReference) string {
	if ref.Namespace == "" {
		return ref.Kind + "/" + ref.Name
	}
	return ref.Kind + "/" + ref.Namespace + "/" + ref.Name
}
