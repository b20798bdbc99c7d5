package diff

import "github.com/plumbline-gitops/plumbline/diff/shape"

// withoutDirectives drops "$patch: replace" and "$retainKeys" from a built-in kind. Helm 3 and kubectl
// pass them on in a strategic merge patch, where they clear what an earlier version set. An apply does
// that unasked, and refuses them as unknown fields. In a map with free keys they are data, and stay.
func withoutDirectives(v any, s *shape.Shape) any {
	if s == nil {
		return v
	}
	switch v := v.(type) {
	case fields:
		result := make(fields, len(v))
		for name, member := range v {
			if !s.IsStruct() || !isDirective(name, member) {
				result[name] = withoutDirectives(member, s.Field(name))
			}
		}
		return result
	case []any:
		result := make([]any, 0, len(v))
		for _, item := range v {
			entry := withoutDirectives(item, s.Elem())
			// An entry with nothing but a directive speaks for its list.
			if emptied := isBlank(some(entry)) && !isBlank(some(item)); !emptied {
				result = append(result, entry)
			}
		}
		return result
	}
	return v
}

func isDirective(name string, value any) bool {
	return name == "$retainKeys" || name == "$patch" && value == "replace"
}
