package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

func keys(pointer string) []string {
	parts := strings.Split(pointer, "/")[1:]
	for i, part := range parts {
		parts[i] = unescape.Replace(part)
	}
	return parts
}

func lookup(node any, path []string) (value any, found bool) {
	if len(path) == 0 {
		return node, true
	}
	switch parent := node.(type) {
	case map[string]any:
		if child, ok := parent[path[0]]; ok {
			return lookup(child, path[1:])
		}
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(parent) {
			return lookup(parent[i], path[1:])
		}
	}
	return nil, false
}

// removal is the value that makes put delete.
type removal struct{}

// put stores value at path and returns the changed node. It may add a map key,
// and append to a list with "-"; everything else on the path must exist.
func put(node any, path []string, value any) (any, error) {
	key := path[0]
	child, exists := lookup(node, path[:1])
	if len(path) > 1 {
		var err error
		if value, err = put(child, path[1:], value); err != nil {
			return nil, err
		}
	}
	_, remove := value.(removal)
	switch parent := node.(type) {
	case map[string]any:
		if !remove {
			parent[key] = value
			return parent, nil
		}
		if exists {
			delete(parent, key)
			return parent, nil
		}
	case []any:
		i, _ := strconv.Atoi(key) // a number if the entry exists
		switch {
		case exists && remove:
			return slices.Delete(parent, i, i+1), nil
		case exists:
			parent[i] = value
			return parent, nil
		case key == "-" && !remove:
			return append(parent, value), nil
		}
	}
	return nil, fmt.Errorf("no place for %q in %v", key, node)
}
