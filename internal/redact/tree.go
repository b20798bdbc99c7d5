package redact

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Place says where in an object a value is. The zero Place is the root of an object that is no Secret.
type Place struct {
	InSecret bool
	// Path holds the keys that lead to the value.
	Path []string
}

// isSecret reports whether any value here is secret. Tools copy a whole Secret into its annotations.
func (p Place) isSecret() bool {
	if !p.InSecret || len(p.Path) == 0 {
		return false
	}
	return p.Path[0] == "data" || p.Path[0] == "stringData" || len(p.Path) > 1 && p.Path[1] == "annotations"
}

// Tree returns a copy of a part of an object, with Hidden for each of a Secret's values and for each
// value that holds a known one. Its keys have passed Name.
func (h *Hider) Tree(tree any, at Place) any {
	switch tree := tree.(type) {
	case nil:
		return nil
	case map[string]any:
		result := make(map[string]any, len(tree))
		for _, key := range slices.Sorted(maps.Keys(tree)) { // Two hidden keys may become one.
			result[h.Name(key)] = h.Tree(tree[key], Place{at.InSecret, append(slices.Clip(at.Path), key)})
		}
		return result
	case []any:
		result := make([]any, len(tree))
		for i, item := range tree {
			result[i] = h.Tree(item, at)
		}
		return result
	}
	if at.isSecret() || h.holdsValue(tree) {
		return Hidden
	}
	return tree
}

func (h *Hider) holdsValue(leaf any) bool {
	if text, isText := leaf.(string); isText {
		return h.Text(text) != text
	}
	text := fmt.Sprint(leaf)
	return h != nil && h.given[text] || h.hide(text, func(s *secret) bool { return s.inNumbers }) != text
}

// JSON is Tree for a value in JSON, which stays valid. Anything else passes Text.
func (h *Hider) JSON(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if !json.Valid([]byte(text)) || decoder.Decode(&tree) != nil {
		return h.Text(text)
	}
	hidden := h.Tree(tree, Place{})
	if reflect.DeepEqual(hidden, tree) {
		return text
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(hidden) // It was just decoded.
	return strings.TrimSpace(out.String())
}

// Difference is JSON for the two sides of a field that differs. An absent side is empty, and stays so.
// Where a secret belongs, the live value is likely one too, so it is hidden with the desired one.
func (h *Hider) Difference(live, desired string) (shownLive, shownDesired string) {
	shownDesired = h.JSON(desired)
	if live != "" && shownDesired != desired {
		return strconv.Quote(Hidden), shownDesired
	}
	return h.JSON(live), shownDesired
}
