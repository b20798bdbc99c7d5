package yamlfile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Value returns the document as maps, lists, strings, booleans, int64, float64 and nil.
// Aliases are expanded into copies.
func (d *Document) Value() (any, error) { return d.value(d.root, 0, false) }

func (d *Document) value(node *yaml.Node, depth int, aliased bool) (any, error) {
	if depth > d.budget.Depth {
		return nil, d.budget.tooDeep(d.File, node.Line)
	}
	if aliased {
		if err := d.budget.spendAlias(d.File, node); err != nil {
			return nil, err
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		return d.value(node.Alias, depth+1, true)
	case yaml.MappingNode:
		return d.mapping(node, depth, aliased)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = d.value(item, depth+1, aliased); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	value, err := scalar(node)
	if err != nil && d.AnyScalar {
		return node.Value, nil
	}
	if err != nil {
		return nil, &Error{d.File, node.Line, err}
	}
	return value, nil
}

func (d *Document) mapping(node *yaml.Node, depth int, aliased bool) (map[string]any, error) {
	result := make(map[string]any, len(node.Content)/2)
	var inherited map[string]bool
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		lenient := d.Lenient
		d.Lenient = lenient || d.LenientUnder != "" && strings.EqualFold(keyNode.Value, d.LenientUnder)
		value, err := d.value(node.Content[i+1], depth+1, aliased)
		d.Lenient = lenient
		if err != nil {
			return nil, err
		}
		if isMerge(keyNode) {
			if inherited == nil {
				inherited = map[string]bool{}
			}
			if err := d.merge(result, inherited, value, keyNode.Line); err != nil {
				return nil, err
			}
			continue
		}
		key, err := d.key(keyNode, depth, aliased)
		if err != nil {
			return nil, err
		}
		if old, repeated := result[key]; repeated && !inherited[key] {
			if err := d.repeated(keyNode, depth, reflect.DeepEqual(old, value)); err != nil {
				return nil, err
			}
		}
		delete(inherited, key)
		result[key] = value
	}
	return result, nil
}

func (d *Document) repeated(key *yaml.Node, depth int, sameValue bool) error {
	if d.isObject == nil {
		d.isObject = new(d.Has("apiVersion"))
	}
	switch {
	case depth == 0 && *d.isObject: // Even an equal value: it is the first sign of two objects run together.
		return d.ambiguous(key.Line, "the key %q is repeated; keep one, or put \"---\" between two objects", key.Value)
	case sameValue:
		d.Warnings = append(d.Warnings, Errorf(d.File, key.Line, "the key %q is repeated, with the same value; keep one", key.Value))
		return nil
	}
	return d.ambiguous(key.Line, "the key %q is repeated; keep one", key.Value)
}

func (d *Document) key(node *yaml.Node, depth int, aliased bool) (string, error) {
	if follow(node).Kind != yaml.ScalarNode {
		return "", &Error{d.File, node.Line, errors.New("a key must be plain text" + templateHint)}
	}
	value, err := d.value(node, depth, aliased)
	if err != nil {
		return "", err
	}
	if value == nil {
		return "", Errorf(d.File, node.Line, "a key is empty or null; quote it")
	}
	return asText(value), nil
}

// merge carries out a "<<" key. Where it follows a key that it also sets, YAML lets that key win
// and kubectl lets the merge win.
func (d *Document) merge(into map[string]any, inherited map[string]bool, value any, line int) error {
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	taken := map[string]bool{}
	clash := ""
	for _, source := range sources {
		fields, ok := source.(map[string]any)
		if !ok {
			return Errorf(d.File, line, `"<<" needs a mapping or a list of mappings, not %s`, Describe(source))
		}
		for key, field := range fields {
			if taken[key] {
				continue
			}
			if old, set := into[key]; set && !inherited[key] && !reflect.DeepEqual(old, field) {
				clash = max(clash, key)
			}
			into[key], inherited[key], taken[key] = field, true, true
		}
	}
	if clash != "" {
		return d.ambiguous(line, `"<<" also sets %q, and tools disagree on which wins; move "<<" above the other keys`, clash)
	}
	return nil
}

func (d *Document) ambiguous(line int, format string, args ...any) error {
	err := Errorf(d.File, line, format, args...)
	if !d.Lenient {
		return err
	}
	d.Warnings = append(d.Warnings, err)
	return nil
}

// RespelledKeys warns of each key in the mapping at the path that YAML turns into other text,
// as it turns "on" into "true".
func (d *Document) RespelledKeys(path ...any) []error {
	node, _ := d.find(path)
	if node == nil || node.Kind != yaml.MappingNode {
		return nil
	}
	var warnings []error
	for i := 0; i < len(node.Content); i += 2 {
		key := follow(node.Content[i])
		if value, err := scalar(key); err == nil && asText(value) != key.Value {
			warnings = append(warnings, Errorf(d.File, key.Line, "the key %s is read as %q; quote it", key.Value, asText(value)))
		}
	}
	return warnings
}

// RespelledVersions warns of each version or tag below the path that YAML turns into something with
// another spelling, as it turns 1.10 into 1.1 and yes into true. Helm gives templates that value.
func (d *Document) RespelledVersions(path ...any) (warnings []error) {
	var visit func(*yaml.Node)
	visit = func(parent *yaml.Node) {
		for i, node := range parent.Content {
			if visit(node); parent.Kind != yaml.MappingNode || i%2 == 0 || node.Kind != yaml.ScalarNode || node.Style != 0 {
				continue
			}
			key := parent.Content[i-1].Value
			if name := strings.ToLower(key); !strings.HasSuffix(name, "version") && !strings.HasSuffix(name, "tag") {
				continue
			}
			switch value, _ := plain(node.Value); value.(type) {
			case bool:
				if isOldBoolean(node) {
					warnings = append(warnings, Errorf(d.File, node.Line, "%s is read as a boolean; put it in quotes, or write true or false", key))
				}
			case int64, float64:
				if fmt.Sprint(value) != node.Value {
					warnings = append(warnings, Errorf(d.File, node.Line, "%s is read as a number, which changes its spelling, as 1.10 becomes 1.1; put it in quotes", key))
				}
			}
		}
	}
	if node, _ := d.find(path); node != nil {
		visit(node)
	}
	return warnings
}
