package diff

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Report describes the differences in one object. A Secret's values are hidden in it. A copy of one
// in an object of another kind is not, because only the caller knows the bundle's Secrets.
type Report struct {
	Fields []Field
	// patch leads from live to desired.
	patch any
}

// Field is one difference.
type Field struct {
	// Path is spelled as a rule would name it.
	Path string
	// Live and Desired are JSON, or empty where the field is absent.
	Live, Desired string
	// Writer is the field manager that set the live value, if managedFields knows.
	Writer string
	Time   time.Time
}

// Empty reports whether nothing differs.
func (r Report) Empty() bool { return len(r.Fields) == 0 }

// Patch returns JSON that leads from live to desired. It is for reading, not for applying.
func (r Report) Patch() string { return encode(slot{r.patch, !r.Empty()}) }

func (r Report) join(other Report) Report {
	return Report{Fields: slices.Concat(r.Fields, other.Fields), patch: joinPatches(r.patch, other.patch)}
}

func joinPatches(a, b any) any {
	first, second := some(a), some(b)
	switch {
	case first.isMap() && second.isMap():
		result := maps.Clone(first.fields())
		for name, member := range second.fields() {
			result[name] = joinPatches(result[name], member)
		}
		return result
	case first.isList() && second.isList():
		return slices.Concat(first.list(), second.list())
	case a == nil:
		return b
	}
	return a
}

func encode(v slot) string {
	if !v.present {
		return ""
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v.value) // The value came from JSON.
	return string(bytes.TrimSpace(text.Bytes()))
}

// report compares live with desired at the fields that template sets.
func (s *subject) report(desired, template slot) Report {
	c := comparison{conceal: s.conceal}
	patch := c.compare(project(s.live, template, s.shape), project(desired, template, s.shape), s.shape, position{})
	report := Report{patch: patch.value}
	for _, ch := range c.changes {
		live, wanted := ch.live, ch.desired
		live.value, wanted.value = s.conceal(ch.pointer, live.value), s.conceal(ch.pointer, wanted.value)
		field := Field{Path: s.pairs.asRule(ch.pointer).String(), Live: encode(live), Desired: encode(wanted)}
		if reordered := ch.live.isList() && ch.desired.isList() && !ch.whole && s.shapeAt(ch.owned).Merges(ch.live.value); !reordered {
			writer := s.owners.writer(ch.owned)
			field.Writer, field.Time = writer.manager, writer.time
		}
		report.Fields = append(report.Fields, field)
	}
	return report
}

// noValues knows no value, and so hides only by place.
var noValues *redact.Hider

// conceal hides a Secret's values. Keys stay readable.
func (s *subject) conceal(pointer rule.Pointer, v any) any {
	at := redact.Place{InSecret: s.ref.Is(object.Secret)}
	for _, segment := range pointer {
		at.Path = append(at.Path, segment.Text)
	}
	return noValues.Tree(v, at)
}
