package diff

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// Baseline is what the server has said about one object, so that it need not be asked again.
// It is stored in the record, and holds a Secret's values.
type Baseline struct {
	// Values is what the server makes of git, at the fields that git sets. Empty means exactly git.
	Values json.RawMessage `json:"values,omitempty"`
	// Carried lists, as FieldsV1, the hidden paths at which the server was sent live values and not git's.
	// Once such a path is no longer hidden, the server has to be asked again.
	Carried json.RawMessage `json:"carried,omitempty"`
	// Restored is set if Values holds git's values at the Carried paths. If not, it holds those that were live.
	Restored bool `json:"restored,omitempty"`
	// Drift identifies the differences that the server last confirmed.
	Drift string `json:"drift,omitempty"`
	// Additions identifies the fields that people had added when the server was last asked about
	// them, and Cleared is what it makes of those fields once they are cleared.
	Additions string          `json:"additions,omitempty"`
	Cleared   json.RawMessage `json:"cleared,omitempty"`
	// Shape identifies the definition of a custom kind under which these answers were given.
	Shape string `json:"shape,omitempty"`
}

// Equal reports whether two baselines are the same.
func (b Baseline) Equal(other Baseline) bool {
	return bytes.Equal(b.Values, other.Values) && bytes.Equal(b.Carried, other.Carried) && b.Restored == other.Restored &&
		b.Drift == other.Drift && b.Additions == other.Additions && bytes.Equal(b.Cleared, other.Cleared) && b.Shape == other.Shape
}

// under notes the shape that the answers were given under. A baseline without any depends on none.
func (b Baseline) under(s *shape.Shape) Baseline {
	b.Shape = ""
	if !b.Equal(Baseline{}) {
		b.Shape = s.Digest()
	}
	return b
}

// isOutdated reports whether the kind's definition has changed since the answers were given.
func (b Baseline) isOutdated(s *shape.Shape) bool { return b.Shape != "" && b.Shape != s.Digest() }

// remember returns base with the server's answer to sending s.sent, and the values that it now holds.
// They are git's again where live ones were carried, so that they hold however those drift on.
func (s *subject) remember(base Baseline, answer slot) (Baseline, slot) {
	base.Values, base.Carried, base.Drift = nil, nil, ""
	base.Restored = !s.sent.equal(s.git)
	if base.Restored {
		base.Carried, _ = s.hidden.ToJSON() // It fails only when its writer does.
		after := *s
		after.live, after.earlier = answer, nil
		after.applyRules()
		answer = after.pairs.blend(inLive, inServed, after.mask())
	}
	values := project(answer, s.git, s.shape)
	if !values.equal(s.git) || s.keepsFilled {
		base.Values = json.RawMessage(encode(values))
	}
	return base.under(s.shape), values
}

func (b Baseline) holdsLiveValues() bool {
	return len(b.Values) > 0 && len(b.Carried) > 0 && !b.Restored
}

// served returns the remembered values. They are absent if they are exactly git's.
func (b Baseline) served() (slot, error) {
	if len(b.Values) == 0 {
		return slot{}, nil
	}
	return decode(b.Values)
}

// exposed returns the carried paths that are no longer hidden.
func (b Baseline) exposed(hidden *fieldpath.Set) (*fieldpath.Set, error) {
	carried := fieldpath.NewSet()
	if len(b.Carried) > 0 {
		if err := carried.FromJSON(bytes.NewReader(b.Carried)); err != nil {
			return nil, fmt.Errorf("reading the recorded paths: %w", err)
		}
	}
	return carried.RecursiveDifference(hidden), nil
}

func decode(text json.RawMessage) (slot, error) {
	var content fields
	if err := kjson.Unmarshal(text, &content); err != nil {
		return slot{}, fmt.Errorf("reading the recorded values: %w", err)
	}
	return some(content), nil
}

func digestOf(changes []change) string {
	if len(changes) == 0 {
		return ""
	}
	var text strings.Builder
	for _, c := range changes {
		fmt.Fprintf(&text, "%q %q %q\n", c.pointer, encode(c.live), encode(c.desired))
	}
	return object.Digest([]byte(text.String()))
}
