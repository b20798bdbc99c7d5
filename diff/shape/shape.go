// Package shape says how the API server merges each part of an object: which lists have keys,
// which values are replaced whole, and what a key defaults to.
package shape

// Shape describes one position in an object. A nil *Shape describes a position without a schema,
// where the server merges maps key by key and replaces lists whole.
type Shape struct {
	fields   map[string]*Shape
	elem     *Shape
	keys     []string
	set      bool
	atomic   bool
	nullable bool
	fallback any
	// custom is set at the root of a kind that is not built in.
	custom *custom
}

// custom is what a kind's definition says besides how its fields merge.
type custom struct {
	digest       string
	statusIsData bool
	// scalePath is nil if the kind cannot be scaled, or if only its published schema could be read.
	scalePath []string
}

// Digest identifies the definition of a custom kind, as far as it decides what the server makes of
// an object. It is empty for a built-in kind.
func (s *Shape) Digest() string {
	if s == nil || s.custom == nil {
		return ""
	}
	return s.custom.digest
}

// StatusIsData reports whether a kind stores the status that is sent with an object, like any other
// field. A custom kind without the status subresource does, if its schema has room for one.
func (s *Shape) StatusIsData() bool { return s != nil && s.custom != nil && s.custom.statusIsData }

// ScalePath returns the field that a kind's scale subresource sets, or nil if none is known.
func (s *Shape) ScalePath() []string {
	if s == nil || s.custom == nil {
		return []string{"spec", "replicas"} // Every built-in kind that can be scaled has them there.
	}
	return s.custom.scalePath
}

// Field returns the shape of a map's member.
func (s *Shape) Field(name string) *Shape {
	if s == nil {
		return nil
	}
	if field, ok := s.fields[name]; ok {
		return field
	}
	return s.elem
}

// Elem returns the shape of a list's entries.
func (s *Shape) Elem() *Shape {
	if s == nil {
		return nil
	}
	return s.elem
}

// Keys returns the fields that identify an entry of a keyed list, and nil for anything else.
func (s *Shape) Keys() []string {
	if s == nil {
		return nil
	}
	return s.keys
}

// IsSet reports whether this is a list of scalars that merges by value.
func (s *Shape) IsSet() bool { return s != nil && s.set }

// IsStruct reports whether this is a map with declared fields, unlike labels or data.
func (s *Shape) IsStruct() bool { return s != nil && len(s.fields) > 0 }

// Default returns what the server puts here when nothing is given, or nil.
func (s *Shape) Default() any {
	if s == nil {
		return nil
	}
	return s.fallback
}

// NullMeansUnset reports whether null in the named field is the same as leaving the field out.
func (s *Shape) NullMeansUnset(name string) bool {
	if s == nil {
		return false
	}
	field, declared := s.fields[name]
	if !declared {
		// The server turns null into the default of a map's values, if they have one.
		return s.elem != nil && !s.elem.nullable && s.elem.fallback == nil
	}
	return field == nil || !field.nullable
}

// Merges reports whether the server merges v part by part. Otherwise it replaces v whole.
func (s *Shape) Merges(v any) bool {
	switch v.(type) {
	case map[string]any:
		return s == nil || !s.atomic
	case []any:
		return s != nil && (s.set || len(s.keys) > 0)
	}
	return false
}
