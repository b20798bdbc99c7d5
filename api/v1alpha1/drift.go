package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CutMark ends a text that a status has cut short. Alone, it stands for a value that there was no room for.
const CutMark = "…"

// ModifiedStatus is the drift of one object.
type ModifiedStatus struct {
	ObjectReference `json:",inline"`

	// Missing is set when the object does not exist, or is being deleted.
	// +optional
	Missing bool `json:"missing"`
	// Delete is set when the object left git and could not be deleted.
	// +optional
	Delete bool `json:"delete"`
	// Patch leads from live to desired. It is for reading, not for applying.
	// +optional
	Patch string `json:"patch"`
	// Fields names each difference.
	Fields []FieldStatus `json:"fields,omitempty"`
	// MoreFields counts the differences that Fields has no room for.
	MoreFields int `json:"moreFields,omitempty"`
}

// FieldStatus is one difference. Secret values are hidden. A value that was cut short ends in an ellipsis.
type FieldStatus struct {
	// Path can be copied into the jsonPointers of a rule.
	Path string `json:"path"`
	// Live is JSON, or empty if the field is absent.
	Live string `json:"live,omitempty"`
	// Desired is JSON, or empty if the field should be absent.
	Desired string `json:"desired,omitempty"`
	// Diff is a unified diff from live to desired, for a list, a text of several lines or a long value.
	Diff string `json:"diff,omitempty"`
	// Writer is the field manager that set the live value, if the server knows.
	Writer string `json:"writer,omitempty"`
	// Time is when that manager last wrote to the object.
	Time *metav1.Time `json:"time,omitempty"`
}

// OnlyNamed reports whether the status had no room for the field's values and its writer.
func (f FieldStatus) OnlyNamed() bool { return f.Live == CutMark || f.Desired == CutMark }

// IgnoredStatus is what one rule hides in one object.
type IgnoredStatus struct {
	ObjectReference `json:",inline"`

	// Rule is the entry's position in diff.comparePatches, from 0.
	Rule int `json:"rule"`
	// Missing is set when the object does not exist.
	Missing bool `json:"missing,omitempty"`
	// Fields names each difference, with its values as of the status's ignoredAt.
	Fields []FieldStatus `json:"fields,omitempty"`
	// MoreFields counts the differences that Fields has no room for.
	MoreFields int `json:"moreFields,omitempty"`
}

// OmittedCounts counts the entries that a status's lists of differences have no room for.
type OmittedCounts struct {
	Modified int `json:"modified,omitempty"`
	Added    int `json:"added,omitempty"`
	Ignored  int `json:"ignored,omitempty"`
}
