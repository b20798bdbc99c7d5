package yamlfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Decode fills the struct that target points to, by its json tags. Keys match without regard to
// case. Each key that the struct lacks is returned as an *Error with a suggestion, in line order.
// Errors may quote a number or a boolean that stands where text belongs.
func (d *Document) Decode(target any) (unknown []error, err error) {
	value, err := d.Value()
	if err != nil {
		return nil, err
	}
	c := &checker{document: d, root: reflect.TypeOf(target).Elem()}
	if value, err = c.check(value, c.root, nil); err != nil {
		return nil, err
	}
	data, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(data, target)
	}
	if err != nil {
		return nil, &Error{File: d.File, Err: err}
	}
	slices.SortStableFunc(c.unknown, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	for _, key := range c.unknown {
		unknown = append(unknown, key)
	}
	return unknown, nil
}

// maxUnknown bounds the unknown keys that are reported. Finding the line of each takes a search.
const maxUnknown = 100

// PathString spells a path of keys and indexes, as in "helm.valuesFrom[0]".
func PathString(path []any) string {
	var text strings.Builder
	for _, step := range path {
		if index, ok := step.(int); ok {
			fmt.Fprintf(&text, "[%d]", index)
		} else {
			fmt.Fprintf(&text, ".%s", step)
		}
	}
	return cmp.Or(strings.TrimPrefix(text.String(), "."), "the document")
}

// Extend returns a longer path and leaves the first one alone.
func Extend(path []any, steps ...any) []any { return slices.Concat(path, steps) }

// checker holds a value against a Go type, so that a mismatch can be reported with its line.
type checker struct {
	document *Document
	root     reflect.Type
	unknown  []*Error
}

var unmarshaler = reflect.TypeFor[json.Unmarshaler]()

func (c *checker) check(value any, t reflect.Type, path []any) (any, error) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value == nil {
		return nil, nil
	}
	if reflect.PointerTo(t).Implements(unmarshaler) {
		data, err := json.Marshal(value)
		if err != nil || json.Unmarshal(data, reflect.New(t).Interface()) != nil {
			return nil, c.document.Errorf(path, "%s cannot be %s", PathString(path), Describe(value))
		}
		return value, nil
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		fields, ok := value.(map[string]any)
		if !ok {
			return nil, c.mismatch(value, path, "a mapping")
		}
		return c.fields(fields, t, path)
	case reflect.Slice:
		list, ok := value.([]any)
		if !ok {
			return nil, c.mismatch(value, path, "a list")
		}
		for i := range list {
			var err error
			if list[i], err = c.check(list[i], t.Elem(), Extend(path, i)); err != nil {
				return nil, err
			}
		}
	case reflect.String:
		return c.text(value, path)
	case reflect.Bool:
		if _, ok := value.(bool); !ok {
			return nil, c.mismatch(value, path, "true or false")
		}
	case reflect.Int, reflect.Int32, reflect.Int64:
		if _, ok := value.(int64); !ok {
			return nil, c.mismatch(value, path, "a whole number")
		}
	}
	return value, nil
}

func (c *checker) mismatch(value any, path []any, want string) error {
	return c.document.Errorf(path, "%s must be %s, not %s", PathString(path), want, Describe(value))
}

// text accepts an unquoted number or boolean only if it reads back as it was written.
func (c *checker) text(value any, path []any) (any, error) {
	switch value.(type) {
	case string:
		return value, nil
	case []any, map[string]any:
		return nil, c.mismatch(value, path, "a string")
	}
	text := asText(value)
	if spelling := c.document.Spelling(path...); spelling != text {
		return nil, c.document.Errorf(path, "%s must be a string, and YAML reads an unquoted %s as %s; write %q", PathString(path), spelling, text, spelling)
	}
	return text, nil
}

func (c *checker) fields(fields map[string]any, t reflect.Type, path []any) (any, error) {
	result := make(map[string]any, len(fields))
	var known map[string]reflect.Type
	if t.Kind() == reflect.Struct {
		known = fieldsOf(t)
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		at := Extend(path, key)
		name, fieldType := key, reflect.Type(nil)
		if known == nil {
			fieldType = t.Elem()
		} else if name, fieldType = match(known, key); fieldType == nil {
			if err := c.unknownKey(known, path, key); err != nil {
				return nil, err
			}
			continue
		}
		if _, repeated := result[name]; repeated {
			return nil, c.document.Errorf(at, "the key %q is repeated in another spelling; keep one", name)
		}
		var err error
		if result[name], err = c.check(fields[key], fieldType, at); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// unknownKey notes a key that the struct lacks, and returns it if it is essential.
func (c *checker) unknownKey(known map[string]reflect.Type, parent []any, key string) error {
	essential := c.document.Essential != nil && c.document.Essential(parent, key, meant(known, key))
	if !essential && len(c.unknown) >= maxUnknown {
		return nil
	}
	at := Extend(parent, key)
	unknown := &Error{c.document.File, c.document.Line(at...), fmt.Errorf("unknown key %s%s", PathString(at), c.suggest(known, key))}
	if essential {
		return unknown
	}
	c.unknown = append(c.unknown, unknown)
	return nil
}

func match(known map[string]reflect.Type, key string) (string, reflect.Type) {
	for name, t := range known {
		if strings.EqualFold(name, key) {
			return name, t
		}
	}
	return "", nil
}

func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "-" && field.IsExported():
			fields[cmp.Or(name, field.Name)] = field.Type
		}
	}
	return fields
}
